//! Devices whose objects a program computes.

use std::cell::Cell;

use super::reply::Objects;
use crate::{
    oid::{Oid, OidBuf},
    snmp::{Encoder, Value},
};

/// A fleet whose devices differ, or change as a program says. See [`Agent::computed`](super::Agent::computed).
pub trait Model: Send + Sync {
    /// Calls `answer` with what this device holds now. A device that should stay silent does not.
    fn lend(&self, device: u32, answer: &mut dyn FnMut(&dyn Mib));
}

/// One device's objects at one moment, numbered from 0 in OID order.
pub trait Mib {
    /// How many there are.
    fn count(&self) -> usize;

    /// The name of one of them.
    fn name(&self, position: usize) -> OidBuf;

    /// Its value, or `None` for an agent that hangs there. A GETBULK then ends with the value before,
    /// and a request that has nothing to show for itself gets no reply.
    fn value(&self, position: usize) -> Option<Value<'_>>;
}

/// A [`Mib`] for the length of one request.
pub(super) struct Computed<'a> {
    mib: &'a dyn Mib,
    pub(super) gave_any: Cell<bool>,
    pub(super) hung: Cell<bool>,
}

impl<'a> Computed<'a> {
    pub(super) fn new(mib: &'a dyn Mib) -> Self {
        Self { mib, gave_any: false.into(), hung: false.into() }
    }
}

impl Objects for Computed<'_> {
    fn count(&self) -> usize {
        self.mib.count()
    }

    fn with_name<T>(&self, position: usize, read: impl FnOnce(Oid<'_>) -> T) -> T {
        read(self.mib.name(position).as_oid())
    }

    fn count_through(&self, name: Oid<'_>) -> usize {
        let (mut low, mut high) = (0, self.count());
        while low < high {
            let middle = low.midpoint(high);
            if self.mib.name(middle).as_oid() <= name {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    fn is_counter64(&self, position: usize) -> bool {
        matches!(self.mib.value(position), Some(Value::Counter64(_)))
    }

    fn push(&self, position: usize, encoder: &mut Encoder<'_>) -> Option<()> {
        let Some(value) = self.mib.value(position) else {
            self.hung.set(true);
            return None;
        };
        self.gave_any.set(true);
        encoder.push(self.mib.name(position).as_oid(), value).ok()
    }
}
