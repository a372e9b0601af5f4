//! The worst modems and nodes.
