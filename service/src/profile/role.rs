//! Infers whether a profile is for a modem or for a CMTS.

use super::{Catalogue, Role, Section};

impl Role {
    /// Infers the role of a profile that does not state one. It is `Cmts` if the profile reads an
    /// object that only a CMTS has, and none that only a modem has.
    pub(super) fn implied_by(sections: &[Section], known: &Catalogue) -> Self {
        let reads = |role| {
            let objects = sections.iter().flat_map(|section| &section.objects);
            let mut found = objects.filter_map(|it| known.lookup(it.target().as_oid()));
            found.any(|it| Self::of_object(&it.object.name) == Some(role))
        };
        if reads(Self::Cmts) && !reads(Self::Modem) { Self::Cmts } else { Self::Modem }
    }

    /// The role that an object's name implies, if any. In the DOCSIS MIBs, the first `Cm` or `Cmts`
    /// in a name says which kind of device has the object.
    fn of_object(name: &str) -> Option<Self> {
        let (_, rest) = name.strip_prefix("docs")?.split_once("Cm")?;
        Some(if rest.starts_with("ts") { Self::Cmts } else { Self::Modem })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Profile;

    #[test]
    fn of_the_built_in_profiles_only_one_is_a_cmtss() {
        let is_cmts = |name: &&str| Profile::load(name).unwrap().role == Role::Cmts;
        assert_eq!(Vec::from_iter(Profile::built_in_names().filter(is_cmts)), ["docsis-cmts"]);
    }

    #[test]
    fn a_role_is_stated_or_implied_and_survives_the_store() {
        for (text, role, is_written) in [
            ("include = ['docsis-cmts', 'interfaces']", Role::Cmts, false),
            (
                "include = ['docsis-cmts']\ntable = [{ name = 'cm', objects = ['docsIfCmStatusValue'] }]",
                Role::Modem,
                false,
            ),
            ("role = 'cmts'\ninclude = ['system']", Role::Cmts, true),
            ("role = 'modem'\ninclude = ['docsis-cmts']", Role::Modem, true),
        ] {
            let stored = Profile::from_toml(text).unwrap().to_toml();
            assert_eq!(Profile::from_toml(&stored).unwrap().role, role, "{text}");
            assert_eq!(stored.contains("role ="), is_written, "{text}");
        }
    }
}
