//! Queries over many modems: the worst modems, the health of nodes, and search.
//!
//! Each poll stores a [`Summary`](crate::docsis::Summary) in its device's `state` row, so most of
//! these queries read no records. A group or node is found through its index. The summary columns
//! are not indexed: they change with every poll, and sorting the rows of one CMTS costs less than
//! maintaining an index would.

mod health;
mod models;
mod records;
mod scope;
mod search;
mod worst;

pub use health::{Area, Health, census, groups, total};
pub use models::{ModelCount, models};
pub use records::fold_records;
pub use scope::Scope;
pub use search::{Matches, search};
pub(super) use worst::stored_id;
pub use worst::{Leaders, Placing, fresh_among, worst};
