//! SNMP names to and from dotted text, beside snmp2's and async-snmp's.

use std::{
    fmt::{Debug, Display, Write},
    str::FromStr,
};

use cablewatch::{OidBuf, oid::OidText};
use rand::{Rng, seq::IndexedRandom};

use crate::support::{Answer, Suite, Target, seeded};

/// Columns of IF-MIB, DOCS-IF-MIB and DOCS-IF3-MIB.
const COLUMNS: [&str; 4] = [
    "1.3.6.1.2.1.2.2.1.10",
    "1.3.6.1.2.1.31.1.1.1.6",
    "1.3.6.1.2.1.10.127.1.1.4.1.5",
    "1.3.6.1.4.1.4491.2.1.20.1.24.1.1",
];

pub fn run(suite: &mut Suite) {
    let mut rng = seeded();
    let cell = |_| {
        let index = rng.random::<u32>() >> rng.random_range(12..30);
        format!("{}.{index}", COLUMNS.choose(&mut rng).expect("there are columns"))
    };
    let texts: Vec<_> = (0..suite.size(10_000, 100)).map(cell).collect();

    let mut comparison =
        suite.comparison("names/format", "Format an SNMP name", "name", texts.len());
    comparison.variant("snmp2", display::<snmp2::Oid<'_>>(&texts));
    comparison.variant("async-snmp", display::<async_snmp::Oid>(&texts));
    comparison.variant("display", display::<OidBuf>(&texts));
    let (names, mut text) = (parse_all::<OidBuf>(&texts), OidText::new());
    comparison
        .variant("ours", |answer| names.iter().for_each(|it| answer.put(text.render(it.as_oid()))));
    comparison.target("ours", Target::Faster(1.0, "snmp2"));
    comparison.target("ours", Target::Faster(1.0, "async-snmp"));
    comparison.chart(&["snmp2", "async-snmp", "ours"]);
    comparison.finish();

    let mut comparison = suite.comparison("names/parse", "Parse an SNMP name", "name", texts.len());
    comparison.variant("snmp2", parse::<snmp2::Oid<'_>>(&texts));
    comparison.variant("async-snmp", parse::<async_snmp::Oid>(&texts));
    comparison.variant("ours", parse::<OidBuf>(&texts));
    comparison.target("ours", Target::Faster(1.0, "snmp2"));
    comparison.target("ours", Target::Faster(1.0, "async-snmp"));
    comparison.finish();
}

fn parse_all<N: FromStr<Err: Debug>>(texts: &[String]) -> Vec<N> {
    texts.iter().map(|text| text.parse().expect("it is valid")).collect()
}

/// Writes each name into one reused `String`.
fn display<N: FromStr<Err: Debug> + Display>(texts: &[String]) -> impl FnMut(&mut Answer) {
    let (names, mut text) = (parse_all::<N>(texts), String::with_capacity(100));
    move |answer| {
        for name in &names {
            text.clear();
            _ = write!(text, "{name}");
            answer.put(text.as_str());
        }
    }
}

fn parse<N: FromStr<Err: Debug> + Display>(texts: &[String]) -> impl FnMut(&mut Answer) {
    move |answer| {
        for text in texts {
            answer.put_as(&text.parse::<N>().expect("it is valid"), N::to_string);
        }
    }
}
