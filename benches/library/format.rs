//! From a packed id to its dotted text.

use std::{collections::HashMap, fmt::Write, sync::RwLock, time::Duration};

use cablewatch::{Memo, PackedOid, oid::PackedText};
use rand::{Rng, seq::SliceRandom};
use rand_distr::Zipf;

use crate::support::{
    Answer, Comparison, Suite, Target, Threads, grouped, seeded, thread_counts, threads_label,
};

const FEW: usize = 1_000;
const MANY: usize = 1_000_000;
const LONGEST: usize = "999.999.999.999.999".len();

/// How often each id is asked for.
#[derive(Clone, Copy, PartialEq)]
enum Demand {
    Even,
    /// The n-th most popular id is asked for in proportion to 1/n.
    Zipf,
}

pub fn run(suite: &mut Suite) {
    for (distinct, demand) in [(FEW, Demand::Even), (MANY, Demand::Even), (MANY, Demand::Zipf)] {
        let ids = crate::random_ids(suite.size(distinct, distinct.min(2_000)));
        let batch = suite.size(62_500, 1_000);
        // A short cycle would let the branch predictor learn the inputs.
        let order = order(&ids, demand, ids.len().max(2 * batch));
        let (name, asked) = match demand {
            Demand::Even => ("even", ""),
            Demand::Zipf => ("zipf", " by Zipf's law"),
        };
        for count in thread_counts(suite) {
            let id = format!("format/{distinct}/{name}/{count}");
            let title =
                format!("Format {} ids{asked}, {}", grouped(distinct), threads_label(count));
            let work = Work { order: &order, batch, threads: &Threads::start(count) };
            let mut comparison = suite.comparison(&id, &title, "id", batch * count);
            // Without a memo, the time does not depend on how many ids there are.
            if distinct == FEW && count == 1 {
                add_slower_formatters(&mut comparison, work);
            }
            add_table_and_memos(&mut comparison, work, &ids);

            if count == 1 {
                comparison.target("table", Target::Faster(12.0, "naive"));
                comparison.target("table", Target::Faster(2.0, "itoa"));
            }
            match (distinct, count) {
                (FEW, _) => {
                    comparison.race(("memo", || work.memo(&ids)), ("table", || work.each(table)));
                    comparison.target("memo", Target::Faster(1.5, "table"));
                }
                (_, 1) => {
                    comparison.target("memo", Target::RetainsEach { bytes: 80, items: distinct })
                }
                _ => {}
            }
            if (distinct, count) == (FEW, 1) {
                comparison.target("memo", Target::Faster(30.0, "naive"));
                comparison.chart(&["naive", "itoa", "rwlock-memo", "table", "memo"]);
            }
            comparison.finish();
        }
    }
}

fn order(ids: &[PackedOid], demand: Demand, len: usize) -> Vec<PackedOid> {
    let mut rng = seeded();
    let ranks = Zipf::new(ids.len() as f64, 1.0).expect("there are ids");
    let mut order: Vec<_> = match demand {
        Demand::Even => ids.iter().copied().cycle().take(len).collect(),
        Demand::Zipf => (0..len).map(|_| ids[rng.sample(ranks) as usize - 1]).collect(),
    };
    order.shuffle(&mut rng);
    order
}

fn add_slower_formatters(comparison: &mut Comparison<'_>, work: Work<'_>) {
    comparison
        .self_timed_variant("concatenate", || work.each(|id, answer| answer.put(concatenate(id))));
    comparison.self_timed_variant("preallocated", || {
        work.each(|id, answer| answer.put(preallocated(id)))
    });
    comparison.self_timed_variant("table-string", || {
        work.each(|id, answer| answer.put(id.text().as_str().to_owned()))
    });
    comparison.self_timed_variant("table-checked", || {
        work.each(|id, answer| {
            answer.put(str::from_utf8(id.text().as_bytes()).expect("it is ASCII"))
        })
    });
}

fn add_table_and_memos(comparison: &mut Comparison<'_>, work: Work<'_>, ids: &[PackedOid]) {
    comparison.self_timed_variant("naive", || work.each(|id, answer| answer.put(naive(id))));
    comparison.self_timed_variant("itoa", || work.batches(with_itoa));
    comparison.self_timed_variant("table", || work.each(table));
    comparison.self_timed_variant("rwlock-memo", || {
        let texts: HashMap<_, PackedText, foldhash::fast::RandomState> =
            ids.iter().map(|&id| (id, id.text())).collect();
        let texts = RwLock::new(texts);
        work.each(move |id, answer| {
            let text = texts.read().unwrap()[&id];
            answer.put(text.as_str());
        })
    });
    comparison.self_timed_variant("memo", || work.memo(ids));
}

#[inline(always)]
fn table(id: PackedOid, answer: &mut Answer) {
    answer.put(id.text().as_str());
}

/// The first section, and then the others up to the last that is not zero.
fn sections(id: PackedOid) -> (u64, impl Iterator<Item = u64>) {
    let mut rest = id.get();
    let later = std::iter::from_fn(move || {
        rest /= 1000;
        (rest > 0).then_some(rest % 1000)
    });
    (id.get() % 1000, later)
}

fn concatenate(id: PackedOid) -> String {
    let (first, later) = sections(id);
    later.fold(first.to_string(), |text, section| format!("{text}.{section}"))
}

fn naive(id: PackedOid) -> String {
    let (first, later) = sections(id);
    let mut text = String::new();
    text.push_str(&first.to_string());
    for section in later {
        text.push('.');
        text.push_str(&section.to_string());
    }
    text
}

fn preallocated(id: PackedOid) -> String {
    let (first, later) = sections(id);
    let mut text = String::with_capacity(LONGEST);
    _ = write!(text, "{first}");
    for section in later {
        text.push('.');
        _ = write!(text, "{section}");
    }
    text
}

fn with_itoa(ids: &[PackedOid], answer: &mut Answer) {
    let (mut text, mut digits) = (String::with_capacity(LONGEST), itoa::Buffer::new());
    for &id in ids {
        let (first, later) = sections(id);
        text.clear();
        text.push_str(digits.format(first as u16));
        for section in later {
            text.push('.');
            text.push_str(digits.format(section as u16));
        }
        answer.put(text.as_str());
    }
}

/// In each pass, every thread takes the next `batch` ids of `order`.
#[derive(Clone, Copy)]
struct Work<'a> {
    order: &'a [PackedOid],
    batch: usize,
    threads: &'a Threads,
}

impl Work<'_> {
    /// A memo that holds all of `ids`.
    fn memo(self, ids: &[PackedOid]) -> impl FnMut(&mut Answer) -> Duration {
        let memo = Memo::new(ids.len());
        ids.iter().for_each(|&id| _ = memo.format(id));
        self.each(move |id, answer| answer.put(memo.format(id).as_str()))
    }

    fn each(
        self,
        format: impl Fn(PackedOid, &mut Answer) + Sync,
    ) -> impl FnMut(&mut Answer) -> Duration {
        self.batches(move |ids, answer| ids.iter().for_each(|&id| format(id, answer)))
    }

    fn batches(
        self,
        format: impl Fn(&[PackedOid], &mut Answer) + Sync,
    ) -> impl FnMut(&mut Answer) -> Duration {
        let mut passes = self.order.chunks_exact(self.batch * self.threads.count()).cycle();
        move |answer| {
            let ids = passes.next().expect("it cycles");
            self.threads.time(answer, |thread, answer| {
                format(&ids[thread * self.batch..][..self.batch], answer)
            })
        }
    }
}
