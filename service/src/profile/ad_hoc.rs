//! Builds a profile from `--get` and `--walk` arguments.

use cablewatch::OidBuf;

use super::{
    Access, Catalogue, Cause, Object, Profile, ProfileError, Role, Section, SectionKind,
    catalogue::Named, model::MAX_OBJECTS, name::make_names_unique, resolve::with_instance,
};

/// An encoded OID has at least two arcs, so `iso` (1) cannot be requested. Walking it means walking
/// each of these, its assigned children.
const ISO: [&str; 4] = ["1.0", "1.1", "1.2", "1.3"];

pub(super) fn profile<'a>(
    gets: impl Iterator<Item = &'a str>,
    walks: impl Iterator<Item = &'a str>,
    known: &Catalogue,
) -> Result<Profile, ProfileError> {
    let walks = walks.flat_map(|root| match root.trim() {
        "iso" | ".iso" | "1" | ".1" => ISO.to_vec(),
        _ => vec![root],
    });
    let (gets, walks) = (gets.map(|it| get(it, known)), walks.map(|it| walk(it, known)));
    let objects: Result<Vec<_>, _> = gets.chain(walks).collect();
    let mut objects = objects.map_err(ProfileError::Argument)?;
    if objects.is_empty() {
        return Err(ProfileError::Argument(Cause::Empty));
    }
    objects.sort_by_cached_key(Object::position);
    objects.dedup_by(|later, kept| kept.covers(later));
    if objects.len() > MAX_OBJECTS {
        return Err(ProfileError::Argument(Cause::TooManyObjects));
    }

    let (gets, walks): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(|object| matches!(object.access, Access::Get(_)));
    let section = |name, kind, index, objects| Section {
        name,
        kind,
        every: None,
        index,
        objects,
        lookups: Vec::new(),
    };
    let mut sections = Vec::new();
    if !gets.is_empty() {
        sections.push(section("scalars".to_owned(), SectionKind::Scalars, Vec::new(), gets));
    }
    sections.extend(walks.into_iter().map(|root| {
        let (kind, index) = match root.access {
            Access::Column => (SectionKind::Table, known.index_of(&root.oid).unwrap_or_default()),
            _ => (SectionKind::Subtree, &[][..]),
        };
        section(root.name.clone(), kind, index.to_vec(), vec![root])
    }));
    sections.sort_by_key(|section| section.kind);
    make_names_unique(&mut sections);
    let definitions = known.definitions_for(&sections);
    let role = Role::implied_by(&sections, Catalogue::built_in());
    Ok(Profile { name: "ad-hoc".to_owned(), role, sections, modules: Vec::new(), definitions })
}

fn get(text: &str, known: &Catalogue) -> Result<Object, Cause> {
    let oid = known.oid(text)?;
    let found = known.lookup(oid.as_oid()).map(|found| found.object);
    let is_column = found.is_some_and(|it| it.access == Access::Column && it.oid == oid);
    let is_subtree =
        !text.contains('.') && matches!(known.named(text.trim()), Ok(Named::Subtree(_)));
    if is_column || is_subtree {
        return Err(Cause::NeedsInstance(text.trim().to_owned()));
    }
    Ok(match found {
        Some(object) => Object { access: Access::Get(oid), ..object.clone() },
        None => Object::anonymous(oid.clone(), Access::Get(oid)),
    })
}

fn walk(text: &str, known: &Catalogue) -> Result<Object, Cause> {
    let oid = known.oid(text)?;
    Ok(match known.lookup(oid.as_oid()) {
        Some(found) if *found.object.target() == oid => found.object.clone(),
        // The OID names a single instance. A walk would find nothing below it, so fetch it with
        // GET.
        Some(found) if found.decode_index().is_some() => {
            Object { access: Access::Get(oid.clone()), ..found.object.clone() }
        }
        // The section is named after the OID rather than the argument, so that a symbolic name and
        // its numeric OID give the same section.
        _ => Object::anonymous(oid, Access::Subtree),
    })
}

impl Catalogue {
    /// Parses a numeric OID, or a name with an optional `MODULE::` prefix and optional arcs after
    /// it. A scalar's name without arcs means its `.0` instance.
    pub fn oid(&self, text: &str) -> Result<OidBuf, Cause> {
        let whole = text.trim();
        let text = whole.split_once("::").map_or(whole, |(_module, name)| name);
        let numeric = |digits: &str| {
            digits.parse().map_err(|cause| Cause::Oid { text: text.to_owned(), cause })
        };
        // net-snmp prints this form when it has no MIB files.
        if let Some(arcs) = text.strip_prefix("iso.") {
            return numeric(&format!("1.{arcs}"));
        }
        if !text.starts_with(char::is_alphabetic) {
            return numeric(text);
        }
        let (name, instance) = text.split_once('.').unwrap_or((text, ""));
        let root = match self.named(&whole[..whole.len() - text.len() + name.len()])? {
            Named::Object(object) if instance.is_empty() => object.target(),
            Named::Object(object) => &object.oid,
            Named::Subtree(root) => root,
        };
        with_instance(root, instance)
    }
}
