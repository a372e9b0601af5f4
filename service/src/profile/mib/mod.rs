//! Reads MIB files into a catalogue. mib-rs compiles them, and its types stay in this folder.

mod copies;
mod files;
mod objects;
mod outline;
mod problems;

use std::{path::PathBuf, thread};

use mib_rs::{DiagnosticConfig, Loader, Mib, Severity};

use self::files::Files;
pub use self::{files::MibError, problems::MibProblem};
use super::Catalogue;

/// mib-rs recurses along chains of imports and of types. Only the part in use takes memory.
const COMPILER_STACK: usize = 64 << 20;
/// The most problems that [`Catalogue::from_mibs`] logs. A large collection can have hundreds.
const LOGGED_PROBLEMS: usize = 20;

impl Catalogue {
    /// The built-in objects, and those of the MIB files in these folders and below them. A broken
    /// or missing module is logged, and costs only the definitions that depend on it.
    pub fn from_mibs(folders: &[PathBuf]) -> Result<Self, MibError> {
        let (catalogue, problems) = Self::read_mibs(folders)?;
        problems.iter().take(LOGGED_PROBLEMS).for_each(|problem| tracing::warn!("{problem}"));
        if let more @ 1.. = problems.len().saturating_sub(LOGGED_PROBLEMS) {
            tracing::warn!(
                "the MIBs have {more} more problems; `cablewatch profile` names them all"
            );
        }
        Ok(catalogue)
    }

    /// Like [`Self::from_mibs`], but returns the problems instead of logging them.
    pub fn read_mibs(folders: &[PathBuf]) -> Result<(Self, Vec<MibProblem>), MibError> {
        let (mut catalogue, mut problems) = (Self::built_in().clone(), Vec::new());
        if folders.is_empty() {
            return Ok((catalogue, problems));
        }
        let files = Files::read(folders, &mut problems)?;
        let add_modules = || {
            let mib = compile(files)?;
            problems.splice(..0, problems::of_modules(&mib));
            objects::add_all(&mib, &mut catalogue);
            Ok(())
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().name("mibs".into()).stack_size(COMPILER_STACK);
            let compiling = thread.spawn_scoped(scope, add_modules).map_err(MibError::compiler)?;
            compiling.join().unwrap_or_else(|_| Err(MibError::compiler("the compiler panicked")))
        })?;
        Ok((catalogue, problems))
    }
}

fn compile(files: Files) -> Result<Mib, MibError> {
    let diagnostics = DiagnosticConfig { fail_at: Severity::Fatal, ..DiagnosticConfig::quiet() };
    let loader = Loader::new().source(Box::new(files)).diagnostic_config(diagnostics);
    loader.load().map_err(MibError::compiler)
}
