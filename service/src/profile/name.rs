//! The rules for the names in a profile.

use std::collections::HashSet;

use super::{Cause, Section, model::MAX_NAME};

/// Accepts only names that Prometheus allows both as a metric name and as a label name.
pub(super) fn check_name(name: &str) -> Result<(), Cause> {
    let is_valid = name.len() <= MAX_NAME
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_valid { Ok(()) } else { Err(Cause::BadName(name.to_owned())) }
}

/// Adds a number to each name that an earlier section, or an earlier object, has. Modules choose
/// their names independently.
pub(super) fn make_names_unique(sections: &mut [Section]) {
    let claim = |name: &mut String, taken: &mut HashSet<String>| {
        let stem = format!("{name:.0$}", MAX_NAME - "_10000".len());
        for number in 2.. {
            if taken.insert(name.clone()) {
                break;
            }
            *name = format!("{stem}_{number}");
        }
    };
    let (mut of_sections, mut of_objects) = Default::default();
    for section in sections {
        claim(&mut section.name, &mut of_sections);
        for instances in section.objects.chunk_by_mut(|a, b| a.oid == b.oid) {
            let mut name = instances[0].name.clone();
            claim(&mut name, &mut of_objects);
            instances.iter_mut().for_each(|object| object.name.clone_from(&name));
        }
    }
}

/// A MIB's name as a profile spells it. SMIv1 allows hyphens, and Prometheus does not. `None` if it
/// cannot be a name in a profile.
pub(super) fn plain_name(name: &str) -> Option<String> {
    let is_valid = name.len() <= MAX_NAME && name.starts_with(|it: char| it.is_ascii_alphabetic());
    is_valid.then(|| name.replace(|it: char| !it.is_ascii_alphanumeric(), "_"))
}
