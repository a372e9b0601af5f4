//! Maps between OIDs and names using a device's profile, and formats values.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    fmt::Write,
    slice,
    sync::Arc,
};

use cablewatch::{Oid, OidBuf, Value};

use super::{
    Access, Catalogue, Cause, Entry, Found, Labeller, Profile, Role, SectionKind, error::advice,
    exporter::Module,
};

/// Longer than any valid name. It bounds the time spent searching for a similar name to suggest.
const MAX_NAME_LEN: usize = 160;

/// The [`Names`] of every stored profile. Each profile has its own, because two profiles may define
/// the same name or OID differently.
#[derive(Default)]
pub(crate) struct ProfileNames {
    generation: Option<u64>,
    profiles: HashMap<String, Arc<Names>>,
    built_in: Arc<Names>,
}

impl ProfileNames {
    pub(crate) fn new(generation: u64, profiles: &[Profile]) -> Self {
        let sections = profiles.iter().flat_map(|it| it.sections.iter().chain(&it.definitions));
        let objects = sections.clone().flat_map(|it| &it.objects).map(|it| it.name.clone());
        let sections = sections.map(|it| it.name.clone());
        let modules = profiles.iter().flat_map(|it| &it.modules);
        let metrics = modules.flat_map(|it| it.objects()).map(|(name, _)| name.clone());
        let in_any_profile = Arc::new(sections.chain(objects).chain(metrics).collect());
        let names = |profiles| Arc::new(Names::new(profiles, Arc::clone(&in_any_profile)));
        let own = profiles.iter().map(|it| (it.name.clone(), names(slice::from_ref(it))));
        Self { generation: Some(generation), profiles: own.collect(), built_in: names(&[]) }
    }

    pub(crate) fn has_generation(&self, generation: u64) -> bool {
        self.generation == Some(generation)
    }

    pub(crate) fn of(&self, profile: &str) -> Option<Arc<Names>> {
        self.profiles.get(profile).cloned()
    }

    pub(crate) fn of_or_built_in(&self, profile: &str) -> Arc<Names> {
        self.of(profile).unwrap_or_else(|| self.built_in())
    }

    pub(crate) fn built_in(&self) -> Arc<Names> {
        self.built_in.clone()
    }
}

/// The objects of one profile, together with the built-in objects that it does not override.
#[derive(Default)]
pub(crate) struct Names {
    pub(crate) role: Role,
    pub(crate) modules: Vec<Arc<Module>>,
    /// One for each table that has lookups.
    pub(crate) labellers: Vec<Labeller>,
    /// For each column of those tables, its position in `labellers`.
    labeller_of: HashMap<OidBuf, usize>,
    catalogue: Catalogue,
    /// The profile's objects, by the root OID of the run that polling each one produces.
    runs: HashMap<OidBuf, Entry>,
    /// The OID prefixes that each object name or section name selects.
    selected: HashMap<String, Vec<OidBuf>>,
    /// The names of objects and sections in any profile.
    in_any_profile: Arc<HashSet<String>>,
}

impl Names {
    /// The names of several profiles together, for values whose own profile is not known.
    pub(crate) fn merged(profiles: &[Profile]) -> Self {
        Self::new(profiles, Arc::default())
    }

    fn new(profiles: &[Profile], in_any_profile: Arc<HashSet<String>>) -> Self {
        let (catalogue, profile) = (Catalogue::with_profiles(profiles), profiles.first());
        let (mut runs, mut selected) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        let (mut labellers, mut labeller_of) = (Vec::new(), HashMap::new());
        for section in profiles.iter().flat_map(|profile| &profile.sections) {
            if !section.lookups.is_empty() {
                labeller_of
                    .extend(section.objects.iter().map(|it| (it.oid.clone(), labellers.len())));
                labellers.push(Labeller::of_table(&section.index, &section.lookups));
            }
            for object in &section.objects {
                let target = object.target();
                let index = match section.kind {
                    SectionKind::Scalars => {
                        catalogue.lookup(target.as_oid()).map_or(&[][..], |it| it.index)
                    }
                    _ => &section.index,
                };
                runs.insert(
                    target.clone(),
                    Entry { object: object.clone(), index: index.to_vec() },
                );
                for name in [&section.name, &object.name] {
                    selected.entry(name.clone()).or_default().push(target.clone());
                }
            }
        }
        // A section may share its name with a MIB subtree, such as `system`. The name must then
        // still select the whole subtree.
        for (name, prefixes) in &mut selected {
            prefixes.extend(catalogue.subtree(name).cloned());
        }
        Self {
            role: profile.map(|it| it.role).unwrap_or_default(),
            modules: profile.map(|it| it.modules.clone()).unwrap_or_default(),
            labellers,
            labeller_of,
            catalogue,
            runs,
            selected,
            in_any_profile,
        }
    }

    /// Appends to `prefixes` the OID prefixes that a name or a numeric OID selects.
    pub(crate) fn select(&self, text: &str, prefixes: &mut Vec<OidBuf>) -> Result<(), String> {
        if let Some(selected) = self.selected.get(text) {
            prefixes.extend_from_slice(selected);
            return Ok(());
        }
        let name = text.split_once('.').map_or(text, |(name, _)| name);
        let is_here =
            || self.catalogue.by_name(name).is_some() || self.catalogue.subtree(name).is_some();
        if name.len() > MAX_NAME_LEN {
            return Err(format!("a name has at most {MAX_NAME_LEN} bytes"));
        }
        // A name that only another profile defines selects nothing here. It is not an error, so
        // that one query can cover devices with different profiles.
        if !self.in_any_profile.contains(name) || is_here() {
            prefixes.push(self.catalogue.oid(text).map_err(|cause| match cause {
                // The usual advice is to give `--mibs`, which a consumer cannot do.
                Cause::UnknownName { name, suggestion } => {
                    format!(
                        "{name:?} is neither a built-in name nor in a profile; {}",
                        advice(suggestion.as_deref())
                    )
                }
                other => other.to_string(),
            })?);
        }
        Ok(())
    }

    pub(crate) fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// Whether all the values under `root` belong to one object, or all to none.
    pub(crate) fn is_one_object(&self, root: Oid<'_>) -> bool {
        self.catalogue.entries_below(root).iter().all(|it| *it.object.target() == root)
    }

    /// A position in `labellers`, if the column's table has lookups.
    pub(crate) fn labeller_of(&self, column: &OidBuf) -> Option<usize> {
        self.labeller_of.get(column).copied()
    }

    pub(crate) fn of_run(&self, root: Oid<'_>) -> RunNames<'_> {
        RunNames { catalogue: &self.catalogue, asked: self.runs.get(&root.to_buf()) }
    }
}

/// Finds the objects of the values in one run. They nearly always belong to the object that the
/// poll asked for, which saves a lookup in the catalogue.
#[derive(Clone, Copy)]
pub(crate) struct RunNames<'a> {
    catalogue: &'a Catalogue,
    asked: Option<&'a Entry>,
}

impl<'a> RunNames<'a> {
    /// Returns the column if the run is a walk of exactly one column. Its values then need no
    /// lookup.
    pub(crate) fn column(self, root: Oid<'_>) -> Option<&'a Entry> {
        self.asked.filter(|entry| entry.object.access == Access::Column && entry.object.oid == root)
    }

    #[inline]
    pub(crate) fn find<'o>(self, oid: Oid<'o>) -> Option<Found<'a, 'o>> {
        let as_asked = || {
            let Entry { object, index } = self.asked?;
            Some(Found { object, index, arcs: oid.strip_prefix(object.oid.as_oid())? })
        };
        match self.asked {
            Some(entry) if entry.object.access != Access::Subtree => as_asked(),
            _ => self.catalogue.lookup(oid).or_else(as_asked),
        }
    }
}

/// Formats an index as dotted arcs, such as `3.1`.
pub(crate) fn dotted(arcs: impl Iterator<Item = u32>) -> String {
    arcs.map(|arc| arc.to_string()).collect::<Vec<_>>().join(".")
}

/// Like [`exact`], but bytes that are not text are written as `\xNN`, so every string has a result.
pub(crate) fn readable<'v>(
    found: Option<&Found<'_, '_>>,
    value: Value<'v>,
) -> Option<Cow<'v, str>> {
    exact(found, value).or_else(|| {
        let (Value::OctetString(bytes) | Value::Opaque(bytes)) = value else { return None };
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                if character.is_control() && !matches!(character, '\t' | '\n' | '\r') {
                    escape(character.encode_utf8(&mut [0; 4]).as_bytes(), &mut text);
                } else {
                    text.push(character);
                }
            }
            escape(chunk.invalid(), &mut text);
        }
        Some(text.into())
    })
}

fn escape(bytes: &[u8], text: &mut String) {
    for byte in bytes {
        let _ = write!(text, "\\x{byte:02x}");
    }
}

/// Formats a value as its object prescribes. Returns `None` if there is no value, or its bytes do
/// not fit the format.
pub(crate) fn exact<'v>(found: Option<&Found<'_, '_>>, value: Value<'v>) -> Option<Cow<'v, str>> {
    let format = found.map(|found| found.object.format).unwrap_or_default();
    match value.as_text() {
        Some(text) if format == Default::default() => Some(text.into()),
        _ => format.text(value).map(|text| text.to_string().into()),
    }
}

/// Scales a numeric value to its object's unit. Returns `None` for other values.
pub(crate) fn number(found: Option<&Found<'_, '_>>, value: Value<'_>) -> Option<f64> {
    match (found, value) {
        (Some(found), _) => found.object.number(value),
        (None, Value::Float(number)) => Some(number.into()),
        (None, Value::Double(number)) => Some(number),
        (None, _) => value.as_integer().map(|number| number as f64),
    }
}
