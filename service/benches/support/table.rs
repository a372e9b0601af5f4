//! Tables in Markdown, aligned so that they also read well on a terminal.

use std::fmt::{self, Display};

/// The first column is aligned left, and the others right.
#[derive(Debug)]
pub struct Table<const COLUMNS: usize> {
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        Self { rows: vec![headings.map(String::from)] }
    }

    pub fn add(&mut self, row: [String; COLUMNS]) {
        self.rows.push(row);
    }
}

impl<const COLUMNS: usize> Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        for (position, row) in self.rows.iter().enumerate() {
            write!(f, "| {:<1$} |", row[0], widths[0])?;
            row.iter()
                .zip(widths)
                .skip(1)
                .try_for_each(|(it, width)| write!(f, " {it:>width$} |"))?;
            writeln!(f)?;
            if position == 0 {
                write!(f, "|-{:-<1$}-|", "", widths[0])?;
                widths[1..].iter().try_for_each(|width| write!(f, "-{:-<width$}:|", ""))?;
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

/// A figure, or a dash where there is none.
pub fn cell(figure: Option<f64>, decimals: usize, unit: &str) -> String {
    figure.map_or_else(|| "-".into(), |figure| format!("{figure:.decimals$}{unit}"))
}

/// Upper limits, each met or missed.
#[derive(Debug)]
pub struct Targets(Table<4>);

impl Targets {
    pub fn new() -> Self {
        Self(Table::new(["Target", "at most", "measured", "verdict"]))
    }

    pub fn at_most(&mut self, what: &str, limit: f64, measured: Option<f64>, unit: &str) {
        let verdict = match measured {
            Some(measured) if measured <= limit => "met",
            Some(_) => "MISSED",
            None => "not measured",
        };
        let show = |figure: Option<f64>| {
            cell(figure, if figure.is_some_and(|it| it.fract() == 0.0) { 0 } else { 2 }, unit)
        };
        self.0.add([what.into(), show(Some(limit)), show(measured), verdict.into()]);
    }
}

impl Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
