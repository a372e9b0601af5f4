//! Communities, which no message ever repeats.

use std::{convert::Infallible, env, os::unix::ffi::OsStrExt, path::Path, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use cablewatch::Community;
use serde::{Deserialize, Deserializer, de::Error};

use crate::text_file;

/// RFC 3584 puts no limit on a community, but agents do, and none above this.
const LONGEST: usize = 255;

/// A community as the user wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret(Community);

impl Secret {
    /// The community from whichever one of its three sources is given.
    pub(super) fn resolve(
        given: Option<&Self>,
        file: Option<&Path>,
        variable: Option<&str>,
    ) -> Result<Option<Community>> {
        let community = match (given, file, variable) {
            (None, None, None) => return Ok(None),
            (Some(Self(community)), None, None) => community.clone(),
            (None, Some(file), None) => {
                let text = text_file::read(file)?;
                let line = text.trim_end_matches(['\r', '\n']);
                let is_one_line = !line.is_empty() && !line.contains(['\r', '\n']);
                ensure!(is_one_line, "{}: expected one line, the community", file.display());
                Community::new(line)
            }
            (None, None, Some(variable)) => {
                let value = env::var_os(variable)
                    .context("the variable that community_env names is not set")?;
                Community::new(value.as_bytes())
            }
            _ => bail!("give only one of community, community_file and community_env"),
        };
        ensure!(community.expose().len() <= LONGEST, "a community has at most {LONGEST} bytes");
        Ok(Some(community))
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
            .map_err(|_| D::Error::custom("put the community in quotes"))?;
        Ok(Self(Community::new(text)))
    }
}
