//! Object identifiers of two kinds, and their text.
//!
//! - [`PackedOid`] names a device in an ISP's own numbering, and fits a `u64`.
//! - [`Oid`] and [`OidBuf`] are SNMP's names, kept as the bytes that travel on the wire.
//!   [`oid!`](crate::oid!) writes one as a constant, and an [`Index`] is the part that names a table's row.

mod arcs;
mod borrowed;
mod error;
mod index;
mod literal;
mod memo;
mod owned;
mod packed;
mod packed_text;
#[cfg(feature = "serde")]
mod serde;
#[cfg(target_arch = "x86_64")]
mod ssse3;
mod table;
mod text;
mod thread_cache;

pub use arcs::Arcs;
pub use borrowed::Oid;
pub use error::OidError;
pub use index::{FromIndex, Implied, Index};
#[doc(hidden)]
pub use literal::Literal;
pub use memo::{Memo, MemoStats};
pub use owned::OidBuf;
pub use packed::{PackedOid, PackedOidError};
pub use packed_text::PackedText;
pub use text::OidText;

pub(crate) use arcs::{compare, push_arc, same_bytes};
pub(crate) use owned::Ber;

/// The most arcs an [`Oid`] may have: twice RFC 2578's limit, which some routers exceed.
pub const MAX_ARCS: usize = 2 * STANDARD_MAX_ARCS;

/// RFC 2578 section 3.5.
pub(crate) const STANDARD_MAX_ARCS: usize = 128;
