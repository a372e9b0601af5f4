//! The errors from loading a profile.

use cablewatch::oid::OidError;

use super::{
    built_in_profiles,
    exporter::ModuleError,
    model::{MAX_INDEX_PARTS, MAX_LOOKUPS, MAX_OBJECTS, MAX_PROFILE_NAME},
};
use crate::support::text_file::TextFileError;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(transparent)]
    Read(#[from] TextFileError),
    #[error("{file}, line {line}: {cause}")]
    File { file: String, line: usize, cause: Cause },
    #[error(transparent)]
    Argument(Cause),
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Syntax(String),
    #[error(
        "there is no built-in profile {0:?}; choose {names}, exporter:MODULE, or a file ending in .toml",
        names = built_in_profiles::names().collect::<Vec<_>>().join(", ")
    )]
    UnknownProfile(String),
    #[error("{name:?} is not a built-in name, and no --mibs folder is given; {}", advice(suggestion.as_deref()))]
    UnknownName { name: String, suggestion: Option<String> },
    #[error("{name:?} is not a built-in name, nor in the MIBs; {}", advice(suggestion.as_deref()))]
    NotInMibs { name: String, suggestion: Option<String> },
    #[error("{} has several meanings; choose one of {}", name.escape_debug(), choices.join(", ").escape_debug())]
    Ambiguous { name: String, choices: Vec<String> },
    #[error("{} is a table or a branch; list its objects, or make it a [[subtree]]", .0.escape_debug())]
    NotAnObject(String),
    #[error("{0:?} has no object that can be read")]
    NothingReadable(String),
    #[error(
        "the MIBs define {count} objects in the subtrees of the profile {profile:?}, and at most \
         {MAX_OBJECTS} can be stored; walk smaller subtrees"
    )]
    TooManyDefinitions { profile: String, count: usize },
    #[error("{text:?} is not an OID: {cause}")]
    Oid { text: String, cause: OidError },
    #[error("{0:?} is not an instance; write numbers and dots, such as 0 or 3.1")]
    Instance(String),
    #[error("{0:?} cannot be a name: use up to 128 of A-Z, a-z, 0-9 and _, starting with a letter")]
    BadName(String),
    #[error("the name {0} is used twice")]
    Duplicate(String),
    #[error("{0} and {1} would fetch the same values")]
    Overlap(String, String),
    #[error("{} has many values; walk it, or give an instance to get one of them", .0.escape_debug())]
    NeedsInstance(String),
    #[error("{0} is a single value; list it under [[scalars]]")]
    NotAColumn(String),
    #[error("{0} is indexed unlike the columns before it; give it a [[table]] of its own")]
    OtherIndex(String),
    #[error("the index part {0} takes the rest of the OID, so it must come last")]
    ImpliedNotLast(String),
    #[error("the enum key {0:?} is not a whole number; write it as in {{ 1 = \"up\" }}")]
    EnumKey(String),
    #[error("the section {0} has no objects")]
    EmptySection(String),
    #[error("there are more than {MAX_OBJECTS} objects; walk a subtree that holds them instead")]
    TooManyObjects,
    #[error("an index has at most {MAX_INDEX_PARTS} parts")]
    LongIndex,
    #[error("a profile's name has at most {MAX_PROFILE_NAME} bytes, and no NUL")]
    ProfileName,
    #[error("a lookup needs a table whose index is known; give the table an `index`")]
    LookupWithoutIndex,
    #[error("a table has at most {MAX_LOOKUPS} lookups, each by at most {MAX_INDEX_PARTS} labels")]
    TooManyLookups,
    #[error("{0:?} is neither a part of the table's index nor the label of an earlier lookup")]
    UnknownLabel(String),
    #[error("the lookup needs {0:?}, so list it in the `objects` of a [[table]]")]
    NotPolled(String),
    #[error(transparent)]
    Module(ModuleError),
    #[error("a profile file has no `module`; name the profile exporter:MODULE instead")]
    ModuleInFile,
    #[error("there is nothing to poll")]
    Empty,
}

pub(super) fn advice(suggestion: Option<&str>) -> String {
    suggestion.map_or("give its numeric OID".to_owned(), |name| format!("did you mean {name}?"))
}
