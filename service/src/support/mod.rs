//! Small things that the other modules share: ids, times, units, text files, locks and HTTP
//! plumbing.

pub mod address;
pub(crate) mod admin;
pub(crate) mod build_info;
pub mod device_id;
pub(crate) mod essential;
pub(crate) mod http;
pub(crate) mod lock;
pub mod snmp_version;
pub(crate) mod tags;
pub(crate) mod text_file;
pub(crate) mod throttle;
pub mod time;
pub mod units;
pub(crate) mod watched_files;
