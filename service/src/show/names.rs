//! What values are called, by the profile of the device that they came from.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    fmt::Write,
    sync::Arc,
};

use cablewatch::{Oid, OidBuf, Value};

use crate::profile::{Access, Catalogue, Entry, Found, Profile, Role, SectionKind};

/// Longer than any name, and bounds the search for a similar one.
const MAX_NAME_LEN: usize = 160;

/// The names of every stored profile. Two profiles may give one name, or one OID, different meanings.
#[derive(Default)]
pub(super) struct ProfileNames {
    generation: Option<u64>,
    profiles: HashMap<String, Arc<Names>>,
    built_in: Arc<Names>,
}

impl ProfileNames {
    pub(super) fn new(generation: u64, profiles: &[Profile]) -> Self {
        let sections = profiles.iter().flat_map(|it| &it.sections).map(|it| it.name.clone());
        let objects = profiles.iter().flat_map(Profile::objects).map(|it| it.name.clone());
        let in_any_profile = Arc::new(sections.chain(objects).collect());
        let names = |profile| Arc::new(Names::new(profile, Arc::clone(&in_any_profile)));
        Self {
            generation: Some(generation),
            profiles: profiles.iter().map(|it| (it.name.clone(), names(Some(it)))).collect(),
            built_in: names(None),
        }
    }

    pub(super) fn has_generation(&self, generation: u64) -> bool {
        self.generation == Some(generation)
    }

    pub(super) fn of(&self, profile: &str) -> Option<Arc<Names>> {
        self.profiles.get(profile).cloned()
    }

    pub(super) fn built_in(&self) -> Arc<Names> {
        self.built_in.clone()
    }
}

/// One profile's objects, over the built-in ones.
#[derive(Default)]
pub(super) struct Names {
    pub(super) role: Role,
    catalogue: Catalogue,
    /// The profile's objects, by the root of the run that each yields.
    runs: HashMap<OidBuf, Entry>,
    /// What each name of an object or a section selects.
    selected: HashMap<String, Vec<OidBuf>>,
    /// The names of objects and sections in any profile.
    in_any_profile: Arc<HashSet<String>>,
}

impl Names {
    fn new(profile: Option<&Profile>, in_any_profile: Arc<HashSet<String>>) -> Self {
        let catalogue = Catalogue::with_profiles(profile);
        let (mut runs, mut selected) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for section in profile.iter().flat_map(|profile| &profile.sections) {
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
        // A section may be called `system`, which must still select that whole branch.
        for (name, prefixes) in &mut selected {
            prefixes.extend(catalogue.subtree(name).cloned());
        }
        Self {
            role: profile.map(|it| it.role).unwrap_or_default(),
            catalogue,
            runs,
            selected,
            in_any_profile,
        }
    }

    /// Adds the prefixes that a name or a numeric OID selects.
    pub(super) fn select(&self, text: &str, prefixes: &mut Vec<OidBuf>) -> Result<(), String> {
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
        // Another profile's name selects nothing here, so that one query can span a mixed fleet.
        if !self.in_any_profile.contains(name) || is_here() {
            prefixes.push(self.catalogue.oid(text).map_err(|cause| cause.to_string())?);
        }
        Ok(())
    }

    pub(super) fn of_run(&self, root: Oid<'_>) -> RunNames<'_> {
        RunNames { catalogue: &self.catalogue, asked: self.runs.get(&root.to_buf()) }
    }
}

/// Names the values of one run, which are nearly always of the one object that was asked for.
#[derive(Clone, Copy)]
pub(super) struct RunNames<'a> {
    catalogue: &'a Catalogue,
    asked: Option<&'a Entry>,
}

impl<'a> RunNames<'a> {
    /// The column that the run is, if it is exactly one, so that its values need no lookup.
    pub(super) fn column(self, root: Oid<'_>) -> Option<&'a Entry> {
        self.asked.filter(|entry| entry.object.access == Access::Column && entry.object.oid == root)
    }

    #[inline]
    pub(super) fn find<'o>(self, oid: Oid<'o>) -> Option<Found<'a, 'o>> {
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

/// An index as its arcs, such as `3.1`.
pub(super) fn dotted(arcs: impl Iterator<Item = u32>) -> String {
    arcs.map(|arc| arc.to_string()).collect::<Vec<_>>().join(".")
}

/// A value as text, whatever its bytes: those that are not text are written as `\xNN`.
pub(super) fn readable<'v>(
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

/// A value's exact text in its object's format, if it has one.
pub(super) fn exact<'v>(found: Option<&Found<'_, '_>>, value: Value<'v>) -> Option<Cow<'v, str>> {
    let format = found.map(|found| found.object.format).unwrap_or_default();
    match value.as_text() {
        Some(text) if format == Default::default() => Some(text.into()),
        _ => format.text(value).map(|text| text.to_string().into()),
    }
}

/// A value in its object's unit, if it is a number.
pub(super) fn number(found: Option<&Found<'_, '_>>, value: Value<'_>) -> Option<f64> {
    match (found, value) {
        (Some(found), _) => found.object.number(value),
        (None, Value::Float(number)) => Some(number.into()),
        (None, Value::Double(number)) => Some(number),
        (None, _) => value.as_integer().map(|number| number as f64),
    }
}
