//! An inventory in memory: its devices, their attributes and their tags.

use std::sync::Arc;

use cablewatch::Community;

use crate::support::{
    address::Address,
    device_id::{DeviceId, DeviceIdError},
    snmp_version::SnmpVersion,
};

#[derive(Debug, Default)]
pub struct Inventory {
    /// In the file's order, with no id twice.
    pub devices: Vec<Device>,
    /// Whether the file ends with a line break. If not, it may have been cut inside its last cell.
    pub ends_with_line_break: bool,
    pub(super) tag_names: Vec<String>,
    /// The devices' tag values, a row after another. Each value ends with a NUL, which no text file
    /// holds.
    pub(super) tag_values: Arc<String>,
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
    pub(super) tags: u32,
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
    pub(super) const NO_TAGS: u32 = u32::MAX;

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
