//! From dotted text to a packed id.

use cablewatch::PackedOid;

use crate::support::{Answer, Suite, Target};

pub fn run(suite: &mut Suite) {
    let ids = crate::random_ids(suite.size(100_000, 1_000));
    let file: String = ids.iter().map(|id| format!("{id}\n")).collect();
    let texts: Vec<_> = file.lines().collect();

    let mut ladder = suite.ladder("parse", "Parse", "id", texts.len());
    ladder.rung("naive", each(&texts, naive));
    ladder.rung("split", each(&texts, split));
    ladder.rung("ours", each(&texts, |text| PackedOid::parse(text).ok().map(PackedOid::get)));
    ladder.target("ours", Target::Faster(8.0, "naive"));
    ladder.finish();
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
