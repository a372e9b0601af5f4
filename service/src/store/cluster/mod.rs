//! The leases by which watchers share a fleet.
