//! Communities and passwords, which no message ever repeats.

use std::{convert::Infallible, env, os::unix::ffi::OsStrExt, path::Path, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use cablewatch::Community;
use serde::{Deserialize, Deserializer, de::Error};

use crate::{fleet::inventory::MAX_COMMUNITY, support::text_file};

/// A community or a password as the user wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret(Community);

/// The three places where a secret may be: the keys `KEY`, `KEY_file` and `KEY_env`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sources<'a> {
    pub key: &'a str,
    pub given: Option<&'a Secret>,
    pub file: Option<&'a Path>,
    pub variable: Option<&'a str>,
}

impl Sources<'_> {
    /// Reads the secret from whichever source is given. Giving more than one is an error.
    pub fn read(self) -> Result<Option<Secret>> {
        let key = self.key;
        let secret = match (self.given, self.file, self.variable) {
            (None, None, None) => return Ok(None),
            (Some(secret), None, None) => secret.clone(),
            (None, Some(file), None) => {
                let text = text_file::read(file)?;
                let mut lines = text.lines().filter(|line| !line.trim().is_empty());
                let (Some(line), None) = (lines.next(), lines.next()) else {
                    bail!("{}: expected one line, the {key}", file.display());
                };
                // A space at either end may be intended, or left by an editor. Do not guess: a
                // wrong community looks like a dead device.
                ensure!(
                    line == line.trim(),
                    "{}: the {key} begins or ends with a blank; remove it, or if it is meant, give it in the environment",
                    file.display()
                );
                Secret(Community::new(line))
            }
            (None, None, Some(variable)) => {
                let value = env::var_os(variable)
                    .with_context(|| format!("the variable that {key}_env names is not set"))?;
                Secret(Community::new(value.as_bytes()))
            }
            _ => bail!("give only one of {key}, {key}_file and {key}_env"),
        };
        ensure!(
            secret.expose().len() <= MAX_COMMUNITY,
            "the {key} has at most {MAX_COMMUNITY} bytes"
        );
        Ok(Some(secret))
    }
}

impl Secret {
    pub fn expose(&self) -> &[u8] {
        self.0.expose()
    }
}

impl From<Secret> for Community {
    fn from(secret: Secret) -> Self {
        secret.0
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.into()))
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The usual error for a wrong type would quote the value.
        let text = String::deserialize(deserializer)
            .map_err(|_| D::Error::custom("put a community or a password in quotes"))?;
        Ok(Self(Community::new(text)))
    }
}
