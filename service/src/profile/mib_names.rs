//! The names that MIB modules define. Different modules may give one name to different OIDs.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use cablewatch::OidBuf;

use super::{Cause, name::plain_name};

/// How many of an ambiguous name's modules its error lists.
const MAX_CHOICES: usize = 8;

#[derive(Debug, Default)]
pub(super) struct MibNames {
    symbols: BTreeMap<String, Vec<Symbol>>,
    /// One name for each table, row and other branch.
    branches: HashMap<OidBuf, String>,
}

/// One module's definition of a name.
#[derive(Debug)]
pub(super) struct Symbol {
    pub module: Arc<str>,
    pub oid: OidBuf,
    pub kind: SymbolKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SymbolKind {
    /// A table, a row, or any other node that has no value of its own.
    Branch,
    /// A scalar or a column that an agent answers for.
    Readable,
    /// A scalar or a column that exists only in an index, a notification or a SET.
    Unreadable,
}

impl MibNames {
    pub fn add(&mut self, name: String, symbol: Symbol) {
        if symbol.kind == SymbolKind::Branch {
            self.branches.entry(symbol.oid.clone()).or_insert_with(|| name.clone());
        }
        self.symbols.entry(name).or_default().push(symbol);
    }

    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    /// The OID of a name, in this module or else in all that define it.
    pub fn find(&self, module: Option<&str>, name: &str) -> Result<Option<&OidBuf>, Cause> {
        let symbols = plain_name(name).and_then(|name| self.symbols.get(&name));
        let in_module = |symbol: &&Symbol| module.is_none_or(|it| *it == *symbol.module);
        let mut symbols = symbols.into_iter().flatten().filter(in_module);
        let choice = |Symbol { module, oid, .. }: &Symbol| format!("{module}::{name} ({oid})");
        let choices = symbols.clone().take(MAX_CHOICES).map(choice);
        match symbols.next() {
            Some(first) if symbols.any(|other| other.oid != first.oid) => {
                Err(Cause::Ambiguous { name: name.to_owned(), choices: choices.collect() })
            }
            first => Ok(first.map(|symbol| &symbol.oid)),
        }
    }

    /// Whether this object is defined, and no module says that it can be read.
    pub fn is_unreadable(&self, name: &str, oid: &OidBuf) -> bool {
        let symbols = self.symbols.get(name).into_iter().flatten();
        let mut symbols = symbols.filter(|symbol| symbol.oid == *oid).peekable();
        symbols.peek().is_some() && symbols.all(|symbol| symbol.kind != SymbolKind::Readable)
    }

    pub fn branch(&self, oid: &OidBuf) -> Option<&str> {
        self.branches.get(oid).map(String::as_str)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.symbols.keys()
    }

    pub fn symbols(&self) -> impl Iterator<Item = (&str, &Symbol)> {
        self.symbols.iter().flat_map(|(name, all)| all.iter().map(move |it| (name.as_str(), it)))
    }
}
