//! Reading back what criterion has measured.

use std::{env, fs, path::PathBuf};

/// Where criterion keeps its estimates, baselines and HTML report.
pub(super) fn criterion_folder() -> PathBuf {
    let in_target = || PathBuf::from(env!("CARGO_TARGET_TMPDIR")).with_file_name("criterion");
    env::var_os("CRITERION_HOME").map_or_else(in_target, PathBuf::from)
}

/// A median time and its confidence interval, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub(super) low: f64,
    pub(super) median: f64,
    pub(super) high: f64,
}

impl Estimate {
    /// The time of one pass of a variant that criterion has just measured.
    pub(super) fn load(comparison: &str, variant: &str) -> Self {
        let path = criterion_folder()
            .join(comparison.replace('/', "_"))
            .join(variant)
            .join("new/estimates.json");
        let file = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let estimates: serde_json::Value = serde_json::from_slice(&file).expect("it is JSON");
        let number =
            |pointer| estimates.pointer(pointer).and_then(|it| it.as_f64()).expect(pointer);
        Self {
            low: number("/median/confidence_interval/lower_bound"),
            median: number("/median/point_estimate"),
            high: number("/median/confidence_interval/upper_bound"),
        }
    }

    /// The time of each of a pass's `operations`.
    pub(super) fn per(self, operations: usize) -> Self {
        let each = |nanos| nanos / operations as f64;
        Self { low: each(self.low), median: each(self.median), high: each(self.high) }
    }
}
