//! Any text as a profile, or as arguments of `--get` and `--walk`.

use cablewatch_service::profile::{Access, Catalogue, Object, Profile, ProfileError};

pub fn check(file: &[u8]) {
    let Ok(text) = str::from_utf8(file) else { return };
    let result = if text.contains(['=', '[']) {
        Profile::from_toml(text)
    } else {
        let (gets, walks) = text.split_once('\n').unwrap_or((text, ""));
        let [gets, walks] = [gets, walks].map(|it| Vec::from_iter(it.split_whitespace()));
        Profile::ad_hoc(&gets, &walks)
    };
    match result {
        Ok(profile) => check_profile(&profile, file),
        Err(error) => {
            let shown = error.to_string();
            assert!(!shown.contains(char::is_control), "{shown:?}");
            if let ProfileError::File { line, .. } = error {
                assert!((1..=text.split('\n').count()).contains(&line), "{shown}");
            }
        }
    }
}

fn check_profile(profile: &Profile, noise: &[u8]) {
    // The store keeps a profile in this form.
    let saved = profile.to_toml();
    let again = Profile::from_toml(&saved).unwrap_or_else(|error| panic!("{error}\n{saved}"));
    assert_eq!(&again, profile);

    assert!(!profile.sections.is_empty());
    // The rest are the rules of a profile file. A module follows snmp_exporter's.
    if !profile.modules.is_empty() {
        return;
    }
    for (at, section) in profile.sections.iter().enumerate() {
        assert!(!section.objects.is_empty());
        assert!(profile.sections[..at].iter().all(|other| other.name != section.name));
        let objects = section.objects.iter().map(|object| &object.name);
        for name in objects.chain(section.index.iter().map(|it| &it.name)).chain([&section.name]) {
            let fits = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            assert!(fits && name.as_bytes()[0].is_ascii_alphabetic(), "{name:?}");
        }
    }

    let objects: Vec<_> = profile.objects().collect();
    let catalogue = Catalogue::with_profiles([profile]);
    for (at, object) in objects.iter().enumerate() {
        assert!(objects[..at].iter().all(|it| !covers(it, object) && !covers(object, it)));
        if object.access == Access::Subtree || object.is_anonymous() {
            continue;
        }
        let found = catalogue.lookup(object.target().as_oid()).unwrap();
        assert_eq!(found.object, *object);

        // Whatever index a device sends is decoded whole, or not at all.
        let index = noise.iter().rev().take(noise.len() % 24).map(|byte| u32::from(byte % 32));
        let Ok(cell) = object.target().as_oid().join(index) else { continue };
        let found = catalogue.lookup(cell.as_oid()).unwrap();
        assert!(found.decode_index().is_none_or(|parts| parts.len() == found.index.len()));
    }
}

fn covers(outer: &Object, inner: &Object) -> bool {
    match outer.access {
        Access::Get(_) => outer.access == inner.access,
        _ => inner.target().as_ber().starts_with(outer.target().as_ber()),
    }
}
