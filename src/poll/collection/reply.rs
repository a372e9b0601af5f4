//! Reading a reply's varbinds into the cursors of the items that were requested.

use smallvec::SmallVec;

use super::{
    Collection, RequestShape, State,
    cursor::{Cursor, WalkStep},
    shape::Operation,
};
use crate::{
    oid::Oid,
    poll::{
        Failure, Plan,
        learned::RequestSize,
        plan::{Item, Kind},
    },
    snmp::{DecodeError, ErrorStatus, Oddities, Oddity, Varbind, Varbinds},
};

/// The result of reading a reply.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::poll) enum Progress {
    /// The request was answered. If there is an error, only the varbinds before it were used.
    Answered(Option<DecodeError>),
    /// Nothing in the reply could be used, and nothing changed.
    Unreadable(DecodeError),
}

/// Reads a reply's varbinds with their encoded sizes, and collects oddities and any decoding error.
struct VarbindReader<'a> {
    varbinds: Varbinds<'a>,
    oddities: Oddities,
    error: Option<DecodeError>,
}

impl<'a> VarbindReader<'a> {
    #[inline(always)]
    fn next(&mut self) -> Option<(Varbind<'a>, usize)> {
        let before = self.varbinds.remaining();
        let varbind = self.varbinds.next()?.map_err(|error| self.error = Some(error)).ok()?;
        self.oddities |= varbind.oddities;
        Some((varbind, before - self.varbinds.remaining()))
    }
}

/// Tracks which column the next repeated varbind belongs to. A GETBULK reply cycles through the
/// requested columns, one row at a time.
#[derive(Clone, Copy)]
struct ColumnRotation<'a> {
    columns: &'a [u32],
    at: usize,
    left: usize,
}

impl ColumnRotation<'_> {
    #[inline(always)]
    fn current(&self) -> Option<usize> {
        self.columns.get(self.at).filter(|_| self.left > 0).map(|&index| index as usize)
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.at = if self.at + 1 == self.columns.len() { 0 } else { self.at + 1 };
        self.left -= 1;
    }

    /// Consumes varbinds for as long as the fast path accepts them, and returns how many it took.
    /// This is the poller's hottest loop. It is a separate function and works on local copies, so
    /// that the compiler keeps its state in registers.
    #[inline(never)]
    fn take_plain_rows(
        &mut self,
        items: &[Item],
        cursors: &mut [Cursor],
        varbinds: &mut Varbinds<'_>,
    ) -> u32 {
        let (mut rotation, mut rest) = (*self, varbinds.clone());
        while let Some(index) = rotation.current()
            && cursors[index].state == State::Walking
            && cursors[index].take_next_row(&items[index], &mut rest)
        {
            rotation.advance();
        }
        let taken = self.left - rotation.left;
        (*self, *varbinds) = (rotation, rest);
        taken as u32
    }
}

impl Collection {
    /// Records whether the agent answered the original request or only a smaller retry. Over
    /// several requests this distinguishes a size limit in the agent from packet loss.
    #[inline]
    pub(in crate::poll) fn note_answer(&mut self, first: RequestShape, answered: RequestShape) {
        if answered == first {
            return self.learned.answered(first.size());
        }
        self.learned.answered_smaller(match (first.operation, answered.varbinds()) {
            // The last retry asks for a single varbind, which is probably far below the agent's
            // real limit. So lower the limit by one step and not all the way.
            (Operation::GetBulk, 1) => RequestSize { bulk: false, varbinds: RequestSize::FEW }
                .at_most(self.learned.size.varbinds),
            (_, 1) => self.learned.size.at_most((first.varbinds() / 2).min(RequestSize::FEW)),
            (_, varbinds) => self.learned.size.at_most(varbinds),
        });
    }

    /// Reads a reply whose error-status is noError.
    pub(in crate::poll) fn read(
        &mut self,
        plan: &Plan,
        shape: RequestShape,
        varbinds: Varbinds<'_>,
        oddities: &mut Oddities,
    ) -> Progress {
        let mut reader = VarbindReader { varbinds, oddities: *oddities, error: None };
        let used = match shape.operation {
            Operation::Get => self.read_by_name(plan.items(), shape, &mut reader),
            _ => self.read_by_position(plan.items(), shape, &mut reader),
        };
        *oddities = reader.oddities;
        if let (0, Some(error)) = (used, reader.error) {
            return Progress::Unreadable(error);
        }
        if used == 0 || (shape.operation != Operation::GetBulk && used < shape.names().into()) {
            oddities.insert(Oddity::MissingVarbind);
        }
        match used {
            0 => self.read_empty_reply(plan.items(), shape),
            _ => self.last_reply_was_empty = false,
        }
        self.finish_probe(shape);
        self.sort_pending();
        Progress::Answered(reader.error)
    }

    /// Reads a reply to a GETNEXT or GETBULK, in which only the position of a varbind says which
    /// item it answers. Returns how many varbinds were read.
    ///
    /// If the agent omits a varbind, the later ones shift to the wrong items, and each would look
    /// like the end of its walk. So an end is accepted only if a shift cannot explain it.
    fn read_by_position(
        &mut self,
        items: &[Item],
        shape: RequestShape,
        reader: &mut VarbindReader<'_>,
    ) -> u32 {
        let asked = &self.pending[..shape.names().into()];
        let mut used = 0;
        for (position, &index) in asked[..shape.singles.into()].iter().enumerate() {
            let Some((Varbind { name, value, .. }, wire)) = reader.next() else { return used };
            let (item, cursor) = (&items[index as usize], &mut self.cursors[index as usize]);
            used += 1;
            if name == item.root {
                cursor.set(item, &item.root, value, wire);
                self.values += cursor.rows;
            } else if is_inside_any(items, &asked[position + 1..], name) && !value.is_exception() {
                // This is either the successor of a missing scalar, or the answer to a later item
                // in a shifted reply. A GET for the scalar settles it.
                cursor.state = State::Exact;
                return used;
            } else if value.is_exception() || name > item.root.as_oid() {
                // The agent returned a later OID or an exception, so it does not have the scalar.
                cursor.end(item);
            } else {
                // The requested OID itself, or an earlier one, says nothing about the scalar. Read
                // it with GET.
                reader.oddities.insert(Oddity::OutOfOrder);
                cursor.state = State::Exact;
            }
        }
        used + self.read_rows(items, shape, reader)
    }

    fn read_rows(
        &mut self,
        items: &[Item],
        shape: RequestShape,
        reader: &mut VarbindReader<'_>,
    ) -> u32 {
        let columns = &self.pending[shape.singles.into()..shape.names().into()];
        let all = columns.len() * usize::from(shape.repetitions);
        let mut rotation = ColumnRotation { columns, at: 0, left: all };
        // Each column that ended in this reply, with the position of the varbind that ended it.
        let mut ends = SmallVec::<[(u32, u16); 64]>::new();
        // Columns that failed in a GETBULK reply. They are tried again without GETBULK.
        let (mut failed, is_bulk) =
            (SmallVec::<[u32; 8]>::new(), shape.operation == Operation::GetBulk);
        let trusted_varbinds = loop {
            self.values += rotation.take_plain_rows(items, &mut self.cursors, &mut reader.varbinds);
            let read = all - rotation.left;
            let Some(index) = rotation.current() else { break all };
            let Some((Varbind { name, value, .. }, wire)) = reader.next() else {
                // The reply stops within a row, so the ends in that row are not trusted. If it is
                // the first row, limit the next request to as many varbinds as arrived.
                if read == rotation.at && !ends.is_empty() {
                    self.split = Some(read as u8);
                }
                break read - rotation.at;
            };
            let earlier_columns = &columns[..rotation.at];
            rotation.advance();
            let cursor = &mut self.cursors[index];
            if cursor.state != State::Walking {
                continue;
            }
            match cursor.walk(&items[index], name, value, wire) {
                WalkStep::Kept => self.values += 1,
                WalkStep::Ended => {
                    ends.push((index as u32, read as u16));
                    // A walk cannot continue into an earlier column, so the reply's varbinds have
                    // shifted.
                    let went_back = !value.is_exception() && name < items[index].root.as_oid();
                    if went_back && is_inside_any(items, earlier_columns, name) {
                        reader.oddities.insert(Oddity::MissingVarbind);
                        self.split = Some(1);
                        break 0;
                    }
                    // If the agent returns no values at all, or an earlier OID in the first row,
                    // the cause may be a broken GETBULK and not an empty column.
                    let is_doubtful = went_back || value.is_exception() && self.values == 0;
                    if is_bulk && is_doubtful && cursor.rows == 0 {
                        failed.push(index as u32);
                    }
                }
                WalkStep::KeptOutOfOrder => {
                    self.values += 1;
                    reader.oddities.insert(Oddity::OutOfOrder);
                }
                WalkStep::Repeated => {
                    reader.oddities.insert(Oddity::RepeatedName);
                    match is_bulk {
                        true => failed.push(index as u32),
                        false => {
                            _ = self
                                .failure
                                .get_or_insert(Failure::RepeatedName { name: name.to_buf() })
                        }
                    }
                }
            }
        };
        for (index, _) in
            ends.into_iter().filter(|&(_, read)| usize::from(read) >= trusted_varbinds)
        {
            self.cursors[index as usize].state = State::Walking;
        }
        let used = (all - rotation.left) as u32;
        failed.into_iter().for_each(|index| self.retry_without_bulk(index, State::Walking));
        used
    }

    /// Reads a reply to a GET. Varbinds are matched by OID, because some agents omit varbinds. The
    /// omitted items stay pending and are requested again.
    fn read_by_name(
        &mut self,
        items: &[Item],
        shape: RequestShape,
        reader: &mut VarbindReader<'_>,
    ) -> u32 {
        let asked = &self.pending[..shape.names().into()];
        let mut used = 0;
        while let Some((Varbind { name, value, .. }, wire)) = reader.next() {
            let index = item_for_name(items, name).filter(|&index| {
                asked.contains(&(index as u32)) && self.cursors[index].state < State::Done
            });
            if index.is_none_or(|index| name != items[index].root) {
                reader.oddities.insert(Oddity::OtherName);
            }
            if let Some(index) = index {
                self.cursors[index].set(&items[index], &name.to_buf(), value, wire);
                self.values += self.cursors[index].rows;
                used += 1;
            }
        }
        used
    }

    /// Handles a noError reply without usable varbinds. That does not mean the end of a table, so a
    /// smaller request is tried once. A second such reply in a row fails the items.
    #[cold]
    fn read_empty_reply(&mut self, items: &[Item], shape: RequestShape) {
        let is_get = shape.operation == Operation::Get;
        let fewer = (shape.names() / 2).clamp(1, RequestSize::FEW);
        self.last_reply_was_empty = !self.last_reply_was_empty;
        match self.last_reply_was_empty {
            true if is_get => self.split = Some(fewer),
            true => self.learned.adopt(RequestSize { bulk: false, varbinds: fewer }),
            false => {
                self.fail(Failure::EmptyReply {
                    name: items[self.pending[0] as usize].root.clone(),
                });
                (self.split, self.learned.size) = (None, self.first_size);
                self.abandon(if is_get { shape.names().into() } else { self.pending.len() });
            }
        }
    }

    /// Reads a reply with an error-status. Every branch makes the next request smaller or ends an
    /// item, so the poll always makes progress.
    #[cold]
    pub(in crate::poll) fn read_error(
        &mut self,
        plan: &Plan,
        shape: RequestShape,
        status: ErrorStatus,
        index: u32,
        oddities: &mut Oddities,
    ) {
        let fewer_rows = shape.singles + shape.columns * (shape.repetitions / 2);
        let half = if shape.repetitions > 1 { fewer_rows } else { shape.names() / 2 };
        let named = (1..=shape.names().into()).contains(&index).then(|| index as usize - 1);
        let about_a_name =
            !matches!(status, ErrorStatus::TOO_BIG | ErrorStatus::AUTHORIZATION_ERROR);
        if about_a_name && named.is_none() {
            oddities.insert(Oddity::BadErrorIndex);
        }
        match (status, named) {
            (ErrorStatus::AUTHORIZATION_ERROR, _) => {
                self.refuse(plan, 0, status);
                self.abandon(self.pending.len());
            }
            (ErrorStatus::TOO_BIG, _) if half > 0 => {
                self.learned.set_limit_from_too_big(self.learned.size.at_most(half))
            }
            (ErrorStatus::TOO_BIG, _) => {
                // A single value is too big for a reply. That is no reason to limit requests for
                // the other items, so restore the size limit.
                self.learned.size = self.first_size;
                self.refuse_unless_bulk(plan, shape, 0, status);
            }
            // Fail the item only if the request had a single row. With more repetitions the request
            // is halved instead, so that the rows before the faulty one are still read.
            (_, Some(position)) if shape.repetitions <= 1 => {
                self.refuse_unless_bulk(plan, shape, position, status)
            }
            _ if half == 0 => self.refuse_unless_bulk(plan, shape, 0, status),
            _ => self.split = Some(half),
        }
        self.finish_probe(shape);
        self.sort_pending();
    }

    /// Fails the pending item at `position`. If the request was a GETBULK, the item is first tried
    /// once more without GETBULK.
    fn refuse_unless_bulk(
        &mut self,
        plan: &Plan,
        shape: RequestShape,
        position: usize,
        status: ErrorStatus,
    ) {
        let item = self.pending[position];
        match shape.operation {
            Operation::GetBulk if !self.bulk_ruled_out => {
                self.retry_without_bulk(item, self.cursors[item as usize].state);
                self.split = Some(position as u8 + 1);
            }
            _ => self.refuse(plan, position, status),
        }
    }

    /// Ends the pending item at `position`, which the agent will not answer.
    fn refuse(&mut self, plan: &Plan, position: usize, status: ErrorStatus) {
        let index = self.pending[position] as usize;
        let (item, cursor) = (&plan.items()[index], &mut self.cursors[index]);
        // The GET for the root of an empty subtree was speculative: the root may not be an object.
        let was_speculative = item.kind == Kind::Subtree && cursor.state == State::Exact;
        if status == ErrorStatus::NO_SUCH_NAME
            || (was_speculative && status == ErrorStatus::GEN_ERR)
        {
            cursor.end(item);
        } else {
            cursor.state = State::Failed;
            self.fail(Failure::Refused { status, name: item.root.clone() });
        }
        self.split = None;
    }

    /// Gives up on the first `count` pending items.
    fn abandon(&mut self, count: usize) {
        for &index in &self.pending[..count] {
            self.cursors[index as usize].state = State::Failed;
        }
    }
}

fn is_inside_any(items: &[Item], among: &[u32], name: Oid<'_>) -> bool {
    item_for_name(items, name).is_some_and(|index| among.contains(&(index as u32)))
}

/// The index of the item that a varbind of a GET reply belongs to: the item with that OID, or else
/// the item whose OID is a prefix of it, as when an agent answers `x` with `x.0`.
fn item_for_name(items: &[Item], name: Oid<'_>) -> Option<usize> {
    let index = items.partition_point(|item| item.root.as_oid() <= name).checked_sub(1)?;
    name.starts_with(items[index].root.as_oid()).then_some(index)
}
