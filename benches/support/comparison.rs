//! Counting, checking and timing the variants of one comparison.

use std::time::{Duration, Instant};

use criterion::{BenchmarkGroup, SamplingMode, Throughput, measurement::WallTime};

use super::{
    Answer, Mode, Suite, Target,
    estimate::Estimate,
    memory, profiler,
    report::{Race, Row, Table},
};

/// One job, done in several ways. Ratios are to the variant named `naive`, or else to the first.
#[must_use = "call `finish`"]
pub struct Comparison<'a> {
    group: BenchmarkGroup<'a, WallTime>,
    id: String,
    mode: Mode,
    operations: usize,
    first_answer: Option<(&'static str, Answer)>,
    table: Table,
    tables: &'a mut Vec<Table>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(suite: &'a mut Suite, id: &str, table: Table, operations: usize) -> Self {
        let mut group = suite.criterion.benchmark_group(id);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(operations as u64));
        let (mode, tables) = (suite.mode, &mut suite.tables);
        Self { group, id: id.into(), mode, operations, first_answer: None, table, tables }
    }

    /// Gives each variant `time`, where the default is too short for ten passes.
    pub fn measure_for(&mut self, time: Duration) {
        self.group.measurement_time(time);
    }

    /// Adds columns for the peak of buffers and for resident memory.
    pub fn show_buffers(&mut self) {
        self.table.shows_buffers = true;
    }

    /// Puts the times of these variants into the run's chart.
    pub fn chart(&mut self, variants: &'static [&'static str]) {
        self.table.charted = variants;
    }

    /// Puts the resident memory of these variants into the run's chart.
    pub fn chart_resident(&mut self, title: &'static str, variants: &'static [&'static str]) {
        (self.table.resident_title, self.table.charted) = (Some(title.into()), variants);
    }

    /// Adds a variant. One call of `pass` does all the comparison's operations, and puts each
    /// result.
    pub fn variant(&mut self, name: &'static str, pass: impl FnMut(&mut Answer)) {
        self.variant_with(name, || pass);
    }

    /// Adds a variant that has state. `setup` counts towards its memory, but not its time.
    pub fn variant_with<P>(&mut self, name: &'static str, setup: impl FnOnce() -> P)
    where
        P: FnMut(&mut Answer),
    {
        self.self_timed_variant(name, || {
            let mut pass = setup();
            move |answer: &mut Answer| {
                let start = Instant::now();
                pass(answer);
                start.elapsed()
            }
        });
    }

    /// Adds a variant whose pass returns the part of its time that counts.
    pub fn self_timed_variant<P>(&mut self, name: &'static str, setup: impl FnOnce() -> P)
    where
        P: FnMut(&mut Answer) -> Duration,
    {
        let Self { group, id, mode, operations, first_answer, table, .. } = self;
        table.baseline = if name == "naive" { Some(name) } else { table.baseline.or(Some(name)) };
        let (mut setup, mut ready) = (Some(setup), None);
        // Criterion calls this once a sample, and never for a variant that its filter rejects.
        group.bench_function(name, |bencher| {
            let (pass, _) = ready.get_or_insert_with(|| {
                let setup = setup.take().expect("the setup runs once");
                let (mut pass, row) = count(name, *operations, setup);
                check(name, *operations, &mut pass, first_answer);
                profiler::start_if_asked();
                (pass, row)
            });
            bencher.iter_custom(|passes| (0..passes).map(|_| pass(&mut Answer::default())).sum());
        });
        if let (Some((_, row)), Mode::Measure) = (ready, mode) {
            table.rows.push(Row { time: Estimate::load(id, name).per(*operations), ..row });
        }
    }

    /// Times two variants again, alternating between them, and uses that result to judge the first
    /// one's target against the second.
    ///
    /// A machine's speed drifts between measurements by more than a close target allows. Memory
    /// placement also depends on which variant is set up first, so the measurement is run in both
    /// orders.
    pub fn race<A, B>(
        &mut self,
        (variant, setup): (&'static str, impl Fn() -> A),
        (other, other_setup): (&'static str, impl Fn() -> B),
    ) where
        A: FnMut(&mut Answer) -> Duration,
        B: FnMut(&mut Answer) -> Duration,
    {
        if self.table.row(variant).is_none() || self.table.row(other).is_none() {
            return;
        }
        let when_first = median_speedup(setup(), other_setup());
        let when_second = 1.0 / median_speedup(other_setup(), setup());
        self.table.races.push(Race { variant, other, speedup: (when_first * when_second).sqrt() });
    }

    /// Sets a target for `variant`. It is judged if the run measures the variants that it names.
    pub fn target(&mut self, variant: &'static str, target: Target) {
        self.table.targets.push((variant, target));
    }

    pub fn finish(self) {
        self.group.finish();
        if !self.table.rows.is_empty() {
            self.tables.push(self.table);
        }
    }
}

/// Sets a variant up and counts its memory. Allocations are those of its second pass, the steady
/// state.
fn count<P>(name: &'static str, operations: usize, setup: impl FnOnce() -> P) -> (P, Row)
where
    P: FnMut(&mut Answer) -> Duration,
{
    let resident_before = memory::resident();
    let counter = memory::Counter::start();
    let mut pass = setup();
    pass(&mut Answer::default());
    let warm = counter.read();
    pass(&mut Answer::default());
    let heap = counter.read();
    drop(counter);
    let row = Row {
        name,
        time: Estimate::default(),
        allocations: (heap.allocations - warm.allocations) as f64 / operations as f64,
        bytes: (heap.bytes - warm.bytes) as f64 / operations as f64,
        heap,
        resident: memory::resident().zip(resident_before).map(|(now, was)| now.saturating_sub(was)),
    };
    (pass, row)
}

fn check(
    name: &'static str,
    operations: usize,
    pass: &mut impl FnMut(&mut Answer) -> Duration,
    first_answer: &mut Option<(&'static str, Answer)>,
) {
    let mut answer = Answer::checking();
    pass(&mut answer);
    assert_eq!(answer.operations, operations, "`{name}` gave the wrong number of results");
    let (first, expected) = *first_answer.get_or_insert((name, answer));
    assert_eq!(answer, expected, "`{name}` and `{first}` gave different answers");
}

/// How many times as fast as `other` a pass is, when the two run alternately.
fn median_speedup(
    mut pass: impl FnMut(&mut Answer) -> Duration,
    mut other: impl FnMut(&mut Answer) -> Duration,
) -> f64 {
    const TURNS: usize = 11;
    let mut answer = Answer::default();
    let mut turn = || other(&mut answer).div_duration_f64(pass(&mut answer));
    turn(); // to warm both up
    let mut speedups = [(); TURNS].map(|()| turn());
    speedups.sort_by(f64::total_cmp);
    speedups[TURNS / 2]
}
