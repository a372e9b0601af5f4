//! Why a module cannot be used.

use cablewatch::oid::OidError;

use crate::profile::model::{MAX_EXTRACTS, MAX_INDEX_PARTS, MAX_LOOKUPS};

#[derive(Debug, thiserror::Error)]
pub enum ModuleError {
    #[error("metric {0:?}: {1}")]
    Metric(String, Box<Self>),
    #[error("cablewatch does not support the key {0:?}")]
    Key(String),
    #[error("{text:?} is not a numeric OID: {cause}")]
    Oid { text: String, cause: OidError },
    #[error("cablewatch does not support the type {0:?}")]
    Type(String),
    #[error("an index cannot have the type {0:?}")]
    IndexType(String),
    #[error(
        "{0:?} cannot be a name: use up to 128 of A-Z, a-z, 0-9 and _, and do not start with a \
         digit, __ or cablewatch_"
    )]
    Name(String),
    #[error("the regex {text:?} cannot be used: {cause}")]
    Regex { text: String, cause: regex_lite::Error },
    #[error("cablewatch does not support {0:?} in a datetime_pattern")]
    Directive(String),
    #[error("scale and offset must be finite numbers")]
    NotFinite,
    #[error("a metric has at most {MAX_INDEX_PARTS} indexes and {MAX_LOOKUPS} lookups")]
    TooManyLabels,
    #[error("a module has at most {MAX_EXTRACTS} regex extracts")]
    TooManyExtracts,
}
