//! Says which MIB modules are missing or broken.
//!
//! Nearly every vendor's module breaks some rule of the SMI, so only the faults that lose a
//! definition are reported.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Display},
    path::Path,
};

use mib_rs::{DiagCode, Diagnostic, Mib};

const SYNTAX_FAULTS: [DiagCode; 2] = [DiagCode::ParseError, DiagCode::UnterminatedString];
const REFERENCE_FAULTS: [DiagCode; 6] = [
    DiagCode::OidOrphan,
    DiagCode::OidRecursive,
    DiagCode::TypeUnknown,
    DiagCode::TypeCycle,
    DiagCode::IndexUnresolved,
    DiagCode::ImportNotFound,
];
/// A message can quote a whole token, which can be as long as its file.
const MAX_MESSAGE: usize = 500;

/// One line about a file or a module that could not be used in full.
#[derive(Debug)]
pub struct MibProblem(String);

impl MibProblem {
    pub(super) fn skipped(file: &Path, cause: impl Display) -> Self {
        Self(format!("{} is not read as a MIB: {cause}", file.display()))
    }
}

impl Display for MibProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().take(MAX_MESSAGE).try_for_each(|it| match it.is_control() {
            true => it.escape_debug().fmt(f),
            false => it.fmt(f),
        })
    }
}

/// One problem for each missing module, and then one for each broken module.
pub(super) fn of_modules(mib: &Mib) -> Vec<MibProblem> {
    let mut importers = BTreeMap::<&str, BTreeSet<&str>>::new();
    for module in mib.user_modules() {
        for import in module.imports().iter().filter(|it| mib.module(&it.module).is_none()) {
            // The compiler knows some modules under other names.
            if import.symbols.iter().any(|symbol| module.import_source(&symbol.name).is_none()) {
                importers.entry(&import.module).or_default().insert(module.name());
            }
        }
    }
    let lacking: BTreeSet<_> = importers.values().flatten().copied().collect();

    let mut faults = BTreeMap::<&str, Vec<&Diagnostic>>::new();
    for fault in mib.diagnostics() {
        let Some(module) = fault.module.as_deref() else { continue };
        // A missing import already explains a module's unresolved references.
        if SYNTAX_FAULTS.contains(&fault.code)
            || REFERENCE_FAULTS.contains(&fault.code) && !lacking.contains(module)
        {
            faults.entry(module).or_default().push(fault);
        }
    }

    // A failed import does no harm by itself. Some modules import the keyword BITS, for example.
    faults.retain(|_, faults| faults.iter().any(|fault| fault.code != DiagCode::ImportNotFound));

    let missing = importers.iter().filter_map(|(name, importers)| {
        let (first, others) = (importers.first()?, and_more(importers.len()));
        Some(format!("the MIB module {name} is missing, and is imported by {first}{others}"))
    });
    let broken = faults.iter().filter_map(|(name, faults)| {
        let first = faults.iter().min_by_key(|fault| {
            (!SYNTAX_FAULTS.contains(&fault.code), fault.range.map(|range| range.start()))
        })?;
        let (place, others) = (place(mib, first).unwrap_or_default(), and_more(faults.len()));
        Some(format!("the MIB module {name} is broken: {place}{}{others}", first.message))
    });
    missing.chain(broken).map(MibProblem).collect()
}

fn and_more(count: usize) -> String {
    if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() }
}

fn place(mib: &Mib, fault: &Diagnostic) -> Option<String> {
    let range = fault.range?;
    let file = mib.source(range.source())?;
    let (line, _) = file.line_column(range.start()).ok()?;
    Some(format!("{}, line {line}: ", file.label()))
}
