//! Turns modules into a profile's sections and objects, so that everything but a scrape treats
//! their devices like any other.
//!
//! A module walks whole subtrees. The profile walks the columns in them side by side instead, which
//! takes far fewer requests over SNMPv1, and lets rates use ifSpeed and ifCounterDiscontinuityTime.

use std::{collections::BTreeSet, sync::Arc};

use cablewatch::OidBuf;

use super::{
    PREFIX,
    module::{Metric, Module},
    syntax::{IndexType, Type},
};
use crate::profile::{
    Access, Catalogue, Cause, Entry, Format, IndexKind, IndexPart, Object, Profile, Role, Section,
    SectionKind,
    lookup::{Lookup, Source},
    model::{MAX_OBJECTS, MAX_PROFILE_NAME},
};

impl Profile {
    /// The profile `exporter:A+B` for the modules A and B. What they share is polled once.
    pub fn of_modules(modules: Vec<Arc<Module>>) -> Result<Self, Cause> {
        let name = Self::name_of_modules(modules.iter().map(|it| it.name()));
        if name.len() > MAX_PROFILE_NAME || name.contains('\0') {
            return Err(Cause::ProfileName);
        }
        let (role, definitions) = Default::default();
        let mut profile = Self { name, role, sections: Vec::new(), modules, definitions };
        let known = Catalogue::with_profiles([&profile]);
        let fetches = profile.modules.iter().flat_map(|module| fetches(module));
        let mut objects = Vec::from_iter(fetches.map(|(oid, access)| object(&known, oid, access)));
        objects.sort_by_cached_key(Object::position);
        objects.dedup_by(|later, kept| kept.covers(later));
        match objects.len() {
            0 => return Err(Cause::Empty),
            1..=MAX_OBJECTS => {}
            _ => return Err(Cause::TooManyObjects),
        }
        profile.sections = sections(&known, objects);
        profile.role = Role::implied_by(&profile.sections, Catalogue::built_in());
        Ok(profile)
    }

    pub fn name_of_modules<'a>(modules: impl Iterator<Item = &'a str>) -> String {
        format!("{PREFIX}{}", Vec::from_iter(modules).join("+"))
    }
}

/// What to fetch for a module. It covers every value that the module walks or gets, and has a use
/// for.
fn fetches(module: &Module) -> Vec<(OidBuf, Access)> {
    let (mut columns, mut scalars) = (BTreeSet::new(), BTreeSet::new());
    for metric in &module.metrics {
        let set = if metric.index.is_empty() { &mut scalars } else { &mut columns };
        set.extend(with_tag(&metric.oid, metric.kind));
        for lookup in &metric.lookups {
            if let Lookup::Find { source: Source::Exporter(oid, kind), .. } = lookup {
                columns.extend(with_tag(oid, kind.kind));
            }
        }
    }
    let mut fetches =
        Vec::from_iter(module.gets.iter().map(|it| (it.clone(), Access::Get(it.clone()))));
    // Walks that lie in another are left out, so that the work grows only with the module's size.
    let mut walks = Vec::from_iter(&module.walks);
    walks.sort();
    walks.dedup_by(|later, kept| later.starts_with(*kept));
    for walk in walks {
        fetches.extend(below(&columns, walk).map(|it| (it.clone(), Access::Column)));
        // A scalar is walked too, since some agents give it an instance other than 0. Its
        // neighbours share the walk: the largest one that holds no column.
        for scalar in below(&scalars, walk) {
            let mut roots = ancestors(scalar).filter(|root| root.starts_with(walk));
            let root = roots.find(|root| below(&columns, root).next().is_none());
            fetches.push((root.unwrap_or_else(|| scalar.clone()), Access::Subtree));
        }
        // The walk may be of some rows only.
        if ancestors(walk).any(|it| it != *walk && (columns.contains(&it) || scalars.contains(&it)))
        {
            fetches.push((walk.clone(), Access::Subtree));
        }
    }
    fetches
}

/// The OID, and that of the object before it if the type needs a tag.
fn with_tag(oid: &OidBuf, kind: Type) -> impl Iterator<Item = OidBuf> {
    let tag = || {
        let mut arcs = Vec::from_iter(oid.arcs());
        let last = arcs.pop()?.checked_sub(1)?;
        OidBuf::from_arcs(arcs.into_iter().chain([last])).ok()
    };
    kind.is_tagged().then(tag).flatten().into_iter().chain([oid.clone()])
}

fn below<'a>(set: &'a BTreeSet<OidBuf>, root: &'a OidBuf) -> impl Iterator<Item = &'a OidBuf> {
    set.range(root..).take_while(move |it| it.starts_with(root))
}

/// The OID's prefixes, from the shortest to the OID itself.
fn ancestors(oid: &OidBuf) -> impl Iterator<Item = OidBuf> {
    (2..=oid.arcs().count()).filter_map(|len| OidBuf::from_arcs(oid.arcs().take(len)).ok())
}

fn object(known: &Catalogue, oid: OidBuf, access: Access) -> Object {
    match (known.lookup(oid.as_oid()).map(|found| found.object), &access) {
        (Some(object), Access::Get(_)) => Object { access, ..object.clone() },
        (Some(object), Access::Column) if object.oid == oid => Object { access, ..object.clone() },
        _ => Object::anonymous(oid, access),
    }
}

/// One section for the gets, one for each table, and one for each subtree. The objects are in OID
/// order.
fn sections(known: &Catalogue, objects: Vec<Object>) -> Vec<Section> {
    let named = |object: Object| {
        let (kind, name) = match object.access {
            Access::Get(_) => (SectionKind::Scalars, "scalars".to_owned()),
            Access::Subtree => (SectionKind::Subtree, object.name.clone()),
            Access::Column => {
                let name = Object::anonymous(object.oid.clone(), Access::Column).name;
                let entry = name.rsplit_once('_').map_or(&*name, |(entry, _column)| entry);
                (SectionKind::Table, entry.to_owned())
            }
        };
        ((kind, name), object)
    };
    let mut objects = Vec::from_iter(objects.into_iter().map(named));
    objects.sort_by(|a, b| a.0.cmp(&b.0));
    let section = |members: &[((SectionKind, String), Object)]| {
        let (kind, name) = members[0].0.clone();
        let objects = Vec::from_iter(members.iter().map(|(_, object)| object.clone()));
        let mut columns = objects.iter().filter(|it| it.access == Access::Column);
        let index = columns.find_map(|it| known.index_of(&it.oid)).unwrap_or_default().to_vec();
        Section { name, kind, every: None, index, objects, lookups: Vec::new() }
    };
    objects.chunk_by(|a, b| a.0 == b.0).map(section).collect()
}

/// What a metric means outside a scrape. Returns `None` if it is a built-in object, which keeps the
/// unit and scale that it has on every other device.
pub(in crate::profile) fn entry(module: &Module, metric: &Metric) -> Option<Entry> {
    let written = &module.definition.metrics[metric.position];
    if Catalogue::built_in().by_name(&written.name).is_some_and(|it| it.object.oid == metric.oid) {
        return None;
    }
    let access = match metric.index[..] {
        [] => Access::Get(metric.oid.join([0]).ok()?),
        _ => Access::Column,
    };
    let mut object = Object::new(written.name.clone(), metric.oid.clone(), access);
    object.help = Some(written.help.clone());
    // An object has no offset, and its scale alone would give a wrong number.
    object.scale = written.scale.try_into().ok().filter(|_| written.offset == 0.0);
    if metric.kind != Type::Bits {
        object.enums = written.enum_values.clone();
    }
    object.format = match metric.kind {
        Type::PhysAddress48 => Format::Mac,
        Type::Ipv4 | Type::Ipv6 | Type::InetAddress | Type::InetAddressMissingSize => {
            Format::Address
        }
        Type::OctetString | Type::Bits | Type::NtpTimeStamp => Format::Hex,
        Type::DateAndTime => Format::DateAndTime,
        _ => Format::Text,
    };
    let index: Option<Vec<_>> = metric.index.iter().map(index_parts).collect();
    Some(Entry { object, index: index.unwrap_or_default().concat() })
}

/// Returns `None` for an encoding that a profile cannot describe.
fn index_parts((name, part): &(String, IndexType)) -> Option<Vec<IndexPart>> {
    let named = |suffix: &str, kind| IndexPart { name: format!("{name}{suffix}"), kind };
    let kind = match (part.kind, part.fixed_size, part.implied) {
        (Type::Gauge | Type::Counter | Type::Integer | Type::EnumAsInfo, ..) => IndexKind::Integer,
        (Type::DisplayString, 0, false) => IndexKind::String,
        (Type::DisplayString, _, true) => IndexKind::ImpliedString,
        (Type::OctetString, 0, false) => IndexKind::Hex,
        (Type::PhysAddress48, ..) => IndexKind::Mac,
        (Type::Ipv4, ..) => IndexKind::Ipv4,
        (Type::Ipv6, ..) => IndexKind::Ipv6,
        (Type::InetAddress, ..) => {
            return Some(vec![named("Type", IndexKind::Integer), named("", IndexKind::Address)]);
        }
        _ => return None,
    };
    Some(vec![named("", kind)])
}
