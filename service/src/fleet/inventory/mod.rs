//! The list of devices to poll. It is read from CSV, in the variants that spreadsheets and people
//! produce.

mod cells;
mod devices;
mod error;
mod header;
mod limits;
mod read;

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

pub use devices::{Attributes, Device, Inventory, Options};
pub use error::{Cause, InventoryError};
pub(crate) use limits::MAX_COMMUNITY;
pub use limits::{MAX_COLUMNS, MAX_ROW, MAX_TAGS};

pub use crate::support::address::{Address, AddressError};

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
}
