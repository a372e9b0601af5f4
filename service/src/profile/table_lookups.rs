//! Checks the `lookups` and `drop` of a table in a profile file.

use toml::Spanned;

use super::{
    Access, Cause, Lookup, Section,
    file::{LookupFile, OrName},
    lookup::Source,
    model::{MAX_INDEX_PARTS, MAX_LOOKUPS},
    name::check_name,
};

/// A table's lookups as written. They are resolved last, since they may name any section's column.
pub(super) struct TableLookups {
    pub lookups: Vec<Spanned<OrName<LookupFile>>>,
    pub drop: Vec<Spanned<String>>,
}

impl TableLookups {
    /// An error comes with its byte offset in the profile's text.
    pub(super) fn resolve<'a>(
        self,
        table: &Section,
        sections: impl Iterator<Item = &'a Section> + Clone,
    ) -> Result<Vec<Lookup>, (usize, Cause)> {
        let index = Vec::from_iter(table.index.iter().map(|part| part.name.clone()));
        let (mut labels, mut lookups) = (index.clone(), Vec::new());
        for lookup in self.lookups {
            let (at, OrName(file)) = (lookup.span().start, lookup.into_inner());
            let label = file.label.unwrap_or_else(|| file.object.clone());
            let by = file.by.unwrap_or_else(|| index.clone());
            let mut columns = sections.clone().flat_map(|section| &section.objects);
            let column = columns.find(|it| it.name == file.object && it.access == Access::Column);
            let checked = || {
                check_name(&label)?;
                if index.is_empty() || by.is_empty() {
                    return Err(Cause::LookupWithoutIndex);
                } else if lookups.len() == MAX_LOOKUPS || by.len() > MAX_INDEX_PARTS {
                    return Err(Cause::TooManyLookups);
                } else if let Some(unknown) = by.iter().find(|it| !labels.contains(it)) {
                    return Err(Cause::UnknownLabel(unknown.clone()));
                }
                column.ok_or(Cause::NotPolled(file.object))
            };
            let source = Source::Object(Box::new(checked().map_err(|cause| (at, cause))?.clone()));
            labels.push(label.clone());
            lookups.push(Lookup::Find { label, by, source });
        }
        for label in self.drop {
            let (at, label) = (label.span().start, label.into_inner());
            if !labels.contains(&label) {
                return Err((at, Cause::UnknownLabel(label)));
            }
            labels.retain(|it| *it != label);
            lookups.push(Lookup::Drop(label));
        }
        Ok(lookups)
    }
}
