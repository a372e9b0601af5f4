//! Caches queries that have passed validation, in parsed form. Parsing and validating a query take
//! longer than reading one device.
//!
//! Some clients write the device's id into the query's text instead of using a variable, so no two
//! of their queries are equal. To serve them too, the cache key is the text with the id replaced by
//! `~` characters, and a hit copies the cached document and puts the request's id into it.
//!
//! The id is located by a text search, because parsing is the cost that the cache exists to avoid.
//! The search can be wrong, for example when `id:` appears in a comment. So an entry is inserted
//! only after the parser has confirmed that the replaced text is the query's one root argument.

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

/// A query's text with its inline id, if any, replaced by blanks, and the id that was replaced.
pub(super) struct CacheKey<'a> {
    text: Cow<'a, str>,
    id: Option<&'a str>,
}

impl<'a> CacheKey<'a> {
    /// Returns `None` for a query that must not be cached: one that is too long, already contains
    /// the blank character, or has a directive. Only validation checks a directive's variables, and
    /// a cache hit skips validation.
    pub(super) fn of(query: &'a str) -> Option<Self> {
        (query.len() <= MAX_QUERY_LEN && !query.contains('@') && !query.contains(BLANK))
            .then_some(())?;
        Some(match inline_id(query) {
            Some(id) => {
                // One blank per byte keeps the column numbers in error messages correct.
                let text = [&query[..id.start], &BLANK.repeat(id.len()), &query[id.end..]].concat();
                Self { text: text.into(), id: Some(&query[id]) }
            }
            None => Self { text: query.into(), id: None },
        })
    }

    /// Returns the document to cache under this key, given the document of the original text.
    /// Returns `None` if the text search did not find the real id argument.
    fn blank(&self, mut document: ExecutableDocument) -> Option<ExecutableDocument> {
        let Some(id) = self.id else { return Some(document) };
        id_argument(&mut document)?;
        // The text has no other blanks. If the parser finds them in the id argument, the search
        // replaced the right text.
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

    /// Caches the parsed form of a query that has run without errors. A full cache is emptied
    /// first.
    pub(super) fn insert(&self, key: CacheKey<'_>, document: ExecutableDocument) {
        let Some(document) = key.blank(document) else { return };
        let mut cached = lock(&self.0);
        if cached.len() >= CAPACITY {
            cached.clear();
        }
        cached.insert(key.text.into_owned(), Arc::new(document));
    }
}

/// Finds the string in the first `id: "..."` by a text search. The result is only a guess until
/// [`CacheKey::blank`] has confirmed it.
fn inline_id(query: &str) -> Option<Range<usize>> {
    let rest = query.split_once("id:")?.1.trim_start().strip_prefix('"')?;
    let (start, id) = (query.len() - rest.len(), rest.split_once('"')?.0);
    let is_plain = !id.is_empty() && id.bytes().all(|byte| matches!(byte, b' '..=b'}'));
    (is_plain && !query.contains('\\')).then_some(start..start + id.len())
}

/// The id argument, if the document has one operation with one root field whose only argument is a
/// string.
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

    /// Whether `second` hits the cache after `first` was inserted. A hit must equal what parsing
    /// `second` gives.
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
