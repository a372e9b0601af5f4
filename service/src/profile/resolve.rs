//! Checks a profile file and fills in what it takes from the built-in objects and profiles.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
};

use cablewatch::OidBuf;
use toml::Spanned;

use super::{
    Access, Catalogue, Cause, IndexPart, Object, Profile, ProfileError, Role, Section, SectionKind,
    built_in_profiles::PROFILES,
    catalogue::Named,
    exporter::Module,
    file::{DefinitionsFile, ObjectFile, OrName, ProfileFile, SectionFile, SubtreeFile},
    model::{MAX_INDEX_PARTS, MAX_OBJECTS, MAX_PROFILE_NAME},
    name::{check_name, plain_name},
    table_lookups::TableLookups,
};
use crate::support::text_file;

/// An error's byte offset in the profile's text, and its cause.
type ErrorAt = (usize, Cause);

pub(super) fn profile(
    text: &str,
    origin: &str,
    default_name: &str,
    known: &Catalogue,
) -> Result<Profile, ProfileError> {
    let syntax = |error: toml::de::Error| {
        let (offset, cause) = text_file::toml_fault(text, &error);
        (offset, Cause::Syntax(cause))
    };
    let resolver = Resolver::new(known);
    let profile =
        toml::from_str(text).map_err(syntax).and_then(|file| resolver.resolve(file, default_name));
    profile.map_err(|(offset, cause)| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        ProfileError::File { file: origin.to_owned(), line, cause }
    })
}

/// Loads a built-in profile by its name, in any letter case.
pub(super) fn built_in(name: &str, known: &Catalogue) -> Result<Profile, Cause> {
    let (name, text) = PROFILES
        .into_iter()
        .find(|(it, _)| it.eq_ignore_ascii_case(name))
        .ok_or_else(|| Cause::UnknownProfile(name.to_owned()))?;
    Ok(profile(text, name, name, known).expect("the tests load every built-in profile"))
}

struct Resolver<'a> {
    known: &'a Catalogue,
    /// The sections resolved so far, each with its byte offset in the text.
    sections: Vec<(usize, Section)>,
    /// The byte offset of each object in `sections`, in the same order.
    object_offsets: Vec<usize>,
    /// The lookups that are still to be resolved, each with its table's position in `sections`.
    lookups: Vec<(usize, TableLookups)>,
}

impl<'a> Resolver<'a> {
    fn new(known: &'a Catalogue) -> Self {
        Self { known, sections: Vec::new(), object_offsets: Vec::new(), lookups: Vec::new() }
    }

    fn resolve(mut self, file: ProfileFile, default_name: &str) -> Result<Profile, ErrorAt> {
        if !file.module.is_empty() {
            let modules = file.module.into_iter().map(|it| Module::new(it).map(Arc::new));
            let modules = modules.collect::<Result<_, _>>().map_err(Cause::Module);
            return modules.and_then(Profile::of_modules).map_err(|cause| (0, cause));
        }
        let name = file.name.map_or_else(|| Ok(default_name.to_owned()), profile_name)?;
        self.add_sections(file.scalars, file.table)?;
        for subtree in file.subtree {
            self.add_subtree(subtree)?;
        }
        let mut included = HashSet::new();
        for name in file.include {
            if included.insert(name.get_ref().to_ascii_lowercase()) {
                self.include(name)?;
            }
        }
        self.check_names()?;
        self.check_overlaps()?;
        for (table, lookups) in mem::take(&mut self.lookups) {
            let sections = self.sections.iter().map(|(_, section)| section);
            self.sections[table].1.lookups = lookups.resolve(&self.sections[table].1, sections)?;
        }
        let mut sections: Vec<_> = self.sections.into_iter().map(|(_, section)| section).collect();
        if sections.is_empty() {
            return Err((0, Cause::Empty));
        }
        sections.sort_by_key(|section| section.kind);
        let role = file.role.unwrap_or_else(|| Role::implied_by(&sections, self.known));
        let definitions = match file.definitions {
            Some(stored) => Self::new(self.known).definitions(stored)?,
            None => self.known.definitions_for(&sections),
        };
        Ok(Profile { name, role, sections, modules: Vec::new(), definitions })
    }

    /// Definitions are not polled, so they may overlap the sections, and repeat a name.
    fn definitions(mut self, file: DefinitionsFile) -> Result<Vec<Section>, ErrorAt> {
        self.add_sections(file.scalars, file.table)?;
        Ok(self.sections.into_iter().map(|(_, section)| section).collect())
    }

    fn add_sections(
        &mut self,
        scalars: Vec<SectionFile>,
        tables: Vec<SectionFile>,
    ) -> Result<(), ErrorAt> {
        scalars.into_iter().try_for_each(|it| self.add_section(it, SectionKind::Scalars))?;
        tables.into_iter().try_for_each(|it| self.add_section(it, SectionKind::Table))
    }

    fn add_section(&mut self, file: SectionFile, kind: SectionKind) -> Result<(), ErrorAt> {
        let (start, name) = (file.name.span().start, file.name.into_inner());
        check_name(&name).map_err(|cause| (start, cause))?;
        if file.objects.is_empty() {
            return Err((start, Cause::EmptySection(name)));
        }
        if kind == SectionKind::Scalars && file.index.is_some() {
            return Err((start, Cause::Syntax("only a [[table]] has an `index`".to_owned())));
        }
        if !file.lookups.is_empty() || !file.drop.is_empty() {
            if kind == SectionKind::Scalars {
                return Err((start, Cause::Syntax("only a [[table]] has lookups".to_owned())));
            }
            let lookups = TableLookups { lookups: file.lookups, drop: file.drop };
            self.lookups.push((self.sections.len(), lookups));
        }
        let mut index = file.index.map(index_parts).transpose()?;
        let inherits_index = kind == SectionKind::Table && index.is_none();
        let mut objects = Vec::new();
        for object in file.objects {
            let at = object.span().start;
            let object = self.object(object.into_inner().0, kind).map_err(|cause| (at, cause))?;
            if inherits_index
                && let Some(parts) = self.known.index_of(&object.oid)
                && *index.get_or_insert_with(|| parts.to_vec()) != parts
            {
                return Err((at, Cause::OtherIndex(object.name)));
            }
            self.count_object(at)?;
            objects.push(object);
        }
        let (every, index) = (file.every.map(|every| every.0), index.unwrap_or_default());
        let lookups = Vec::new();
        self.sections.push((start, Section { name, kind, every, index, objects, lookups }));
        Ok(())
    }

    fn object(&self, file: ObjectFile, kind: SectionKind) -> Result<Object, Cause> {
        let mut object = match file.oid {
            Some(oid) if kind == SectionKind::Table => Object::new(file.name, oid, Access::Column),
            Some(oid) if file.instance.is_some() => Object::new(file.name, oid, Access::Column),
            Some(oid) => scalar(file.name, oid)?,
            None => match self.known.named(&file.name) {
                Ok(Named::Object(object)) => object.clone(),
                Ok(Named::Subtree(_)) => return Err(Cause::NotAnObject(file.name)),
                Err(unknown @ Cause::UnknownName { .. }) => {
                    return check_name(&file.name).and(Err(unknown));
                }
                Err(cause) => return Err(cause),
            },
        };
        if let Some(instance) = &file.instance {
            object.access = Access::Get(with_instance(&object.oid, instance)?);
        }
        match (kind, &object.access) {
            (SectionKind::Scalars, Access::Column) => {
                return Err(Cause::NeedsInstance(object.name));
            }
            (SectionKind::Table, Access::Get(_)) => return Err(Cause::NotAColumn(object.name)),
            _ if object.is_anonymous() => {}
            _ => check_name(&object.name)?,
        }
        object.help = file.help.or(object.help);
        object.scale = file.scale.or(object.scale);
        object.unit = file.unit.or(object.unit);
        object.format = file.format.unwrap_or(object.format);
        if let Some(enums) = file.enums {
            let number = |key: String| key.parse().map_err(|_| Cause::EnumKey(key));
            let enums = enums.into_iter().map(|(key, label)| Ok((number(key)?, label)));
            object.enums = enums.collect::<Result<_, Cause>>()?;
        }
        Ok(object)
    }

    fn add_subtree(&mut self, file: SubtreeFile) -> Result<(), ErrorAt> {
        let at = file.name.span().start;
        let name = file.name.into_inner();
        let root = match file.oid {
            Some(oid) => Object::new(name, oid, Access::Subtree),
            None => self.named_subtree(&name).map_err(|cause| (at, cause))?,
        };
        if !root.is_anonymous() {
            check_name(&root.name).map_err(|cause| (at, cause))?;
        }
        let (name, every) = (root.name.clone(), file.every.map(|every| every.0));
        let (kind, index, objects) = (SectionKind::Subtree, Vec::new(), vec![root]);
        self.count_object(at)?;
        let lookups = Vec::new();
        self.sections.push((at, Section { name, kind, every, index, objects, lookups }));
        Ok(())
    }

    fn named_subtree(&self, text: &str) -> Result<Object, Cause> {
        let oid = match self.known.named(text)? {
            Named::Object(object) => &object.oid,
            Named::Subtree(root) => root,
        };
        let name = text.split_once("::").map_or(text, |(_module, name)| name);
        let name = plain_name(name).ok_or_else(|| Cause::BadName(name.to_owned()))?;
        Ok(Object::new(name, oid.clone(), Access::Subtree))
    }

    /// Adds the objects of a built-in profile, except those that this profile already fetches.
    fn include(&mut self, name: Spanned<String>) -> Result<(), ErrorAt> {
        let at = name.span().start;
        let included = built_in(name.get_ref(), self.known).map_err(|cause| (at, cause))?;
        for mut section in included.sections {
            section.objects.retain(|new| !self.objects().any(|(_, old)| old.covers(new)));
            if !section.objects.is_empty() {
                section.objects.iter().try_for_each(|_| self.count_object(at))?;
                self.sections.push((at, section));
            }
        }
        Ok(())
    }

    /// Records the offset of one more object, and enforces the limit on their number.
    fn count_object(&mut self, at: usize) -> Result<(), ErrorAt> {
        if self.object_offsets.len() == MAX_OBJECTS {
            return Err((at, Cause::TooManyObjects));
        }
        self.object_offsets.push(at);
        Ok(())
    }

    fn objects(&self) -> impl Iterator<Item = (usize, &Object)> {
        let objects = self.sections.iter().flat_map(|(_, section)| &section.objects);
        self.object_offsets.iter().copied().zip(objects)
    }

    fn check_names(&self) -> Result<(), ErrorAt> {
        let mut sections = HashMap::new();
        for (at, section) in &self.sections {
            if let Some(other) = sections.insert(&section.name, *at) {
                return Err((other.max(*at), Cause::Duplicate(section.name.clone())));
            }
        }
        let mut objects = HashMap::new();
        for (at, object) in self.objects() {
            // Several instances of one column share its name.
            if let Some((other_at, other)) = objects.insert(&object.name, (at, object))
                && (other.oid != object.oid || other.target() == object.target())
            {
                return Err((other_at.max(at), Cause::Duplicate(object.name.clone())));
            }
        }
        Ok(())
    }

    fn check_overlaps(&self) -> Result<(), ErrorAt> {
        let mut objects: Vec<_> = self.objects().collect();
        objects.sort_by_cached_key(|(_, object)| object.position());
        for (&(outer_at, outer), &(at, inner)) in objects.iter().zip(objects.iter().skip(1)) {
            if outer.covers(inner) {
                let cause = Cause::Overlap(outer.name.clone(), inner.name.clone());
                return Err((outer_at.max(at), cause));
            }
        }
        Ok(())
    }
}

/// Defines a scalar, whose OID may be given with or without its `.0` instance. An object's own OID
/// never ends in zero (RFC 2578 section 7.10), so a final `.0` must be the instance.
fn scalar(name: String, oid: OidBuf) -> Result<Object, Cause> {
    let arcs: Vec<u32> = oid.as_oid().arcs().collect();
    let definition = arcs.strip_suffix(&[0]).and_then(|it| OidBuf::from_arcs(it.to_vec()).ok());
    let oid = definition.unwrap_or(oid);
    let access = Access::Get(with_instance(&oid, "0")?);
    Ok(Object::new(name, oid, access))
}

/// Appends the dotted arcs of `instance`, which may be empty, to `oid`.
pub(super) fn with_instance(oid: &OidBuf, instance: &str) -> Result<OidBuf, Cause> {
    match instance.strip_prefix('.').unwrap_or(instance) {
        "" => Ok(oid.clone()),
        arcs => format!("{oid}.{arcs}").parse().map_err(|_| Cause::Instance(instance.to_owned())),
    }
}

fn index_parts(file: Vec<Spanned<OrName<IndexPart>>>) -> Result<Vec<IndexPart>, ErrorAt> {
    let (mut names, count) = (HashSet::new(), file.len());
    let checked = file.into_iter().zip(1..).map(|(part, position)| {
        let (at, OrName(part)) = (part.span().start, part.into_inner());
        if position > MAX_INDEX_PARTS {
            return Err((at, Cause::LongIndex));
        }
        check_name(&part.name).map_err(|cause| (at, cause))?;
        if !names.insert(part.name.clone()) {
            return Err((at, Cause::Duplicate(part.name)));
        }
        if part.kind.is_implied() && position < count {
            return Err((at, Cause::ImpliedNotLast(part.name)));
        }
        Ok(part)
    });
    checked.collect()
}

fn profile_name(name: Spanned<String>) -> Result<String, ErrorAt> {
    let (at, name) = (name.span().start, name.into_inner());
    let is_valid = name.len() <= MAX_PROFILE_NAME && !name.contains('\0');
    if is_valid { Ok(name) } else { Err((at, Cause::ProfileName)) }
}
