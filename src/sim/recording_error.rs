//! The errors and warnings of both recording formats.

use crate::oid::OidError;

/// What is wrong with a line of a recording.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SnmprecError {
    pub(super) line: usize,
    pub(super) cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("expected OID|tag|value")]
    Shape,
    #[error("the file is UTF-16; save it as UTF-8")]
    Utf16,
    #[error("bad OID: {0}")]
    Oid(#[from] OidError),
    #[error("the tag is none of 2, 4, 5, 6, 64 to 68 and 70, with an optional x for hex")]
    Tag,
    #[error("the value is not {0}")]
    Value(&'static str),
    #[error("the file holds no values")]
    Empty,
    #[error("left out: a computed value without value= or initial=")]
    Computed,
    #[error("left out: it records that there is no value")]
    Exception,
    #[error("left out: an earlier line has the same OID")]
    Repeated,
    #[error("a name is not numeric; run snmpwalk with -On")]
    SymbolicName,
    #[error("the value has no known type; run snmpwalk with -On and no other -O option")]
    WalkType,
    #[error("left out: an Opaque that holds an integer")]
    OtherOpaque,
    #[error("left out: it is not a value")]
    NotAValue,
}
