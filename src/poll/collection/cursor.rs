//! One item's progress, and the values that have come for it.

use std::collections::BTreeMap;

use crate::{
    oid::{self, Oid, OidBuf},
    poll::plan::{Item, Kind},
    snapshot::RunWriter,
    snmp::{Value, Varbinds},
};

/// What a row costs in memory once a column is out of order, beside its value.
const DISORDER_OVERHEAD: usize = 160;

/// Requests take pending items in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    /// Wants its parent's successor, or a GET if there is no walk to ride with.
    Scalar,
    Walking,
    /// Wants a GET.
    Exact,
    #[default]
    Done,
    Failed,
}

/// What a walk made of one varbind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Kept,
    KeptOutOfOrder,
    Ended,
    Repeated,
}

#[derive(Debug, Default)]
pub(super) struct Cursor {
    pub(super) run: RunWriter,
    pub(super) state: State,
    pub(super) rows: u32,
    /// The bytes that those rows took in replies.
    wire: u64,
    disorder: Option<Box<Disorder>>,
}

/// A column whose names do not simply ascend. It must remember each, to tell progress from a cycle.
#[derive(Debug)]
struct Disorder {
    /// Each name's value, as a run of its own; an empty run for a hole.
    seen: BTreeMap<OidBuf, RunWriter>,
    last: OidBuf,
    bytes: usize,
}

impl Cursor {
    pub(super) fn start(&mut self, kind: Kind) {
        (self.rows, self.wire) = (0, 0);
        self.state = match kind {
            Kind::Scalar => State::Scalar,
            Kind::Instance => State::Exact,
            Kind::Column | Kind::Subtree => State::Walking,
        };
    }

    /// The part of the last name after the root: where the walk goes on.
    #[inline]
    pub(super) fn tail(&self, item: &Item) -> &[u8] {
        match &self.disorder {
            None => self.run.tail(),
            Some(disorder) => &disorder.last.as_ber()[item.root.as_ber().len()..],
        }
    }

    /// The mean size of its varbinds so far, rounded up.
    #[inline]
    pub(super) fn width(&self) -> Option<u32> {
        (self.rows > 0).then(|| self.wire.div_ceil(self.rows.into()) as u32)
    }

    pub(super) fn bytes(&self) -> usize {
        self.run.len() + self.disorder.as_ref().map_or(0, |disorder| disorder.bytes)
    }

    /// Takes the one value of a scalar or instance, under a name at or below the root.
    pub(super) fn set(&mut self, item: &Item, name: &OidBuf, value: Value<'_>, wire: usize) {
        self.state = State::Done;
        if !value.is_exception() {
            self.run.push(&name.as_ber()[item.root.as_ber().len()..], value);
            (self.rows, self.wire) = (1, wire as u64);
        }
    }

    /// The agent has no more for this item.
    pub(super) fn end(&mut self, item: &Item) {
        let may_be_a_leaf =
            self.state == State::Walking && item.kind == Kind::Subtree && self.rows == 0;
        self.state = if may_be_a_leaf { State::Exact } else { State::Done };
    }

    /// Takes the next varbind if it is simply the next row and a number, as nearly all are. Its name is then known
    /// by comparing it with the last one, and is never decoded.
    #[inline(always)]
    pub(super) fn take_next_row(&mut self, item: &Item, varbinds: &mut Varbinds<'_>) -> bool {
        let (root, before) = (item.root.as_ber(), varbinds.remaining());
        // A column out of order has an empty run, to which no step is small.
        let Some((step, number)) = varbinds.next_number_if(|name| {
            let (head, tail) = name.split_at_checked(root.len())?;
            self.run.small_step_to(tail).filter(|_| oid::same_bytes(head, root))
        }) else {
            return false;
        };
        self.run.push_number(step, number);
        self.rows += 1;
        self.wire += (before - varbinds.remaining()) as u64;
        true
    }

    /// Takes any varbind of a walk.
    pub(super) fn walk(
        &mut self,
        item: &Item,
        name: Oid<'_>,
        value: Value<'_>,
        wire: usize,
    ) -> Step {
        let step = match name.shortest().and_then(|name| name.strip_prefix(item.root.as_ber())) {
            Some(tail @ [_, ..])
                if self.disorder.is_none()
                    && !value.is_exception()
                    && self.run.push(tail, value) =>
            {
                Step::Kept
            }
            _ => self.walk_carefully(item, name, value),
        };
        if matches!(step, Step::Kept | Step::KeptOutOfOrder) {
            self.rows += 1;
            self.wire += wire as u64;
        }
        step
    }

    #[inline(never)]
    fn walk_carefully(&mut self, item: &Item, name: Oid<'_>, value: Value<'_>) -> Step {
        // The end comes first: agents send it under an earlier name, or an empty one.
        if value == Value::EndOfMibView || !name.starts_with(item.root.as_oid()) {
            self.end(item);
            return Step::Ended;
        }
        let name = name.to_buf();
        let tail = &name.as_ber()[item.root.as_ber().len()..];
        let is_echo = tail.is_empty() || tail == self.tail(item);
        if is_echo && value.is_exception() {
            self.end(item);
            return Step::Ended;
        }
        if !is_echo
            && self.disorder.is_none()
            && !value.is_exception()
            && self.run.push(tail, value)
        {
            return Step::Kept;
        }
        let step = if is_echo { Step::Repeated } else { self.disorder(item).add(name, value) };
        if step == Step::Repeated {
            self.state = State::Failed;
        }
        step
    }

    fn disorder(&mut self, item: &Item) -> &mut Disorder {
        self.disorder.get_or_insert_with(|| {
            let mut disorder =
                Disorder { seen: BTreeMap::new(), last: item.root.clone(), bytes: 0 };
            for (name, value) in self.run.values(&item.root) {
                disorder.add(name, value);
            }
            self.run.clear(0);
            Box::new(disorder)
        })
    }

    /// Moves rows that came out of order into the run.
    #[inline]
    pub(super) fn put_in_order(&mut self, item: &Item) {
        let Some(disorder) = self.disorder.take() else { return };
        for (name, cell) in &disorder.seen {
            if let Some((_, value)) = cell.values(name).next() {
                self.run.push(&name.as_ber()[item.root.as_ber().len()..], value);
            }
        }
    }
}

impl Disorder {
    fn add(&mut self, name: OidBuf, value: Value<'_>) -> Step {
        if self.seen.contains_key(&name) {
            return Step::Repeated;
        }
        let mut cell = RunWriter::default();
        if !value.is_exception() {
            cell.push(&[], value);
        }
        self.bytes += DISORDER_OVERHEAD + name.as_ber().len() + cell.len();
        let step = if name < self.last { Step::KeptOutOfOrder } else { Step::Kept };
        self.seen.insert(name.clone(), cell);
        self.last = name;
        step
    }
}
