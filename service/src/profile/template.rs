//! What `cablewatch profile` prints: a profile for people to edit, and the list of known names.

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use cablewatch::OidBuf;
use serde::Serialize;
use toml::ser::ValueSerializer;

use super::{
    Access, Catalogue, Cause, Entry, IndexKind, Object, Section, SectionKind, file::ObjectFile,
    mib_names::SymbolKind, model::MAX_OBJECTS, name::make_names_unique,
};

/// A name that `--get`, `--walk` and profiles accept.
#[derive(Debug)]
pub struct KnownName<'a> {
    /// `None` for a built-in name.
    pub module: Option<Arc<str>>,
    pub name: &'a str,
    pub oid: &'a OidBuf,
}

impl Catalogue {
    /// The built-in names and those of every MIB module, in the order of their OIDs.
    pub fn known_names(&self) -> Vec<KnownName<'_>> {
        let own = self.own_names().map(|(name, oid)| KnownName { module: None, name, oid });
        let of_mibs = self.mib_names().symbols().map(|(name, symbol)| KnownName {
            module: Some(symbol.module.clone()),
            name,
            oid: &symbol.oid,
        });
        let mut names = Vec::from_iter(own.chain(of_mibs));
        names.sort_by(|a, b| (a.oid, &a.module, a.name).cmp(&(b.oid, &b.module, b.name)));
        names
    }

    /// The text of a profile that reads these objects, tables, branches or modules. It defines each
    /// object in full, so it needs no MIB file.
    pub fn template(&self, names: &[impl AsRef<str>]) -> Result<String, Cause> {
        let mut entries = Vec::new();
        for name in names {
            entries.extend(self.readable(name.as_ref().trim())?);
        }
        // A column that is read whole makes its single instances redundant.
        entries.sort_by_cached_key(|entry| entry.object.position());
        entries.dedup_by(|later, kept| kept.object.covers(&later.object));
        if entries.len() > MAX_OBJECTS {
            return Err(Cause::TooManyObjects);
        }
        let mut sections = self.sections(entries.iter());
        make_names_unique(&mut sections);
        Ok(sections.iter().map(section_text).collect::<Vec<_>>().join("\n"))
    }

    /// The objects that a name stands for, without those that no agent would answer for.
    fn readable(&self, name: &str) -> Result<Vec<Entry>, Cause> {
        let symbols = self.mib_names().symbols().map(|(_, symbol)| symbol);
        let module = Vec::from_iter(symbols.filter(|symbol| *symbol.module == *name));
        let mut entries = Vec::new();
        if module.is_empty() {
            let oid = self.oid(name)?;
            entries.extend(self.entries_below(oid.as_oid()).into_iter().cloned());
            if let Some(found) = self.lookup(oid.as_oid()).filter(|_| entries.is_empty()) {
                let object = Object { access: Access::Get(oid.clone()), ..found.object.clone() };
                entries.push(Entry { object, index: Vec::new() });
            }
        }
        let objects = module.iter().filter(|symbol| symbol.kind == SymbolKind::Readable);
        entries.extend(objects.filter_map(|symbol| self.entry_at(&symbol.oid)).cloned());
        entries.retain(|it| !self.mib_names().is_unreadable(&it.object.name, &it.object.oid));
        if entries.is_empty() { Err(Cause::NothingReadable(name.to_owned())) } else { Ok(entries) }
    }
}

fn section_text(section: &Section) -> String {
    let kind = if section.kind == SectionKind::Table { "table" } else { "scalars" };
    let mut text = format!("[[{kind}]]\nname = {}\n", inline(&section.name));
    if !section.index.is_empty() {
        let parts = section.index.iter().map(|part| match part.kind {
            IndexKind::Integer => inline(&part.name),
            _ => inline(part),
        });
        _ = writeln!(text, "index = [{}]", parts.collect::<Vec<_>>().join(", "));
    }
    text.push_str("objects = [\n");
    for object in &section.objects {
        _ = writeln!(text, "  {},", inline(&ObjectLine::of(object)));
    }
    text + "]\n"
}

/// An object as one line. The labels are in numeric order, and the long help comes last.
#[derive(Serialize)]
struct ObjectLine<'a> {
    #[serde(flatten)]
    definition: ObjectFile,
    #[serde(rename = "enum", skip_serializing_if = "BTreeMap::is_empty")]
    enums: &'a BTreeMap<i64, String>,
    help: Option<&'a str>,
}

impl<'a> ObjectLine<'a> {
    fn of(object: &'a Object) -> Self {
        let mut definition = ObjectFile { enums: None, help: None, ..object.into() };
        // An OID that ends in 0 would be taken for one that includes its instance.
        let ends_in_zero = object.oid.as_oid().arcs().last() == Some(0);
        definition.instance.take_if(|instance| instance == "0" && !ends_in_zero);
        Self { definition, enums: &object.enums, help: object.help.as_deref() }
    }
}

fn inline(value: &impl Serialize) -> String {
    let mut text = String::new();
    value.serialize(ValueSerializer::new(&mut text)).expect("TOML has a form for every field");
    text
}
