//! The live allocations that jemalloc has sampled.

use super::Error;
use super::stacks::Stacks;

/// Makes jemalloc the program's allocator and has it sample allocations, for `/debug/pprof/heap`.
///
/// Call it once, beside `main`. Without the feature `heap-profile` it expands to nothing, so a
/// program only has to forward that feature.
///
/// ```
/// cablewatch_profiling::heap_allocator!();
/// # fn main() {}
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __heap_allocator {
    () => {
        $crate::__install_jemalloc!();
    };
}

#[cfg(not(feature = "heap-profile"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __install_jemalloc {
    () => {};
}

#[cfg(feature = "heap-profile")]
#[doc(hidden)]
#[macro_export]
macro_rules! __install_jemalloc {
    () => {
        const _: () = {
            #[global_allocator]
            static ALLOCATOR: $crate::Jemalloc = $crate::Jemalloc;

            // SAFETY: jemalloc defines this symbol weakly, for programs to replace, and reads it as
            // a pointer to a C string: a thin reference to bytes that end in NUL is one.
            #[unsafe(export_name = "_rjem_malloc_conf")]
            static SETTINGS: &[u8; 10] = b"prof:true\0";
        };
    };
}

#[cfg(not(feature = "heap-profile"))]
pub(super) fn snapshot() -> Result<Stacks, Error> {
    Err(Error::NotSetUp(
        "this program has no heap profiler: build it with `--features heap-profile`",
    ))
}

#[cfg(feature = "heap-profile")]
pub(super) fn snapshot() -> Result<Stacks, Error> {
    use std::time::{Duration, SystemTime};

    use super::stacks::{Stack, Weight};
    use super::symbols::{Symbols, instructions};

    let control = jemalloc_pprof::PROF_CTL.as_ref().map(|control| control.blocking_lock());
    let mut control = control.filter(|control| control.activated()).ok_or(Error::NotSetUp(
        "jemalloc is not sampling: call `cablewatch_profiling::heap_allocator!()` beside `main`, \
         and leave `prof:false` and `prof_active:false` out of _RJEM_MALLOC_CONF",
    ))?;
    let dump = control.dump_profile().map_err(Error::failed("dump the heap profile to TMPDIR"))?;

    let symbols = Symbols::resolve(
        dump.stacks.iter().flat_map(|(stack, _)| instructions(stack.addrs.iter().rev().copied())),
    );
    let stacks = dump.stacks.iter().map(|(stack, _)| {
        let mut functions = symbols.functions(instructions(stack.addrs.iter().rev().copied()));
        functions.drain(..allocator_depth(&functions));
        Stack { functions, thread: None, weight: stack.weight as i64 }
    });
    Ok(Stacks {
        stacks: stacks.filter(|stack| stack.weight > 0).collect(),
        weight: Weight::LiveBytes { period: 1 << control.lg_sample() },
        start: SystemTime::now(),
        duration: Duration::ZERO,
    })
}

/// How many of the innermost frames belong to jemalloc and the `alloc` crate. The caller removes
/// them: every stack ends in them, so they would otherwise fill the output of `pprof -top`.
#[cfg(feature = "heap-profile")]
fn allocator_depth(functions: &[std::rc::Rc<str>]) -> usize {
    const ALLOCATOR_PREFIXES: [&str; 3] = ["__rust", "alloc::", "tikv_jemallocator::"];
    let is_allocator = |name: &str| {
        let path = name.trim_start_matches('<');
        ALLOCATOR_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
            || path.contains(" as alloc::")
    };
    let jemalloc = functions.iter().rposition(|name| name.starts_with("_rjem_"));
    let callers = jemalloc.map_or(0, |entry| entry + 1)..functions.len();
    callers.into_iter().find(|&depth| !is_allocator(&functions[depth])).unwrap_or(0)
}
