//! Which objects answer a request (RFC 3416 section 4.2, RFC 1157 section 4.1).

use smallvec::SmallVec;

use crate::{
    oid::Oid,
    snmp::{Encoder, ErrorStatus, Pdu, Value, Version},
};

/// The error-status and error-index (counted from 1) of a request that fails.
pub(super) struct ErrorReply(pub(super) ErrorStatus, pub(super) usize);

/// One device's objects, addressed by their position in OID order.
pub(super) trait Objects {
    fn count(&self) -> usize;
    fn with_name<T>(&self, position: usize, read: impl FnOnce(Oid<'_>) -> T) -> T;
    /// How many objects have an OID less than or equal to `name`.
    fn count_through(&self, name: Oid<'_>) -> usize;
    fn is_counter64(&self, position: usize) -> bool;
    /// Encodes an object. Returns `None` if the reply must end before it, as when it does not fit.
    fn push(&self, position: usize, encoder: &mut Encoder<'_>) -> Option<()>;
}

/// Encodes the varbinds of one reply.
pub(super) struct Reply<'a, 'b, O> {
    pub(super) objects: &'a O,
    pub(super) version: Version,
    pub(super) encoder: &'a mut Encoder<'b>,
}

impl<O: Objects> Reply<'_, '_, O> {
    pub(super) fn fill(&mut self, pdu: Pdu<'_>, names: &[Oid<'_>]) -> Result<(), ErrorReply> {
        let v1 = self.version == Version::V1;
        match pdu {
            Pdu::GetBulk { non_repeaters, max_repetitions, .. } => {
                let (once, repeated) = names.split_at(names.len().min(non_repeaters as usize));
                // A GETBULK that does not fit is cut short, and that is no error.
                self.bulk(once, repeated, max_repetitions);
                Ok(())
            }
            Pdu::Set(_) if v1 => Err(ErrorReply(ErrorStatus::NO_SUCH_NAME, 1)),
            Pdu::Set(_) => Err(ErrorReply(ErrorStatus::NO_ACCESS, 1)),
            _ => names.iter().zip(1..).try_for_each(|(&name, index)| {
                let (found, otherwise) = match pdu {
                    Pdu::Get(_) => (self.exactly(name), Value::NoSuchObject),
                    _ => (self.after(name), Value::EndOfMibView),
                };
                match found {
                    Some(position) => self.objects.push(position, self.encoder),
                    None if v1 => return Err(ErrorReply(ErrorStatus::NO_SUCH_NAME, index)),
                    None => self.encoder.push(name, otherwise).ok(),
                }
                .ok_or(ErrorReply(ErrorStatus::TOO_BIG, 0))
            }),
        }
    }

    fn bulk(&mut self, once: &[Oid<'_>], repeated: &[Oid<'_>], repetitions: u32) -> Option<()> {
        let (objects, end) = (self.objects, self.objects.count());
        let mut cursors: SmallVec<[_; 16]> = once
            .iter()
            .chain(repeated)
            .map(|&name| (name, self.after(name).unwrap_or(end)))
            .collect();
        let mut advance = |cursors: &mut [(Oid<'_>, usize)], reached: &mut usize| {
            for (asked, next) in cursors.iter_mut() {
                if *next < end {
                    objects.push(*next, self.encoder)?;
                    *next += 1;
                    *reached += 1;
                } else {
                    let mut finish = |last: Oid<'_>| {
                        self.encoder.push(last.max(*asked), Value::EndOfMibView).ok()
                    };
                    match end.checked_sub(1) {
                        Some(last) => objects.with_name(last, finish),
                        None => finish(*asked),
                    }?;
                }
            }
            Some(())
        };
        let (once, repeated) = cursors.split_at_mut(once.len());
        advance(once, &mut 0)?;
        for _ in 0..repetitions {
            let mut reached = 0;
            advance(repeated, &mut reached)?;
            if reached == 0 {
                break;
            }
        }
        Some(())
    }

    /// v1 has no Counter64, so a v1 manager does not see those objects (RFC 3584 section 4.2.2.1).
    fn is_visible(&self, position: usize) -> bool {
        self.version != Version::V1 || !self.objects.is_counter64(position)
    }

    fn exactly(&self, name: Oid<'_>) -> Option<usize> {
        let position = self.objects.count_through(name).checked_sub(1)?;
        let is_it = self.objects.with_name(position, |found| found == name);
        (is_it && self.is_visible(position)).then_some(position)
    }

    fn after(&self, name: Oid<'_>) -> Option<usize> {
        let first = self.objects.count_through(name);
        (first..self.objects.count()).find(|&position| self.is_visible(position))
    }
}
