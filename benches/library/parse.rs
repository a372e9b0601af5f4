//! From dotted text to a packed id.

use cablewatch::PackedOid;
use rand::Rng;

use crate::support::{Answer, Suite, Target, seeded};

pub fn run(suite: &mut Suite) {
    // Too many for the branch predictor to learn their lengths.
    let (count, mut rng) = (suite.size(100_000, 1_000), seeded());
    let five_sections = crate::random_ids(count).iter().map(|id| format!("{id}\n")).collect();
    let mixed = (0..count).map(|_| {
        let least = 10u64.pow(rng.random_range(0..15));
        let id = PackedOid::try_from(rng.random_range(least..10 * least));
        format!("{}\n", id.expect("it is in range"))
    });
    let mixed = mixed.collect();
    let short = (0..count).map(|_| {
        let [cmts, node, tap] = [20, 20, 50].map(|most| rng.random_range(1..=most));
        format!("{cmts}.{node}.{tap}\n")
    });
    let inputs: [(_, _, String, _); 3] = [
        ("five", "Parse ids of five sections", five_sections, Some(12.0)),
        ("mixed", "Parse ids of 1 to 15 digits", mixed, Some(6.0)),
        ("short", "Parse short ids, such as 12.1.1", short.collect(), None),
    ];

    for (id, title, file, times_naive) in inputs {
        let texts: Vec<_> = file.lines().collect();
        let mut comparison = suite.comparison(&format!("parse/{id}"), title, "id", texts.len());
        comparison.variant("naive", each(&texts, naive));
        comparison.variant("split", each(&texts, split));
        comparison.variant(
            "portable",
            each(&texts, |text| {
                PackedOid::parse_portable(text.as_bytes()).ok().map(PackedOid::get)
            }),
        );
        comparison
            .variant("ours", each(&texts, |text| PackedOid::parse(text).ok().map(PackedOid::get)));
        if let Some(times) = times_naive {
            comparison.target("ours", Target::Faster(times, "naive"));
        }
        if cfg!(target_arch = "x86_64") {
            comparison.target("ours", Target::Faster(1.0, "portable"));
        }
        if id == "five" {
            comparison.chart(&["naive", "split", "portable", "ours"]);
        }
        comparison.finish();
    }
}

fn each(texts: &[&str], parse: impl Fn(&str) -> Option<u64>) -> impl FnMut(&mut Answer) {
    move |answer| texts.iter().for_each(|text| answer.put(parse(text).expect("it is valid")))
}

fn naive(text: &str) -> Option<u64> {
    let sections: Vec<&str> = text.split('.').collect();
    if sections.len() > 5 {
        return None;
    }
    sections.iter().rev().try_fold(0, |packed, digits| Some(packed * 1000 + section(digits)?))
}

fn split(text: &str) -> Option<u64> {
    let (mut packed, mut weight) = (0, 1);
    for (position, digits) in text.split('.').enumerate() {
        if position == 5 {
            return None;
        }
        packed += section(digits)? * weight;
        weight *= 1000;
    }
    Some(packed)
}

fn section(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|&section| section < 1000)
}
