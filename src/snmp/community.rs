//! The password of SNMP v1 and v2c.

use std::{borrow::Borrow, fmt, sync::Arc};

/// A community string. It is cheap to clone, and `Debug` does not show it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Community(Arc<[u8]>);

impl Community {
    /// Copies the secret.
    pub fn new(secret: impl AsRef<[u8]>) -> Self {
        Self(secret.as_ref().into())
    }

    /// The secret itself.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

/// `public`, the factory default of most agents.
impl Default for Community {
    fn default() -> Self {
        Self::new("public")
    }
}

impl From<&str> for Community {
    fn from(secret: &str) -> Self {
        Self::new(secret)
    }
}

impl From<String> for Community {
    fn from(secret: String) -> Self {
        Self::new(secret)
    }
}

/// Lets a set of communities be searched for the bytes in a datagram.
impl Borrow<[u8]> for Community {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Community {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Community(..)")
    }
}
