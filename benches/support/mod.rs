//! The harness that the criterion benchmarks share.
//!
//! A *comparison* is one job done in several ways, its *variants*, from naive to tuned. Criterion
//! times each variant. The harness also counts its memory, checks its answer against the other
//! variants', and ends the run with a table for each comparison, a verdict on each target, and a
//! chart of the main comparisons.
//!
//! ```ignore
//! let mut suite = Suite::from_args();
//! let mut comparison = suite.comparison("pad", "Pad a word", "word", words.len());
//! comparison.variant("naive", |answer| words.iter().for_each(|word| answer.put(prepend(word))));
//! comparison.variant("exact", |answer| words.iter().for_each(|word| answer.put(exact(word))));
//! comparison.target("exact", Target::Faster(5.0, "naive"));
//! comparison.finish();
//! suite.finish();
//! ```

#![allow(dead_code, unused_imports, reason = "each benchmark uses its own part of the harness")]

mod answer;
mod chart;
mod comparison;
mod estimate;
#[expect(unsafe_code, reason = "a global allocator, and system calls about resident memory")]
pub mod memory;
mod profiler;
mod report;
mod threads;

use std::{env, fs, time::Duration};

pub use answer::Answer;
pub use comparison::Comparison;
use criterion::Criterion;
use rand::{SeedableRng, rngs::StdRng};
pub use report::{Target, grouped};
pub use threads::{SpinBarrier, Threads, thread_counts, threads_label};

/// A generator that gives the same inputs in every run.
pub fn seeded() -> StdRng {
    StdRng::seed_from_u64(161)
}

/// All the comparisons of one benchmark binary.
pub struct Suite {
    criterion: Criterion,
    mode: Mode,
    tables: Vec<report::Table>,
    left_out: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Measure,
    /// Criterion saves no estimates, so there are no tables.
    Unsaved,
    /// Each variant runs once, for its answer.
    Test,
}

impl Suite {
    /// Takes criterion's command line.
    pub fn from_args() -> Self {
        // Criterion keeps its mode to itself.
        let given = |flag| env::args().any(|arg| arg.split('=').next() == Some(flag));
        let mode = if given("--test") || given("--list") || !given("--bench") {
            Mode::Test
        } else if given("--profile-time") || given("--discard-baseline") {
            Mode::Unsaved
        } else {
            Mode::Measure
        };
        let criterion = Criterion::default()
            .warm_up_time(Duration::from_millis(100))
            .measurement_time(Duration::from_millis(400))
            .output_directory(&estimate::criterion_folder())
            .sample_size(10)
            .nresamples(2_000)
            .with_profiler(profiler::Pprof)
            .configure_from_args();
        Self { criterion, mode, tables: Vec::new(), left_out: Vec::new() }
    }

    /// The size of an input: `full`, or `small` where the run only tests the answers.
    pub fn size(&self, full: usize, small: usize) -> usize {
        if self.mode == Mode::Test { small } else { full }
    }

    /// Starts a comparison whose variants handle `operations` of `unit` in each pass. Filters match
    /// `id/variant`.
    pub fn comparison(
        &mut self,
        id: &str,
        title: &str,
        unit: &str,
        operations: usize,
    ) -> Comparison<'_> {
        Comparison::new(self, id, report::Table::new(title, unit), operations)
    }

    /// Notes, for the end of the run, something that this machine cannot measure.
    pub fn leave_out(&mut self, what_and_why: String) {
        self.left_out.push(what_and_why);
    }

    /// Prints the tables and the targets.
    pub fn finish(self) {
        self.criterion.final_summary();
        if self.mode == Mode::Measure {
            report::print(&self.tables);
            let folder = estimate::criterion_folder();
            println!("\nCriterion's report: {}", folder.join("report/index.html").display());
            if let Some(chart) = chart::draw(&self.tables) {
                let path = folder.join("ladders.svg");
                fs::write(&path, chart).expect("criterion's folder is writable");
                println!("The chart: {}", path.display());
            }
        }
        for note in &self.left_out {
            eprintln!("Left out: {note}");
        }
    }
}
