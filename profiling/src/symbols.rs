//! Names the functions in stacks, from the symbol tables of the program and its libraries.
//!
//! Debug information is not used. It takes seconds to parse, and its inlined frames would mislead,
//! because pprof-rs merges all samples of a function under the first address that it saw there.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::rc::Rc;

use findshlibs::{SharedLibrary, TargetSharedLibrary};
use object::{BinaryFormat, Object, ObjectSymbol, ReadCache, SymbolKind};

pub(super) struct Symbols(HashMap<usize, Rc<str>>);

impl Symbols {
    /// Looks up every address that [`functions`](Self::functions) will be asked about.
    pub(super) fn resolve(addresses: impl Iterator<Item = usize>) -> Self {
        let addresses: BTreeSet<_> = addresses.collect();
        // The callback runs under the dynamic loader's lock, so it only lists the files. They are
        // read afterwards.
        let mut libraries = Vec::new();
        // The first library is the program itself. On Linux, `/proc/self/exe` still opens it after
        // an upgrade has replaced the file.
        let mut program = cfg!(target_os = "linux").then(|| "/proc/self/exe".into());
        TargetSharedLibrary::each(|library| {
            let path = program.take().unwrap_or_else(|| library.name().to_owned());
            let start = library.actual_load_addr().0;
            let inside: Vec<_> = addresses.range(start..start + library.len()).copied().collect();
            if !inside.is_empty() {
                libraries.push((path, library.virtual_memory_bias().0, inside));
            }
        });
        let names = libraries
            .into_iter()
            .filter_map(|(path, bias, inside)| look_up(File::open(path).ok()?, bias, &inside));
        Self(names.flatten().collect())
    }

    /// The functions that hold these addresses. One without a name, such as an inner function of a
    /// stripped libc, is left out and so counts as part of its caller.
    pub(super) fn functions(&self, addresses: impl Iterator<Item = usize>) -> Vec<Rc<str>> {
        let mut functions: Vec<_> =
            addresses.filter_map(|address| self.0.get(&address).cloned()).collect();
        if functions.is_empty() {
            functions.push("[unknown]".into());
        }
        functions
    }
}

/// Names those of `addresses` that lie in a function of `file`, which was loaded at `bias`.
fn look_up(file: File, bias: usize, addresses: &[usize]) -> Option<Vec<(usize, Rc<str>)>> {
    let data = ReadCache::new(file);
    let file = object::File::parse(&data).ok()?;
    let mut functions: Vec<_> = (file.symbols().chain(file.dynamic_symbols()))
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
        .map(|symbol| (symbol.address(), symbol))
        .collect();
    functions.sort_by_key(|&(start, _)| start);

    let name = |&address: &usize| {
        let stated = address.wrapping_sub(bias) as u64;
        let (start, symbol) =
            functions[..functions.partition_point(|&(start, _)| start <= stated)].last()?;
        // Mach-O symbols have no size, so there a function is taken to extend to the next symbol.
        if stated - start >= symbol.size() && file.format() != BinaryFormat::MachO {
            return None;
        }
        Some((address, format!("{:#}", rustc_demangle::demangle(symbol.name().ok()?)).into()))
    };
    Some(addresses.iter().filter_map(name).collect())
}

/// Subtracts one from each return address of a stack (innermost frame first), so that it points
/// into the call instruction. Otherwise a call at the very end of a function would be attributed to
/// the next function.
pub(super) fn instructions(stack: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    stack.enumerate().map(|(depth, address)| address.saturating_sub(usize::from(depth > 0)))
}
