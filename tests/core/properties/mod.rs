//! What must hold for any bytes at all. Each `check` panics if it does not.
//!
//! The fuzz targets in `fuzz/` include these files, so they may use only each other and the
//! library.

pub mod message;
pub mod oid;
pub mod reply;
pub mod snapshot;
#[cfg(feature = "sim")]
pub mod snmprec;
pub mod trap;
#[cfg(feature = "v3")]
pub mod usm;
