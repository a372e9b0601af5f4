//! The list of devices to poll. It is read from CSV, in the variants that spreadsheets and people
//! produce.

mod address;
mod error;
mod header;
mod read;
mod record;

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

pub use address::{Address, AddressError};
use cablewatch::Community;
pub use error::{Cause, InventoryError};

use crate::support::{
    device_id::{DeviceId, DeviceIdError},
    snmp_version::SnmpVersion,
};

/// The longest row, in bytes.
pub const MAX_ROW: usize = 64 << 10;
pub const MAX_COLUMNS: usize = 256;
/// The most text in all tags together, in bytes.
pub const MAX_TAGS: usize = 1 << 30;

/// The most bytes in the name of a group or a node. PostgreSQL indexes both, and an index entry
/// must fit in a third of a page.
const MAX_INDEXED: usize = 1024;
/// The most bytes in a `credentials` or `profile` cell, which is Linux's limit for a path.
const MAX_REFERENCE: usize = 4096;
/// The most bytes in a community or a password. The RFCs set no limit, but no agent allows more.
pub(crate) const MAX_COMMUNITY: usize = 255;
/// The most bytes between two devices, so that an endless stream of blank lines ends in an error.
/// It is large because a spreadsheet may pad a file to a million empty rows.
const MAX_GAP: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct Inventory {
    /// In the file's order, with no id twice.
    pub devices: Vec<Device>,
    /// Whether the file ends with a line break. If not, it may have been cut inside its last cell.
    pub ends_with_line_break: bool,
    tag_names: Vec<String>,
    /// The devices' tag values, a row after another. Each value ends with a NUL, which no text file
    /// holds.
    tag_values: Arc<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub keep_tags: bool,
    pub max_devices: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { keep_tags: true, max_devices: 20_000_000 }
    }
}

#[derive(Clone, Debug)]
pub struct Device {
    pub id: DeviceId,
    pub address: Address,
    pub attributes: Arc<Attributes>,
    /// Where the row starts in its file; 0 for a device from elsewhere.
    pub line: u32,
    /// An offset into the inventory's tag values.
    tags: u32,
}

const _: () = assert!(size_of::<Device>() <= 72);

/// What many devices have in common. An empty cell is `None`, which leaves the default in force.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub community: Option<Community>,
    pub version: Option<SnmpVersion>,
    /// The name of a set of credentials in the configuration.
    pub credentials: Option<String>,
    pub group: Option<String>,
    pub profile: Option<String>,
}

impl Device {
    const NO_TAGS: u32 = u32::MAX;

    /// A device that is known by its address alone, such as a target on the command line.
    pub fn at(address: Address) -> Result<Self, DeviceIdError> {
        Ok(Self::new(address.default_id()?, address, Arc::default()))
    }

    /// A device that is in no file.
    pub fn new(id: DeviceId, address: Address, attributes: Arc<Attributes>) -> Self {
        Self { id, address, attributes, line: 0, tags: Self::NO_TAGS }
    }
}

impl Inventory {
    /// Reads a file or a pipe; `-` is standard input.
    pub fn read(path: impl AsRef<Path>, options: Options) -> Result<Self, InventoryError> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Self::from_reader(io::stdin().lock(), "standard input", options);
        }
        let file = path.display().to_string();
        match File::open(path) {
            Ok(source) => Self::from_reader(source, &file, options),
            Err(error) => {
                Err(InventoryError { file, line: None, cause: Cause::Text(error.into()) })
            }
        }
    }

    /// Reads a stream that errors will call `file`.
    pub fn from_reader(
        source: impl Read,
        file: &str,
        options: Options,
    ) -> Result<Self, InventoryError> {
        let inventory = read::inventory(source, options)
            .map_err(|(line, cause)| InventoryError { file: file.to_owned(), line, cause })?;
        if let Some(Device { line, .. }) = inventory.likely_total() {
            tracing::warn!(
                "{file}, line {line}: this looks like a row of totals, but it will be polled as a host name"
            );
        }
        Ok(inventory)
    }

    /// Finds a row of totals that a spreadsheet may have added. Its address is a single word:
    /// either a word such as `total`, or any word in the last row if no other row has a single
    /// word.
    fn likely_total(&self) -> Option<&Device> {
        fn single_word(device: &Device) -> Option<&str> {
            let Address::Host { name, .. } = &device.address else { return None };
            Some(&**name).filter(|name| name.bytes().all(|byte| byte.is_ascii_alphabetic()))
        }
        let is_sum =
            |it: &&Device| matches!(single_word(it), Some("total" | "totals" | "subtotal" | "sum"));
        let (last, others) = self.devices.split_last()?;
        let stands_out = single_word(last).is_some_and(|word| word != "localhost")
            && !others.is_empty()
            && others.iter().all(|it| single_word(it).is_none());
        self.devices.iter().find(is_sum).or(stands_out.then_some(last))
    }

    /// A copy without the devices. It keeps the tags, so any of this inventory's devices may be
    /// added to it.
    pub fn emptied(&self) -> Self {
        Self {
            devices: Vec::new(),
            ends_with_line_break: self.ends_with_line_break,
            tag_names: self.tag_names.clone(),
            tag_values: self.tag_values.clone(),
        }
    }

    /// The name and value of each tag that one of this inventory's devices has.
    pub fn tags<'a>(
        &'a self,
        device: &Device,
    ) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let values = self.tag_values.get(device.tags as usize..).unwrap_or_default().split('\0');
        self.tag_names.iter().map(String::as_str).zip(values).filter(|(_, value)| !value.is_empty())
    }
}
