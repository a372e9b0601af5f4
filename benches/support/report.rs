//! The tables that end a run. They are Markdown, aligned for a terminal.

use super::{estimate::Estimate, memory::Heap};

/// What a variant should reach.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// At least so many times as fast as another variant.
    Faster(f64, &'static str),
    /// At most so many percent slower than another variant.
    WithinPercent(f64, &'static str),
    /// At most `bytes` of retained heap for each of `items`.
    RetainsEach {
        bytes: usize,
        items: usize,
    },
    /// At most so many bytes of buffers at the peak.
    Buffers(usize),
    NoAllocation,
}

pub(super) struct Table {
    pub(super) title: String,
    pub(super) unit: String,
    pub(super) baseline: Option<&'static str>,
    pub(super) shows_buffers: bool,
    pub(super) rows: Vec<Row>,
    pub(super) targets: Vec<(&'static str, Target)>,
    pub(super) races: Vec<Race>,
    /// The variants that the chart shows.
    pub(super) charted: &'static [&'static str],
    /// If this is set, the chart shows resident memory under this title, and no times.
    pub(super) resident_title: Option<String>,
}

/// Two variants that were timed alternately.
pub(super) struct Race {
    pub(super) variant: &'static str,
    pub(super) other: &'static str,
    /// How many times as fast as `other` the variant was.
    pub(super) speedup: f64,
}

/// One variant. Time, allocations and bytes are for one operation.
pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) time: Estimate,
    pub(super) allocations: f64,
    pub(super) bytes: f64,
    pub(super) heap: Heap,
    pub(super) resident: Option<usize>,
}

pub(super) fn print(tables: &[Table]) {
    tables.iter().for_each(Table::print);
    let mut lines =
        vec![["comparison", "target", "measured", "verdict"].map(String::from).to_vec()];
    for table in tables {
        lines.extend(
            table.targets.iter().filter_map(|&(variant, target)| table.judge(variant, target)),
        );
    }
    if lines.len() > 1 {
        print_grid("Targets", &lines, 2);
    }
}

impl Table {
    pub(super) fn new(title: &str, unit: &str) -> Self {
        let (title, unit) = (title.into(), unit.into());
        Self {
            title,
            unit,
            baseline: None,
            shows_buffers: false,
            rows: vec![],
            targets: vec![],
            races: vec![],
            charted: &[],
            resident_title: None,
        }
    }

    pub(super) fn row(&self, name: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.name == name)
    }

    fn print(&self) {
        let Self { unit, .. } = self;
        let baseline = self.baseline.unwrap_or_default();
        let mut lines = vec![vec![
            "variant".into(),
            format!("time/{unit}"),
            "95% interval".into(),
            format!("vs {baseline}"),
            format!("bytes/{unit}"),
            format!("allocs/{unit}"),
            "peak heap".into(),
            "retained".into(),
            "buffers".into(),
            "resident".into(),
        ]];
        lines.extend(self.rows.iter().map(|row| {
            vec![
                row.name.into(),
                time(row.time.median),
                interval(row.time),
                self.row(baseline)
                    .map_or("-".into(), |base| times(base.time.median / row.time.median)),
                mean(row.bytes),
                mean(row.allocations),
                size(row.heap.peak),
                size(row.heap.retained),
                size(row.heap.peak_buffers),
                row.resident.map_or("-".into(), size),
            ]
        }));
        if !self.shows_buffers {
            lines.iter_mut().for_each(|line| line.truncate(line.len() - 2));
        }
        print_grid(&self.title, &lines, 1);
    }

    /// How many times as fast as `other` a variant is, and a note if they were timed alternately.
    fn speedup(&self, row: &Row, other: &str) -> Option<(f64, &'static str)> {
        match self.races.iter().find(|race| (race.variant, race.other) == (row.name, other)) {
            Some(race) => Some((race.speedup, ", in turns")),
            None => Some((self.row(other)?.time.median / row.time.median, "")),
        }
    }

    fn judge(&self, variant: &str, target: Target) -> Option<Vec<String>> {
        let row = self.row(variant)?;
        let (wanted, measured, met) = match target {
            Target::Faster(wanted, other) => {
                let (speedup, how) = self.speedup(row, other)?;
                (format!("{wanted}x {other}{how}"), times(speedup), speedup >= wanted)
            }
            Target::WithinPercent(wanted, other) => {
                let (speedup, how) = self.speedup(row, other)?;
                let more = (1.0 / speedup - 1.0) * 100.0;
                (
                    format!("within {wanted}% of {other}{how}"),
                    format!("{more:+.1}%"),
                    more <= wanted,
                )
            }
            Target::RetainsEach { bytes, items } => {
                let each = row.heap.retained as f64 / items as f64;
                let wanted = format!("at most {bytes} B/{}", self.unit);
                (wanted, format!("{each:.1} B"), each <= bytes as f64)
            }
            Target::Buffers(most) => {
                let peak = row.heap.peak_buffers;
                (format!("at most {} of buffers", size(most)), size(peak), peak <= most)
            }
            Target::NoAllocation => {
                ("no allocation".into(), mean(row.allocations), row.allocations == 0.0)
            }
        };
        let verdict = if met { "met" } else { "MISSED" };
        Some(vec![self.title.clone(), format!("{variant}: {wanted}"), measured, verdict.into()])
    }
}

/// The first line is the heading. The first `text_columns` align left, and the others right.
fn print_grid(title: &str, lines: &[Vec<String>], text_columns: usize) {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..lines[0].len()).filter_map(width).collect();
    let print_line = |line: &[String]| {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            if column < text_columns {
                print!("| {cell:<width$} ");
            } else {
                print!("| {cell:>width$} ");
            }
        }
        println!("|");
    };
    let rule = widths.iter().enumerate().map(|(column, width)| {
        "-".repeat(width - 1) + if column < text_columns { "-" } else { ":" }
    });
    println!("\n{title}\n");
    print_line(&lines[0]);
    print_line(&rule.collect::<Vec<_>>());
    lines[1..].iter().for_each(|line| print_line(line));
}

/// A count with commas between its thousands.
pub fn grouped(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// At least three significant digits of a number from 1 up.
fn digits(number: f64) -> String {
    match number {
        ..10.0 => format!("{number:.2}"),
        ..100.0 => format!("{number:.1}"),
        _ => grouped(number.round() as usize),
    }
}

fn times(ratio: f64) -> String {
    digits(ratio) + "x"
}

/// Only a true zero prints as `0`.
fn mean(number: f64) -> String {
    match number {
        0.0 => "0".into(),
        ..0.01 => "<0.01".into(),
        _ => digits(number),
    }
}

fn interval(Estimate { low, median, high }: Estimate) -> String {
    let percent = |bound: f64| (bound / median - 1.0).abs() * 100.0;
    format!("-{:.0}% +{:.0}%", percent(low), percent(high))
}

pub(super) fn time(nanos: f64) -> String {
    match nanos {
        ..1e4 => digits(nanos) + " ns",
        ..1e7 => digits(nanos / 1e3) + " µs",
        _ => digits(nanos / 1e6) + " ms",
    }
}

pub(super) fn size(bytes: usize) -> String {
    match bytes {
        ..0x400 => format!("{bytes} B"),
        0x400..0x10_0000 => digits(bytes as f64 / 1024.0) + " KiB",
        _ => digits(bytes as f64 / 1024.0 / 1024.0) + " MiB",
    }
}
