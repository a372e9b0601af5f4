//! Queries that have passed validation, kept parsed: those two steps cost more than a point read.
//!
//! Clients that write a device's id into the text send a different query each time, so a query is
//! kept with that id blanked out.

use std::{
    borrow::Cow,
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use async_graphql::parser::{
    parse_query,
    types::{DocumentOperations, ExecutableDocument, Selection},
};
use async_graphql_value::Value;

use crate::support::lock::lock;

const CAPACITY: usize = 256;
const MAX_QUERY_LEN: usize = 2048;
const BLANK: &str = "~";

#[derive(Debug, Default)]
pub(super) struct DocumentCache(Mutex<HashMap<String, Arc<ExecutableDocument>>>);

/// A query's text, with the id blanked if it has one inline.
pub(super) struct CacheKey<'a> {
    text: Cow<'a, str>,
    id: Option<&'a str>,
}

impl<'a> CacheKey<'a> {
    /// `None` for what is never kept. A directive's variables are checked only by validation.
    pub(super) fn of(query: &'a str) -> Option<Self> {
        (query.len() <= MAX_QUERY_LEN && !query.contains('@') && !query.contains(BLANK))
            .then_some(())?;
        Some(match inline_id(query) {
            Some(id) => {
                // Blanks of the same length keep the columns in error messages right.
                let text = [&query[..id.start], &BLANK.repeat(id.len()), &query[id.end..]].concat();
                Self { text: text.into(), id: Some(&query[id]) }
            }
            None => Self { text: query.into(), id: None },
        })
    }

    /// The document of the blanked text, unless the id was not where it seemed to be.
    fn blank(&self, mut document: ExecutableDocument) -> Option<ExecutableDocument> {
        let Some(id) = self.id else { return Some(document) };
        id_argument(&mut document)?;
        // The blanks are nowhere else in the text, so finding them proves the guess.
        let mut blanked = parse_query(&self.text).ok()?;
        (*id_argument(&mut blanked)? == BLANK.repeat(id.len())).then_some(blanked)
    }
}

impl DocumentCache {
    pub(super) fn get(&self, key: &CacheKey<'_>) -> Option<ExecutableDocument> {
        let cached = lock(&self.0).get(&*key.text)?.clone();
        let mut document = ExecutableDocument::clone(&cached);
        if let Some(id) = key.id {
            id.clone_into(id_argument(&mut document)?);
        }
        Some(document)
    }

    /// Keeps a query that has been answered without errors, and the document that it parsed to.
    pub(super) fn insert(&self, key: CacheKey<'_>, document: ExecutableDocument) {
        let Some(document) = key.blank(document) else { return };
        let mut cached = lock(&self.0);
        if cached.len() >= CAPACITY {
            cached.clear();
        }
        cached.insert(key.text.into_owned(), Arc::new(document));
    }
}

/// Guesses where the text of `id: "..."` is.
fn inline_id(query: &str) -> Option<Range<usize>> {
    let rest = query.split_once("id:")?.1.trim_start().strip_prefix('"')?;
    let (start, id) = (query.len() - rest.len(), rest.split_once('"')?.0);
    let is_plain = !id.is_empty() && id.bytes().all(|byte| matches!(byte, b' '..=b'}'));
    (is_plain && !query.contains('\\')).then_some(start..start + id.len())
}

/// The id in a document that asks for one device and nothing else.
fn id_argument(document: &mut ExecutableDocument) -> Option<&mut String> {
    let operation = match &mut document.operations {
        DocumentOperations::Single(operation) => operation,
        DocumentOperations::Multiple(named) if named.len() == 1 => named.values_mut().next()?,
        DocumentOperations::Multiple(_) => return None,
    };
    let [selection] = &mut operation.node.selection_set.node.items[..] else { return None };
    let Selection::Field(field) = &mut selection.node else { return None };
    let [(_, argument)] = &mut field.node.arguments[..] else { return None };
    match &mut argument.node {
        Value::String(id) => Some(id),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn insert(documents: &DocumentCache, query: &str) {
        if let Some(key) = CacheKey::of(query) {
            documents.insert(key, parse_query(query).unwrap());
        }
    }

    /// Whether `second` is found once `first` is kept. If so, it must be what parsing it gives.
    fn is_found(first: &str, second: &str) -> bool {
        let documents = DocumentCache::default();
        insert(&documents, first);
        let Some(found) = CacheKey::of(second).and_then(|it| documents.get(&it)) else {
            return false;
        };
        assert_eq!(format!("{found:?}"), format!("{:?}", parse_query(second).unwrap()));
        true
    }

    #[test]
    fn a_cached_query_serves_other_ids() {
        assert!(is_found(r#"{device(id: "cm-1"){id}}"#, r#"{device(id: "cm-2"){id}}"#));
        assert!(is_found(r#"query Q{device(id:"a"){id}}"#, r#"query Q{device(id:"}"){id}}"#));
        assert!(is_found(
            "query($id:ID!){device(id:$id){id}}",
            "query($id:ID!){device(id:$id){id}}"
        ));
    }

    #[test]
    fn a_wrong_guess_is_never_used() {
        let twice =
            |template: &str| is_found(&template.replace('X', "a"), &template.replace('X', "b"));
        assert!(!twice("#id:\"X\"\n{device(id:\"c\"){id}}"));
        assert!(!twice("#id:\"X\"\n{device(id:\"~\"){id}}"));
        assert!(!twice("#id:\"X\"\n{device(id:\"\\u007e\"){id}}"));
        assert!(!twice(r#"{device(id:"X"){id} device(id:"a"){status}}"#));
        assert!(!is_found(r#"{device(id:"a"){id}}"#, r#"{device(id:"~"){id}}"#));
        assert!(!is_found(
            "#id:\"~\"\n{device(id:\"c\"){id}}",
            "#id:\"a\"\n{device(id:\"c\"){id}}"
        ));
    }

    #[test]
    fn the_cache_is_bounded() {
        let documents = DocumentCache::default();
        (0..1000).for_each(|n| insert(&documents, &format!("{{a{n}}}")));
        assert!(documents.0.lock().unwrap().len() <= CAPACITY);
    }
}
