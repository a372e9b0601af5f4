//! Noticing that a socket's owner has moved to another tokio runtime.

use tokio::runtime::{Handle, Id};

/// The runtime that a socket or a timer was last used on. Their registrations work only there.
#[derive(Default)]
pub(crate) struct LastRuntime(Option<Id>);

impl LastRuntime {
    /// Whether the current runtime is another one than at the last call.
    pub(crate) fn has_changed(&mut self) -> bool {
        let current = Handle::current().id();
        self.0.replace(current) != Some(current)
    }
}
