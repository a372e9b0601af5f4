//! What must hold for any bytes at all. Each `check` panics if it does not.
//!
//! The fuzz targets in `fuzz/` include these files, so each must stand alone.

pub mod inventory;
pub mod profile;
pub mod record;
