//! Noticing that a socket's owner has moved to another tokio runtime.

use tokio::runtime::{Handle, Id};

/// The runtime that a socket or timer was last used on. Its registration is valid only on that
/// runtime.
#[derive(Default)]
pub(crate) struct LastRuntime(Option<Id>);

impl LastRuntime {
    /// Whether the current runtime differs from the one at the previous call.
    pub(crate) fn has_changed(&mut self) -> bool {
        let current = Handle::current().id();
        self.0.replace(current) != Some(current)
    }
}
