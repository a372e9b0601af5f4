//! Decides which communities and users may send traps, and keeps communities out of stored events.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use cablewatch::{Community, Oid, OidBuf, Value, Version, trap::Credentials};

use crate::fleet::targets::Targets;

/// Communities of at least this length are also looked for inside longer values. A shorter one,
/// such as `public`, is too likely to occur as an ordinary word.
const DISTINCTIVE: usize = 8;

/// Objects whose value is a community, whether or not it is one of ours.
static COMMUNITY_OBJECTS: LazyLock<Vec<OidBuf>> = LazyLock::new(|| {
    let snmp_trap_community = "1.3.6.1.6.3.18.1.4";
    let snmp_community_name = "1.3.6.1.6.3.18.1.1.1.2";
    let docs_dev_nm_access_community = "1.3.6.1.2.1.69.1.2.1.4";
    let names = [snmp_trap_community, snmp_community_name, docs_dev_nm_access_community];
    names.iter().flat_map(|name| name.parse()).collect()
});

#[derive(Debug)]
pub(super) struct Secrets {
    pub(super) accepted: Credentials,
    /// Every community that the watcher knows, accepted or not.
    communities: HashSet<Community>,
    /// The first bytes and the lengths of the communities of at least [`DISTINCTIVE`] bytes. They
    /// keep a search as fast with a community for each device as with one for the whole fleet.
    starts: HashSet<[u8; DISTINCTIVE]>,
    lengths: BTreeSet<usize>,
}

impl Secrets {
    /// Collects the fleet's credentials. If `only` is given, just the credentials with those names
    /// are accepted.
    pub(super) fn of(targets: &Targets, only: Option<&[String]>) -> Self {
        let (mut accepted, mut communities) = (Credentials::default(), HashSet::new());
        let only: Option<HashSet<_>> = only.map(|only| only.iter().map(String::as_str).collect());
        for (name, target) in targets.credentials() {
            let is_accepted =
                only.as_ref().is_none_or(|only| name.is_some_and(|it| only.contains(it)));
            if target.version == Version::V3 {
                accepted.users.extend(target.user.clone().filter(|_| is_accepted));
            } else {
                communities.insert(target.community.clone());
                accepted.communities.extend(is_accepted.then(|| target.community.clone()));
            }
        }
        let distinctive = communities.iter().map(Community::expose);
        let (starts, lengths) = distinctive
            .filter_map(|it| Some((*it.first_chunk::<DISTINCTIVE>()?, it.len())))
            .unzip();
        Self { accepted, communities, starts, lengths }
    }

    /// Returns the value, or `Null` if it would reveal a community.
    pub(super) fn redact<'v>(&self, name: Oid<'_>, value: Value<'v>) -> Value<'v> {
        let (Value::OctetString(bytes) | Value::Opaque(bytes)) = value else { return value };
        let is_secret = COMMUNITY_OBJECTS.iter().any(|holder| name.starts_with(holder.as_oid()))
            || (!bytes.is_empty() && self.communities.contains(bytes))
            || (0..bytes.len()).any(|at| self.begins(&bytes[at..]));
        if is_secret { Value::Null } else { value }
    }

    /// Whether `bytes` starts with a known community of at least [`DISTINCTIVE`] bytes.
    fn begins(&self, bytes: &[u8]) -> bool {
        bytes.first_chunk::<DISTINCTIVE>().is_some_and(|start| self.starts.contains(start))
            && self
                .lengths
                .range(..=bytes.len())
                .any(|&len| self.communities.contains(&bytes[..len]))
    }
}
