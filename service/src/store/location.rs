//! Where the database is.

use std::{
    convert::Infallible,
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use serde::Deserialize;

use super::postgres::{Conninfo, Url};

/// An SQLite file or a PostgreSQL database. Neither `Display` nor `Debug` shows a password.
///
/// Conversion from text never fails, because a parser's error message could repeat a password.
/// [`Settings::check`](super::Settings::check) reports invalid values instead.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum Location {
    File(PathBuf),
    Postgres(Url),
}

impl Location {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Postgres(_) => None,
        }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        // Treat anything that resembles a URL or a psql connection string as PostgreSQL, even if it
        // is mistyped. It may contain a password, and file names are printed in full.
        let is_url = |text: &&str| {
            let has_login = text
                .split_once(':')
                .is_some_and(|(user, rest)| !user.contains('/') && rest.contains('@'));
            has_login
                || text.contains("://")
                || ["host=", "dbname=", "password="].iter().any(|it| text.contains(it))
        };
        match path.to_str().filter(is_url) {
            Some(text) => Self::Postgres(Url::parse(text)),
            None => Self::File(path),
        }
    }
}

macro_rules! from_path_like {
    ($($type:ty),*) => {$(
        impl From<$type> for Location {
            fn from(text: $type) -> Self {
                PathBuf::from(text).into()
            }
        }
    )*};
}

from_path_like!(&Path, &PathBuf, &str, &String, String, OsString);

impl FromStr for Location {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(url) => url.fmt(f),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}

impl From<&Conninfo> for Location {
    fn from(conninfo: &Conninfo) -> Self {
        Self::Postgres(Url::new(Ok(conninfo.clone())))
    }
}
