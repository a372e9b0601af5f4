//! Looks over a file's tokens before it is compiled, to find its modules and to refuse what would
//! exhaust the compiler's stack or memory.

use std::collections::HashMap;

use mib_rs::{DiagnosticConfig, SourceCandidate, SourceSet, SyntaxKind as Kind, token};

/// The parser recurses at each brace and at each tag in brackets. Real modules nest three deep.
const MAX_NESTING: usize = 64;
/// RFC 2578's limit. The compiler keeps each OID whole, so a long chain takes quadratic memory.
const MAX_ARCS: usize = 128;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("it does not start with a module's header, NAME DEFINITIONS ::= BEGIN")]
    NoModule,
    #[error("it nests braces or tags more than {MAX_NESTING} deep")]
    Nesting,
    #[error("an OID in it has more than {MAX_ARCS} arcs")]
    LongOid,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
}

/// A file's tokens without its comments, if they pass the checks.
pub(super) fn tokens(file: &SourceCandidate) -> Result<Vec<Token<'_>>, Fault> {
    let mut sources = SourceSet::new();
    let id = sources.insert(file.origin().clone(), file.label(), file.shared_bytes().clone());
    let document = id.ok().and_then(|id| sources.get(id)).ok_or(Fault::NoModule)?;
    let (tokens, _) = token::tokenize_with_config(document, &DiagnosticConfig::silent());
    let tokens = tokens.iter().filter(|token| !token.kind.is_trivia());
    let tokens = Vec::from_iter(
        tokens.map(|it| Token { kind: it.kind, text: &file.bytes()[it.span.byte_range()] }),
    );
    header(&tokens).ok_or(Fault::NoModule)?;
    check_nesting(&tokens)?;
    check_oids(&tokens)?;
    Ok(tokens)
}

/// The names of the modules in a file.
pub(super) fn modules(tokens: &[Token<'_>]) -> Vec<String> {
    tokens.split(|token| token.kind == Kind::KwEnd).filter_map(header).collect()
}

/// The module's name, if the tokens start with a header. Old modules have an OID after the name.
fn header(tokens: &[Token<'_>]) -> Option<String> {
    let (name, mut rest) = tokens.split_first()?;
    if rest.first()?.kind == Kind::LBrace {
        rest = &rest[rest.iter().position(|token| token.kind == Kind::RBrace)? + 1..];
    }
    let kinds = rest.first_chunk()?.map(|token| token.kind);
    let is_header = kinds == [Kind::KwDefinitions, Kind::ColonColonEqual, Kind::KwBegin];
    is_header.then(|| String::from_utf8_lossy(name.text).into_owned())
}

fn check_nesting(tokens: &[Token<'_>]) -> Result<(), Fault> {
    let mut depth = 0_usize;
    for token in tokens {
        match token.kind {
            // Nothing marks the end of a tagged type, and only the SMI's own modules have any.
            Kind::LBrace | Kind::LBracket => depth += 1,
            Kind::RBrace => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(Fault::Nesting);
        }
    }
    Ok(())
}

/// Follows each `name ... ::= { parent 1 2 }` up through the parents that this file defines.
fn check_oids(tokens: &[Token<'_>]) -> Result<(), Fault> {
    let (mut parents, mut name) = (HashMap::new(), &b""[..]);
    for (at, pair) in tokens.windows(2).enumerate() {
        match (pair[0].kind, pair[1].kind) {
            (Kind::LowercaseIdent | Kind::UppercaseIdent, next)
                if next == Kind::KwObject || next.is_macro_keyword() =>
            {
                name = pair[0].text;
            }
            (Kind::ColonColonEqual, Kind::LBrace) => {
                let mut value = tokens[at + 2..].iter().take_while(|it| it.kind != Kind::RBrace);
                let Some(parent) = value.next() else { continue };
                let arcs = value.filter(|token| token.kind == Kind::Number).count();
                parents.insert(name, (parent.text, arcs));
            }
            _ => {}
        }
    }
    for start in parents.keys() {
        // A chain that goes round in a circle is left to the compiler, which names it.
        let (mut chain, mut length) = (vec![*start], 0);
        while let Some(&(parent, arcs)) = chain.last().and_then(|name| parents.get(name)) {
            length += arcs.max(1);
            if length > MAX_ARCS {
                return Err(Fault::LongOid);
            } else if chain.contains(&parent) {
                break;
            }
            chain.push(parent);
        }
    }
    Ok(())
}
