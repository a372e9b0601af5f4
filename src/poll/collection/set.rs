//! A plan that writes: one SET request, which is never split or made smaller.

use super::{Collection, RequestShape, State, shape::Operation};
use crate::{
    poll::{Failure, plan::Assignment},
    snmp::{EncodeError, Encoder, ErrorStatus, Pdu, RequestId},
};

/// The placeholder shape of a SET. It is the same for every try, so a retry repeats the request
/// with the same request-id.
pub(super) const SHAPE: RequestShape =
    RequestShape { operation: Operation::Get, singles: 1, columns: 0, repetitions: 0 };

pub(super) fn encode(
    assignments: &[Assignment],
    id: RequestId,
    encoder: &mut Encoder<'_>,
) -> Result<Pdu<'static>, EncodeError> {
    for (name, value) in assignments {
        encoder.push(name.as_oid(), value.as_value())?;
    }
    Ok(Pdu::Set(id))
}

impl Collection {
    /// Reads the response to a SET, which ends the poll. `index` is the error-index, counted from
    /// 1.
    pub(in crate::poll) fn read_set_response(
        &mut self,
        assignments: &[Assignment],
        status: ErrorStatus,
        index: u32,
    ) {
        self.pending.clear();
        if status == ErrorStatus::NO_ERROR {
            return self.cursors.iter_mut().for_each(|cursor| cursor.state = State::Done);
        }
        let refused = index.checked_sub(1).and_then(|at| assignments.get(at as usize));
        self.fail(Failure::SetRefused { status, name: refused.map(|(name, _)| name.clone()) });
    }
}
