//! The shape of a request, and how a retry is made smaller.

use crate::poll::learned::RequestSize;

/// The PDU type of a request, and how many of the pending items it asks for.
///
/// A request always asks for a prefix of the pending list, and that list does not change while the
/// request is unanswered. So the shape is all that is needed to read the reply, to the original
/// request or to any retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::poll) struct RequestShape {
    pub(super) operation: Operation,
    /// How many items need a single value (the non-repeaters of a GETBULK).
    pub(super) singles: u8,
    /// How many walked items follow the single ones.
    pub(super) columns: u8,
    pub(super) repetitions: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Get,
    GetNext,
    GetBulk,
}

impl RequestShape {
    pub(super) fn names(self) -> u8 {
        self.singles + self.columns
    }

    pub(super) fn varbinds(self) -> u8 {
        self.singles + self.columns * self.repetitions
    }

    pub(super) fn size(self) -> RequestSize {
        RequestSize { bulk: self.operation == Operation::GetBulk, varbinds: self.varbinds() }
    }
}

/// The size of a retry relative to the original request. Retries get smaller because some agents
/// silently drop requests whose reply would be large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::poll) enum RetrySize {
    Whole,
    Half,
    Quarter,
    /// A single OID, without GETBULK.
    Least,
}

impl RetrySize {
    pub(in crate::poll) const COUNT: usize = 4;

    /// The size for a request that has already been sent `earlier_tries` times. The sizes are
    /// spread over the retries, and the last retry is the smallest. With many retries, the first
    /// ones repeat the request unchanged.
    pub(in crate::poll) fn of_try(earlier_tries: u8, retries: u8) -> Self {
        match earlier_tries {
            0 => Self::Whole,
            _ if earlier_tries >= retries => Self::Least,
            _ => [Self::Whole, Self::Half, Self::Quarter]
                [2 * usize::from(earlier_tries) / usize::from(retries - 1)],
        }
    }
}
