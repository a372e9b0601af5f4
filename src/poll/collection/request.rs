//! Packing pending items into a request, so that the reply nearly fills one Ethernet frame.

use super::{
    Collection, State,
    shape::{Operation, RequestShape, RetrySize},
};
use crate::{
    poll::{Plan, Target, learned::RequestSize, plan::Item},
    snmp::{EncodeError, Encoder, Pdu, RequestId, Version},
};

/// The UDP payload of a 1,500-byte frame.
const FRAME_V4: u32 = 1472;
const FRAME_V6: u32 = 1452;
/// The bytes that precede the varbinds in the PDU of a successful response.
const PDU_HEADER: u32 = 20;
/// The bytes that precede the PDU in a v1 or v2c message, not counting the community.
const MESSAGE_HEADER: u32 = 9;

/// The limits that the network path and the SNMP version put on requests to one agent.
#[derive(Clone, Copy, Debug)]
pub(in crate::poll) struct PathLimits {
    /// The largest reply to aim for, in bytes.
    pub(in crate::poll) message: u32,
    /// The bytes of a message that are outside its PDU.
    pub(in crate::poll) overhead: u32,
    /// Whether the SNMP version has GETBULK.
    pub(in crate::poll) bulk: bool,
}

impl PathLimits {
    #[inline]
    pub(in crate::poll) fn of(target: &Target) -> Self {
        Self {
            message: if target.address.is_ipv4() { FRAME_V4 } else { FRAME_V6 },
            overhead: MESSAGE_HEADER + target.community.expose().len().min(512) as u32,
            bulk: target.version != Version::V1,
        }
    }
}

impl Collection {
    /// The shape of the next request.
    pub(in crate::poll) fn shape(&self, plan: &Plan, path: PathLimits) -> RequestShape {
        self.pack(plan, path, self.size())
    }

    /// The shape of a retry of the request `first`.
    pub(in crate::poll) fn reshape(
        &self,
        plan: &Plan,
        path: PathLimits,
        first: RequestShape,
        retry_size: RetrySize,
    ) -> RequestShape {
        let size = match retry_size {
            RetrySize::Least => RequestSize { bulk: false, varbinds: 1 },
            _ if retry_size == RetrySize::Whole || first.varbinds() <= RequestSize::FEW => {
                return first;
            }
            _ => self.size().at_most((first.varbinds() >> retry_size as u8).max(RequestSize::FEW)),
        };
        self.pack(plan, path, size)
    }

    fn size(&self) -> RequestSize {
        let size = self.learned.size.at_most(self.split.unwrap_or(u8::MAX));
        RequestSize { bulk: size.bulk && self.probe.is_none(), ..size }
    }

    fn pack(&self, plan: &Plan, path: PathLimits, size: RequestSize) -> RequestShape {
        #[cfg(feature = "set")]
        if plan.assignments().is_some() {
            return super::set::SHAPE;
        }
        let room = path.message.saturating_sub(path.overhead + PDU_HEADER);
        let pending = || {
            self.pending.iter().map(|&it| (&plan.items()[it as usize], &self.cursors[it as usize]))
        };
        let width =
            |(item, cursor): (&Item, &super::Cursor)| cursor.width().unwrap_or(item.width.get());

        let scalars = pending().take_while(|(_, cursor)| cursor.state == State::Scalar);
        let (singles, singles_bytes) = fitting(scalars.map(width), size.varbinds, room);
        let (room_left, varbinds_left) =
            (room.saturating_sub(singles_bytes), size.varbinds - singles);
        let walking = || {
            pending().skip(singles.into()).take_while(|(_, cursor)| cursor.state == State::Walking)
        };

        // For GETBULK, choose only as many columns as leave room for two rows. Two rows of fewer
        // columns fill a reply as well as one row of more, and the request is smaller.
        let bulk = size.bulk && path.bulk;
        let (columns, row) =
            fitting(walking().map(width), varbinds_left, room_left >> u8::from(bulk));
        if columns == 0 || (singles > 0 && row > room_left) {
            let exact = pending().take_while(|(_, cursor)| cursor.state != State::Walking);
            let (singles, _) = fitting(exact.map(width), size.varbinds, room);
            return RequestShape { operation: Operation::Get, singles, columns: 0, repetitions: 0 };
        }
        if !bulk {
            return RequestShape {
                operation: Operation::GetNext,
                singles,
                columns,
                repetitions: 1,
            };
        }
        let wanted = self.rows_to_go(walking().take(columns.into()));
        let repetitions = (room_left / row).min(wanted).clamp(1, (varbinds_left / columns).into());
        RequestShape {
            operation: Operation::GetBulk,
            singles,
            columns,
            repetitions: repetitions as u8,
        }
    }

    /// The max-repetitions expected to reach the end of all these columns. A higher value would
    /// make the agent read objects past the end, which are discarded.
    fn rows_to_go<'a>(&self, columns: impl Iterator<Item = (&'a Item, &'a super::Cursor)>) -> u32 {
        let to_go = |depth: u32, rows: u32| if depth > rows { depth - rows } else { u32::MAX };
        let each = columns.map(|(item, cursor)| match u32::from(self.learned.depth) {
            0 => to_go(item.depth.get(), cursor.rows),
            own => to_go(own, cursor.rows),
        });
        each.max().unwrap_or(1)
    }

    /// Encodes the varbinds of a request, and returns its PDU header.
    pub(in crate::poll) fn ask(
        &self,
        plan: &Plan,
        shape: RequestShape,
        id: RequestId,
        encoder: &mut Encoder<'_>,
    ) -> Result<Pdu<'static>, EncodeError> {
        #[cfg(feature = "set")]
        if let Some(assignments) = plan.assignments() {
            return super::set::encode(assignments, id, encoder);
        }
        for &index in &self.pending[..shape.names().into()] {
            let (item, cursor) = (&plan.items()[index as usize], &self.cursors[index as usize]);
            let root = item.root.as_ber();
            match (shape.operation, cursor.state) {
                (Operation::Get, _) => encoder.ask(root, &[]),
                (_, State::Scalar) => encoder.ask(&root[..root.len() - 1], &[]),
                _ => encoder.ask(root, cursor.tail(item)),
            }?;
        }
        Ok(match shape.operation {
            Operation::Get => Pdu::Get(id),
            Operation::GetNext => Pdu::GetNext(id),
            Operation::GetBulk => Pdu::GetBulk {
                id,
                non_repeaters: shape.singles.into(),
                max_repetitions: shape.repetitions.into(),
            },
        })
    }
}

/// How many leading `widths` fit in `room` bytes, up to `most`, and their sum. The first is taken
/// even if it is too large, unless `most` is 0.
#[inline]
fn fitting(widths: impl Iterator<Item = u32>, most: u8, room: u32) -> (u8, u32) {
    let (mut count, mut sum) = (0, 0);
    for width in widths.take(most.into()) {
        if count > 0 && sum + width > room {
            break;
        }
        (count, sum) = (count + 1, sum + width);
    }
    (count, sum)
}
