//! The TOML structure of a profile file, for reading and writing with serde.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use cablewatch::{OidBuf, oid::OidText};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, value::MapAccessDeserializer},
};
use toml::Spanned;

use super::{
    Access, Catalogue, Format, IndexKind, IndexPart, Lookup, Object, Profile, Role, Scale, Section,
    SectionKind, exporter::Definition, lookup::Source,
};
use crate::support::units::Span;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProfileFile {
    pub name: Option<Spanned<String>>,
    pub role: Option<Role>,
    #[serde(skip_serializing)]
    pub include: Vec<Spanned<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scalars: Vec<SectionFile>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub table: Vec<SectionFile>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subtree: Vec<SubtreeFile>,
    /// Only the stored form of an `exporter:` profile has this key, and it has no other.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub module: Vec<Definition>,
    pub definitions: Option<DefinitionsFile>,
}

/// The stored form of [`Profile::definitions`].
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DefinitionsFile {
    pub scalars: Vec<SectionFile>,
    pub table: Vec<SectionFile>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SectionFile {
    pub name: Spanned<String>,
    #[serde(serialize_with = "period", skip_serializing_if = "Option::is_none")]
    pub every: Option<Span>,
    pub index: Option<Vec<Spanned<OrName<IndexPart>>>>,
    pub objects: Vec<Spanned<OrName<ObjectFile>>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<Spanned<OrName<LookupFile>>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drop: Vec<Spanned<String>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LookupFile {
    pub object: String,
    /// The default is the object's name.
    pub label: Option<String>,
    /// The default is the table's whole index.
    pub by: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SubtreeFile {
    pub name: Spanned<String>,
    #[serde(serialize_with = "period", skip_serializing_if = "Option::is_none")]
    pub every: Option<Span>,
    /// The default is the OID that `name` stands for.
    pub oid: Option<OidBuf>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ObjectFile {
    pub name: String,
    pub oid: Option<OidBuf>,
    pub instance: Option<String>,
    pub help: Option<String>,
    pub scale: Option<Scale>,
    pub unit: Option<String>,
    pub format: Option<Format>,
    #[serde(rename = "enum")]
    pub enums: Option<BTreeMap<String, String>>,
}

fn period<S: Serializer>(every: &Option<Span>, serializer: S) -> Result<S::Ok, S::Error> {
    every.map(|Span(every)| humantime::format_duration(every).to_string()).serialize(serializer)
}

/// A TOML table that may be abbreviated to a string holding its name. It is deserialised by hand,
/// because an untagged enum would replace the errors inside the table with a generic one.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct OrName<T>(pub T);

pub(super) trait Named {
    fn named(name: &str) -> Self;
}

impl Named for IndexPart {
    fn named(name: &str) -> Self {
        Self { name: name.to_owned(), kind: IndexKind::Integer }
    }
}

impl Named for LookupFile {
    fn named(object: &str) -> Self {
        Self { object: object.to_owned(), label: None, by: None }
    }
}

impl Named for ObjectFile {
    fn named(text: &str) -> Self {
        let (name, instance) = match text.split_once('.') {
            Some((name, instance)) if name.starts_with(char::is_alphabetic) => {
                (name, Some(instance.to_owned()))
            }
            _ => (text, None),
        };
        Self { name: name.to_owned(), instance, ..Self::default() }
    }
}

impl<'de, T: Named + Deserialize<'de>> Deserialize<'de> for OrName<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrTable(PhantomData)).map(Self)
    }
}

struct NameOrTable<T>(PhantomData<T>);

impl<'de, T: Named + Deserialize<'de>> de::Visitor<'de> for NameOrTable<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name in quotes, or { name = \"...\", ... }")
    }

    fn visit_str<E>(self, name: &str) -> Result<T, E> {
        Ok(T::named(name))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map))
    }
}

impl ProfileFile {
    /// Spells out `profile` in full. Its role is written only if `known` would imply another.
    pub fn new(profile: &Profile, known: &Catalogue) -> Self {
        if !profile.modules.is_empty() {
            let module = profile.modules.iter().map(|it| it.definition.clone()).collect();
            return Self { module, ..Self::default() };
        }
        let implied = Role::implied_by(&profile.sections, known);
        let role = Some(profile.role).filter(|&role| role != implied);
        let definitions = (!profile.definitions.is_empty()).then(|| {
            let Self { scalars, table, .. } = Self::of_sections(&profile.definitions);
            DefinitionsFile { scalars, table }
        });
        let name = Some(without_span(profile.name.clone()));
        Self { name, role, definitions, ..Self::of_sections(&profile.sections) }
    }

    fn of_sections(sections: &[Section]) -> Self {
        let mut file = Self::default();
        for section in sections {
            let (name, every) = (without_span(section.name.clone()), section.every.map(Span));
            let objects =
                section.objects.iter().map(|it| without_span(OrName(it.into()))).collect();
            let (mut lookups, mut drop) = (Vec::new(), Vec::new());
            for lookup in section.lookups.iter().cloned() {
                match lookup {
                    Lookup::Find { label, by, source: Source::Object(object) } => {
                        let (object, label, by) = (object.name, Some(label), Some(by));
                        lookups.push(without_span(OrName(LookupFile { object, label, by })));
                    }
                    Lookup::Drop(label) => drop.push(without_span(label)),
                    // Only a module has such a lookup.
                    Lookup::Find { source: Source::Exporter(..), .. } => {}
                }
            }
            match section.kind {
                SectionKind::Scalars => {
                    file.scalars.push(SectionFile {
                        name,
                        every,
                        index: None,
                        objects,
                        lookups,
                        drop,
                    });
                }
                SectionKind::Table => {
                    let parts = section.index.iter().map(|part| without_span(OrName(part.clone())));
                    let index = Some(parts.collect());
                    file.table.push(SectionFile { name, every, index, objects, lookups, drop });
                }
                SectionKind::Subtree => file.subtree.extend(section.objects.iter().map(|root| {
                    SubtreeFile { name: name.clone(), every, oid: Some(root.oid.clone()) }
                })),
            }
        }
        file
    }
}

impl From<&Object> for ObjectFile {
    fn from(object: &Object) -> Self {
        let instance = match &object.access {
            Access::Get(name) => name.as_oid().strip_prefix(object.oid.as_oid()),
            Access::Column | Access::Subtree => None,
        };
        let enums = object.enums.iter().map(|(number, label)| (number.to_string(), label.clone()));
        Self {
            name: object.name.clone(),
            oid: Some(object.oid.clone()),
            instance: instance.map(|arcs| OidText::new().render_arcs(arcs).to_owned()),
            help: object.help.clone(),
            scale: object.scale,
            unit: object.unit.clone(),
            format: Some(object.format).filter(|&format| format != Format::default()),
            enums: (!object.enums.is_empty()).then(|| enums.collect()),
        }
    }
}

fn without_span<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}
