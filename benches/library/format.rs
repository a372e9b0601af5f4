//! From a packed id to its dotted text.

use std::{fmt::Write, thread};

use cablewatch::{Memo, PackedOid};
use rand::seq::SliceRandom;

use crate::support::{Answer, Suite, Target, grouped, seeded};

const FEW: usize = 1_000;
const MANY: usize = 1_000_000;
const LONGEST: usize = "999.999.999.999.999".len();

pub fn run(suite: &mut Suite) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    for distinct in [FEW, MANY] {
        let ids = crate::random_ids(suite.size(distinct, distinct.min(2_000)));
        // A short cycle would let the branch predictor learn the inputs.
        let batch = suite.size(125_000, 1_000);
        let mut order: Vec<_> = ids.iter().copied().cycle().take(ids.len().max(batch)).collect();
        order.shuffle(&mut seeded());

        for (label, threads) in [("one-thread", 1), ("all-threads", cores)] {
            let id = format!("format/{distinct}/{label}");
            let plural = if threads == 1 { "" } else { "s" };
            let title = format!("Format {} ids, {threads} thread{plural}", grouped(distinct));
            let work = Work { order: &order, batch, threads };
            let mut ladder = suite.ladder(&id, &title, "id", batch * threads);

            ladder.rung("concatenate", work.each(|id, answer| answer.put(concatenate(id))));
            ladder.rung("naive", work.each(|id, answer| answer.put(naive(id))));
            ladder.rung("preallocated", work.each(|id, answer| answer.put(preallocated(id))));
            ladder.rung("itoa", work.batches(with_itoa));
            ladder.rung("table", work.each(|id, answer| answer.put(id.text().as_str())));
            ladder.rung_with("memo", || {
                let memo = Memo::new(ids.len());
                ids.iter().for_each(|&id| _ = memo.format(id));
                work.each(move |id, answer| answer.put(memo.format(id).as_str()))
            });

            if label == "one-thread" {
                ladder.target("table", Target::Faster(12.0, "naive"));
                ladder.target("table", Target::Faster(2.0, "itoa"));
                match distinct {
                    FEW => ladder.target("memo", Target::Faster(15.0, "naive")),
                    _ => ladder.target("memo", Target::RetainsEach { bytes: 80, items: distinct }),
                }
            }
            ladder.finish();
        }
    }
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
    threads: usize,
}

impl Work<'_> {
    fn each(self, format: impl Fn(PackedOid, &mut Answer) + Sync) -> impl FnMut(&mut Answer) {
        self.batches(move |ids, answer| ids.iter().for_each(|&id| format(id, answer)))
    }

    fn batches(self, format: impl Fn(&[PackedOid], &mut Answer) + Sync) -> impl FnMut(&mut Answer) {
        let mut batches = self.order.chunks_exact(self.batch).cycle();
        move |answer| {
            let (format, empty) = (&format, answer.fork());
            let mut next = || {
                let (ids, mut part) = (batches.next().expect("it cycles"), empty);
                move || {
                    format(ids, &mut part);
                    part
                }
            };
            if self.threads == 1 {
                return answer.merge(next()());
            }
            thread::scope(|scope| {
                let others: Vec<_> = (1..self.threads).map(|_| scope.spawn(next())).collect();
                answer.merge(next()());
                others.into_iter().for_each(|other| answer.merge(other.join().unwrap()));
            });
        }
    }
}
