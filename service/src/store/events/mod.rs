//! Traps and informs, as stored.
