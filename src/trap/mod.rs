//! Receiving traps and informs.
