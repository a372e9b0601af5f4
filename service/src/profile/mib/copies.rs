//! Estimates the memory that a file's objects take by inheriting from their types.
//!
//! Each object gets its own copy of its type's labels, ranges and display hint. A small file can
//! therefore take gigabytes, if many objects share a large enumeration.

use std::{collections::HashMap, iter};

use mib_rs::SyntaxKind as Kind;

use super::outline::Token;

/// The bytes that a copy of a token takes, besides its text. Measured with an enumeration.
const TOKEN_COST: usize = 30;
/// Real types are derived from one another a few times at most.
const MAX_DERIVATIONS: usize = 16;

type Name = Box<[u8]>;

/// The types of all the files, since a module may import its types.
#[derive(Default)]
pub(super) struct Types {
    by_name: HashMap<Name, Type>,
    largest: usize,
}

#[derive(Default)]
struct Type {
    size: usize,
    parent: Option<Name>,
}

/// How often a file uses each type.
pub(super) struct Uses(HashMap<Name, usize>);

impl Types {
    /// Adds a file's types. Of several with one name, the largest counts.
    pub(super) fn add(&mut self, tokens: &[Token<'_>]) -> Uses {
        let (mut own, mut uses) = (HashMap::<&[u8], Type>::new(), HashMap::new());
        let mut current = None::<&mut Type>;
        for (before, token) in iter::zip(tokens, tokens.iter().skip(1)) {
            match (before.kind, token.kind) {
                (Kind::UppercaseIdent, Kind::ColonColonEqual) => {
                    current = Some(own.entry(before.text).or_default());
                }
                (Kind::ColonColonEqual | Kind::KwSyntax, Kind::UppercaseIdent) => {
                    *uses.entry(token.text.into()).or_default() += 1;
                    if let Some(current) = &mut current {
                        current.parent = Some(token.text.into());
                    }
                }
                (Kind::KwDescription | Kind::KwReference, _) | (_, Kind::KwTextualConvention) => {}
                (Kind::LowercaseIdent, Kind::KwObject) | (_, Kind::KwSequence) => current = None,
                (_, kind) if kind.is_macro_keyword() => current = None,
                _ => {
                    if let Some(current) = &mut current {
                        current.size += TOKEN_COST + token.text.len();
                    }
                }
            }
        }
        for (name, new) in own {
            let known = self.by_name.entry(name.into()).or_default();
            self.largest = self.largest.max(new.size);
            if new.size >= known.size {
                *known = new;
            }
        }
        Uses(uses)
    }

    /// The bytes that a file's copies take.
    pub(super) fn cost(&self, Uses(uses): &Uses) -> usize {
        let costs = uses.iter().map(|(name, count)| self.size(name).saturating_mul(*count));
        costs.fold(0, usize::saturating_add)
    }

    /// The size of a type and of those that it is derived from. If they are too many to follow, the
    /// largest type may be among them.
    fn size(&self, name: &[u8]) -> usize {
        let first = self.by_name.get(name);
        let mut lineage = iter::successors(first, |it| self.by_name.get(it.parent.as_ref()?));
        let size = lineage.by_ref().take(MAX_DERIVATIONS).map(|it| it.size).sum();
        if lineage.next().is_none() { size } else { size.max(self.largest) }
    }
}
