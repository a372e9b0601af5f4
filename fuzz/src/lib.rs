//! The library's properties. They live with the tests, which run them on stable Rust.

#[path = "../../tests/core/properties/message.rs"]
pub mod message;
#[path = "../../tests/core/properties/oid.rs"]
pub mod oid;
#[path = "../../tests/core/properties/reply.rs"]
pub mod reply;
#[path = "../../tests/core/properties/snapshot.rs"]
pub mod snapshot;
#[path = "../../tests/core/properties/snmprec.rs"]
pub mod snmprec;
#[path = "../../tests/core/properties/trap.rs"]
pub mod trap;
#[path = "../../tests/core/properties/usm.rs"]
pub mod usm;
