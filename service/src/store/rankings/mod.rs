//! Questions about many modems: the worst of them, the health of nodes, and search.
//!
//! Each poll leaves a [`Summary`] in its device's state row, so these read no records, and a group
//! or a node is found by its index. The summaries have no index of their own: they change with
//! every poll, and sorting one CMTS's takes less than keeping them in order would.

mod health;
mod records;
mod scope;
mod search;
mod worst;

pub use health::{Area, Health, census};
pub use records::fold_records;
pub use scope::Scope;
pub use search::search;
pub use worst::{Leaders, Placing, fresh_among, worst};
