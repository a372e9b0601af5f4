//! The profile files that are compiled into the binary.

/// The name and the text of each built-in profile.
pub(super) const PROFILES: [(&str, &str); 8] = [
    ("system", include_str!("../../profiles/system.toml")),
    ("interfaces", include_str!("../../profiles/interfaces.toml")),
    ("docsis-modem", include_str!("../../profiles/docsis-modem.toml")),
    ("docsis20-modem", include_str!("../../profiles/docsis20-modem.toml")),
    ("docsis30-modem", include_str!("../../profiles/docsis30-modem.toml")),
    ("docsis31-modem", include_str!("../../profiles/docsis31-modem.toml")),
    ("docsis-mixed", include_str!("../../profiles/docsis-mixed.toml")),
    ("docsis-cmts", include_str!("../../profiles/docsis-cmts.toml")),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    PROFILES.into_iter().map(|(name, _)| name)
}
