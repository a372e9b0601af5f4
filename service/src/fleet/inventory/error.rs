//! Why an inventory was refused. No error quotes a cell, because in a row with misaligned columns
//! any cell may hold the community.

use super::limits::{
    MAX_COLUMNS, MAX_COMMUNITY, MAX_GAP, MAX_INDEXED, MAX_REFERENCE, MAX_ROW, MAX_TAGS,
};
use crate::support::{
    address::AddressError, device_id::DeviceIdError, snmp_version::SnmpVersionError,
    text_file::TextError,
};

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct InventoryError {
    pub file: String,
    pub line: Option<u32>,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error(transparent)]
    Id(#[from] DeviceIdError),
    #[error("there are no devices")]
    Empty,
    #[error("expected one address a line, or first a header with an `address` column")]
    NoHeader,
    #[error("columns {0} and {1} have the same name")]
    DuplicateColumn(usize, usize),
    #[error(
        "column {0} looks like a secret, and would be stored as a tag; name it `community` or remove it"
    )]
    SecretColumn(usize),
    #[error("column {0} has a value but no name; quote any cell that holds the separator")]
    UnnamedColumn(usize),
    #[error("the file ends in the middle of a row; if the row is whole, add a line break")]
    CutShort,
    #[error(
        "a quoted cell must end in a quote, within {MAX_ROW} bytes; double any quote inside it"
    )]
    Quote,
    #[error(transparent)]
    Version(#[from] SnmpVersionError),
    #[error("a spreadsheet has rounded the id to a form like 1.2E+11; format the column as text")]
    RoundedId,
    #[error("the device on line {0} has the same id (without an `id` cell, the id is the address)")]
    DuplicateId(u32),
    #[error("there are more than {MAX_COLUMNS} columns")]
    TooManyColumns,
    #[error("there are more than {0} devices")]
    TooManyDevices(u32),
    #[error("the tags take more than {} MiB", MAX_TAGS >> 20)]
    TooManyTags,
    #[error("the name of the group or the node is longer than {MAX_INDEXED} bytes")]
    LongName,
    #[error("the name of the credentials or the profile is longer than {MAX_REFERENCE} bytes")]
    LongReference,
    #[error("the community is longer than {MAX_COMMUNITY} bytes")]
    LongCommunity,
    #[error("there is no device in {} MiB of blank rows and comments", MAX_GAP >> 20)]
    LongGap,
}
