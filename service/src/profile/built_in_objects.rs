//! The catalogue of the MIB objects that are compiled into the binary.

use std::sync::LazyLock;

use super::{Catalogue, Profile, resolve};

const DEFINITIONS: [&str; 5] = [
    include_str!("../../profiles/catalogue/standard.toml"),
    include_str!("../../profiles/catalogue/cable-device.toml"),
    include_str!("../../profiles/catalogue/docsis.toml"),
    include_str!("../../profiles/catalogue/docsis-3.0.toml"),
    include_str!("../../profiles/catalogue/docsis-3.1.toml"),
];

/// Well-known subtrees. They are listed here because they nest, and a profile file may not have
/// overlapping subtrees.
const BRANCHES: [(&str, &str); 17] = [
    ("internet", "1.3.6.1"),
    ("mib-2", "1.3.6.1.2.1"),
    ("system", "1.3.6.1.2.1.1"),
    ("interfaces", "1.3.6.1.2.1.2"),
    ("ip", "1.3.6.1.2.1.4"),
    ("icmp", "1.3.6.1.2.1.5"),
    ("tcp", "1.3.6.1.2.1.6"),
    ("udp", "1.3.6.1.2.1.7"),
    ("transmission", "1.3.6.1.2.1.10"),
    ("docsIfMib", "1.3.6.1.2.1.10.127"),
    ("snmp", "1.3.6.1.2.1.11"),
    ("host", "1.3.6.1.2.1.25"),
    ("ifMIB", "1.3.6.1.2.1.31"),
    ("docsDev", "1.3.6.1.2.1.69"),
    ("enterprises", "1.3.6.1.4.1"),
    ("docsIf3Mib", "1.3.6.1.4.1.4491.2.1.20"),
    ("docsIf31Mib", "1.3.6.1.4.1.4491.2.1.28"),
];

static BUILT_IN: LazyLock<Catalogue> = LazyLock::new(|| {
    let subtrees = BRANCHES.map(|(name, oid)| (name.to_owned(), oid.parse().expect("an OID")));
    let mut catalogue = Catalogue::with_subtrees(subtrees.into());
    for text in DEFINITIONS {
        let definitions = resolve::profile(text, "catalogue", "catalogue", &catalogue);
        catalogue.add(&definitions.expect("the tests load the catalogue"));
    }
    catalogue
});

impl Catalogue {
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    /// The built-in objects together with those of `profiles`. If two define the same OID or name,
    /// the later definition wins.
    pub fn with_profiles<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Self {
        let mut catalogue = Self::built_in().clone();
        profiles.into_iter().for_each(|profile| catalogue.add(profile));
        catalogue
    }
}
