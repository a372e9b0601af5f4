//! The progress of one plan item within a poll, and the values received for it.

use std::collections::BTreeMap;

use crate::{
    oid::{self, Oid, OidBuf},
    poll::plan::{Item, Kind},
    snapshot::RunWriter,
    snmp::{Value, Varbinds},
};

/// The memory used by each row of an out-of-order column, in addition to its OID and value.
const UNORDERED_ROW_OVERHEAD: usize = 160;

/// What an item needs next. Pending items are put into requests in the order of these variants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    /// A scalar. It is sent as a GETBULK non-repeater (or in a GETNEXT) for its parent OID, or with
    /// GET when no column is being walked.
    Scalar,
    /// A column or subtree that is being walked.
    Walking,
    /// An instance that must be read with GET.
    Exact,
    #[default]
    Done,
    Failed,
}

/// The effect of one varbind on a walk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WalkStep {
    Kept,
    KeptOutOfOrder,
    Ended,
    Repeated,
}

/// The values read so far for one plan item, and what it needs next.
#[derive(Debug, Default)]
pub(super) struct Cursor {
    pub(super) run: RunWriter,
    pub(super) state: State,
    pub(super) rows: u32,
    /// The total encoded size of those rows in the replies.
    wire: u64,
    /// Set once the agent returns a row out of order, or a row without a value.
    unordered: Option<Box<UnorderedRows>>,
}

/// The rows of a column that cannot simply be appended in OID order. Every OID is kept, so that an
/// agent that loops can be told from one that is only unsorted.
#[derive(Debug)]
struct UnorderedRows {
    /// The value of each OID, encoded as a run of one cell. The run is empty if the agent returned
    /// an exception.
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

    /// The suffix after the item's root of the last OID received. The walk continues from there.
    #[inline]
    pub(super) fn tail(&self, item: &Item) -> &[u8] {
        match &self.unordered {
            None => self.run.tail(),
            Some(unordered) => &unordered.last.as_ber()[item.root.as_ber().len()..],
        }
    }

    /// The mean encoded size of the item's varbinds so far, rounded up.
    #[inline]
    pub(super) fn width(&self) -> Option<u32> {
        (self.rows > 0).then(|| self.wire.div_ceil(self.rows.into()) as u32)
    }

    pub(super) fn bytes(&self) -> usize {
        self.run.len() + self.unordered.as_ref().map_or(0, |unordered| unordered.bytes)
    }

    /// Stores the single value of a scalar or instance. `name` must be the item's root or lie below
    /// it.
    pub(super) fn set(&mut self, item: &Item, name: &OidBuf, value: Value<'_>, wire: usize) {
        self.state = State::Done;
        if !value.is_exception() {
            self.run.push(&name.as_ber()[item.root.as_ber().len()..], value);
            (self.rows, self.wire) = (1, wire as u64);
        }
    }

    /// Marks that the agent has no more values for this item. If a subtree turned out to be empty,
    /// its root is tried with GET next, as `snmpwalk` does.
    pub(super) fn end(&mut self, item: &Item) {
        let may_be_a_leaf =
            self.state == State::Walking && item.kind == Kind::Subtree && self.rows == 0;
        self.state = if may_be_a_leaf { State::Exact } else { State::Done };
    }

    /// The fast path of a walk. It consumes the next varbind if its value is a number and its OID
    /// is a small increment of the previous one, as nearly all are. The OID is validated by
    /// comparing it with the previous one, and is never decoded.
    #[inline(always)]
    pub(super) fn take_next_row(&mut self, item: &Item, varbinds: &mut Varbinds<'_>) -> bool {
        let (root, before) = (item.root.as_ber(), varbinds.remaining());
        // An out-of-order column has an empty run, so `small_step_to` fails and the slow path is
        // used.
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

    /// The general path of a walk, which handles any varbind.
    pub(super) fn walk(
        &mut self,
        item: &Item,
        name: Oid<'_>,
        value: Value<'_>,
        wire: usize,
    ) -> WalkStep {
        let step = match name.shortest().and_then(|name| name.strip_prefix(item.root.as_ber())) {
            Some(tail @ [_, ..])
                if self.unordered.is_none()
                    && !value.is_exception()
                    && self.run.push(tail, value) =>
            {
                WalkStep::Kept
            }
            _ => self.walk_slow_path(item, name, value),
        };
        if matches!(step, WalkStep::Kept | WalkStep::KeptOutOfOrder) {
            self.rows += 1;
            self.wire += wire as u64;
        }
        step
    }

    #[inline(never)]
    fn walk_slow_path(&mut self, item: &Item, name: Oid<'_>, value: Value<'_>) -> WalkStep {
        // Test for the end before testing the order, because some agents send endOfMibView with an
        // earlier or an empty OID.
        if value == Value::EndOfMibView || !name.starts_with(item.root.as_oid()) {
            self.end(item);
            return WalkStep::Ended;
        }
        let name = name.to_buf();
        let tail = &name.as_ber()[item.root.as_ber().len()..];
        let is_echo = tail.is_empty() || tail == self.tail(item);
        if is_echo && value.is_exception() {
            self.end(item);
            return WalkStep::Ended;
        }
        if !is_echo
            && self.unordered.is_none()
            && !value.is_exception()
            && self.run.push(tail, value)
        {
            return WalkStep::Kept;
        }
        let step = if is_echo { WalkStep::Repeated } else { self.unordered(item).add(name, value) };
        if step == WalkStep::Repeated {
            self.state = State::Failed;
        }
        step
    }

    fn unordered(&mut self, item: &Item) -> &mut UnorderedRows {
        self.unordered.get_or_insert_with(|| {
            let mut unordered =
                UnorderedRows { seen: BTreeMap::new(), last: item.root.clone(), bytes: 0 };
            for (name, value) in self.run.values(&item.root) {
                unordered.add(name, value);
            }
            self.run.clear(0);
            Box::new(unordered)
        })
    }

    /// Moves the rows of an out-of-order column into the run, sorted by OID.
    #[inline]
    pub(super) fn put_in_order(&mut self, item: &Item) {
        let Some(unordered) = self.unordered.take() else { return };
        for (name, cell) in &unordered.seen {
            if let Some((_, value)) = cell.values(name).next() {
                self.run.push(&name.as_ber()[item.root.as_ber().len()..], value);
            }
        }
    }
}

impl UnorderedRows {
    fn add(&mut self, name: OidBuf, value: Value<'_>) -> WalkStep {
        if self.seen.contains_key(&name) {
            return WalkStep::Repeated;
        }
        let mut cell = RunWriter::default();
        if !value.is_exception() {
            cell.push(&[], value);
        }
        self.bytes += UNORDERED_ROW_OVERHEAD + name.as_ber().len() + cell.len();
        let step = if name < self.last { WalkStep::KeptOutOfOrder } else { WalkStep::Kept };
        self.seen.insert(name.clone(), cell);
        self.last = name;
        step
    }
}
