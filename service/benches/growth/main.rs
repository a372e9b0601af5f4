//! Whether CPU time and memory grow linearly: each kind of input, beside one ten times as large.
//!
//!     cargo bench --bench growth -- [--runs 3] [--shrink N]

mod inputs;
#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod support;
mod workspace;

use anyhow::{Context, Result};
use clap::{Parser, value_parser};
use indicatif::HumanCount;
use support::{
    mebibytes, process,
    table::{Table, Targets},
};
use workspace::Workspace;

/// Linear growth gives about 10, and quadratic growth 100. Sorting and cache misses need the rest.
const MOST_GROWTH: f64 = 20.0;

#[derive(Debug, Parser)]
struct Options {
    /// How often each command runs; the cheapest counts
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// Divide every size by this
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    shrink: u32,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    process::launch_if_asked()?;
    let options = Options::parse();
    let mut table =
        Table::new(["Input", "Smaller size", "Command", "CPU", "Memory", "The larger takes"]);
    let (mut worst_cpu, mut worst_memory) = (0.0_f64, 0.0_f64);
    for input in inputs::ALL {
        let size = input.size.div_ceil(options.shrink);
        let cost = |size| {
            (input.cost)(&Workspace::new(options.runs)?, size)
                .with_context(|| format!("{}: {size}", input.label))
        };
        let (small, large) = (cost(size)?, cost(size * 10)?);
        let cpu = large.cpu.div_duration_f64(small.cpu);
        let memory = mebibytes(large.peak_resident) / mebibytes(small.peak_resident);
        (worst_cpu, worst_memory) = (worst_cpu.max(cpu), worst_memory.max(memory));
        table.add([
            input.label.into(),
            HumanCount(size.into()).to_string(),
            format!("`{}`", input.command),
            format!("× {cpu:.1}"),
            format!("× {memory:.1}"),
            format!("{} ms, {:.0} MiB", large.cpu.as_millis(), mebibytes(large.peak_resident)),
        ]);
    }
    let mut targets = Targets::new();
    targets.at_most("CPU for ten times any input", MOST_GROWTH, Some(worst_cpu), "x");
    targets.at_most("Memory for ten times any input", MOST_GROWTH, Some(worst_memory), "x");
    println!("{table}\n{targets}");
    Ok(())
}
