//! The URL of a PostgreSQL database.

use std::{
    any::Any,
    fmt,
    sync::{Arc, OnceLock},
};

use super::Conninfo;

/// A `postgres://` URL, with missing parameters taken from the environment. Displays without its
/// password.
#[derive(Clone)]
pub struct Url(Arc<Parsed>);

struct Parsed {
    /// The parsed parameters, or what is wrong with the URL.
    conninfo: Result<Conninfo, String>,
    /// The connection pool that readers share when they are opened from clones of this URL. Its
    /// type is erased because the pool's errors contain a URL, so this file cannot import it.
    readers: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// What is wrong with a URL. The text never quotes the URL, which may hold a password.
#[derive(Debug)]
pub struct InvalidUrl(pub String);

impl Url {
    pub(in crate::store) fn parse(text: &str) -> Self {
        Self::new(Conninfo::parse(text, |name| std::env::var(name).ok()))
    }

    pub(in crate::store) fn new(conninfo: Result<Conninfo, String>) -> Self {
        Self(Arc::new(Parsed { conninfo, readers: OnceLock::new() }))
    }

    pub(in crate::store) fn conninfo(&self) -> Result<&Conninfo, InvalidUrl> {
        self.0.conninfo.as_ref().map_err(|problem| InvalidUrl(problem.clone()))
    }

    /// Returns the readers' pool, which `create` makes on the first call.
    pub(super) fn reader_pool<T: Any + Send + Sync, E>(
        &self,
        create: impl FnOnce() -> Result<T, E>,
    ) -> Result<&T, E> {
        let pool = match self.0.readers.get() {
            Some(pool) => pool,
            None => {
                let pool = create()?;
                self.0.readers.get_or_init(|| Box::new(pool))
            }
        };
        Ok(pool.downcast_ref().expect("the readers' pool always has the same type"))
    }
}

impl PartialEq for Url {
    fn eq(&self, other: &Self) -> bool {
        self.0.conninfo == other.0.conninfo
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.conninfo {
            Ok(conninfo) => conninfo.fmt(f),
            Err(_) => f.write_str("a mistaken URL"),
        }
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Url({self})")
    }
}

impl Eq for Url {}
