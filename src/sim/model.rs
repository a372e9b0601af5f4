//! Devices whose objects a program computes.

use std::cell::Cell;

use super::reply::Objects;
use crate::{
    oid::{Oid, OidBuf},
    snmp::{Encoder, Value},
};

/// Computes the objects of each device, for a fleet whose devices differ or change over time. See
/// [`Agent::computed`](super::Agent::computed).
pub trait Model: Send + Sync {
    /// Calls `answer` with the current objects of this device. To simulate a device that does not
    /// reply, return without calling it.
    fn lend(&self, device: u32, answer: &mut dyn FnMut(&dyn Mib));
}

/// One device's objects at one moment, numbered from 0 in OID order.
pub trait Mib {
    /// The number of objects.
    fn count(&self) -> usize;

    /// The OID of the object at `position`.
    fn name(&self, position: usize) -> OidBuf;

    /// The value of the object at `position`, or `None` to simulate an agent that hangs on it. A
    /// GETBULK reply then ends before this object. Other requests, and a GETBULK that has no
    /// earlier value, get no reply.
    fn value(&self, position: usize) -> Option<Value<'_>>;
}

/// Wraps a [`Mib`] during one request, and records whether it gave a value or hung.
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
