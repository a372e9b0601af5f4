//! Profiles of the running process over HTTP, in the shape of Go's `net/http/pprof`.
//!
//! The crate [`cablewatch_profiling`] implements them, and its front page lists the routes.
//!
//! ```
//! cablewatch::profiling::heap_allocator!();
//!
//! # fn main() {
//! let routes = cablewatch::profiling::router::<()>();
//! assert!(routes.has_routes());
//! # }
//! ```

#[doc(inline)]
pub use cablewatch_profiling::{heap_allocator, router, trace_layer};
