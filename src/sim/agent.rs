//! What a simulated device holds, and how it answers (RFC 3416 section 4.2, RFC 1157 section 4.1).

use std::{fmt, io::Write, sync::Arc, time::Duration};

use smallvec::SmallVec;

use super::{Model, mix, model::Computed, request::Request};
use crate::{
    oid::{Oid, OidBuf},
    snmp::{Encoder, ErrorStatus, Header, Pdu, Value, Version},
};

/// The objects of a simulated device. One agent serves a whole fleet, and is cheap to clone.
#[derive(Clone)]
pub struct Agent(Source);

#[derive(Clone)]
enum Source {
    /// In OID order.
    Listed(Arc<[Object]>),
    Computed(Arc<dyn Model>),
}

#[derive(Clone)]
pub(super) struct Object {
    pub(super) name: OidBuf,
    pub(super) content: Content,
}

/// A value, or the rule that gives it for a device and a time.
#[derive(Clone)]
pub(super) enum Content {
    Plain(Value<'static>),
    String(Box<[u8]>),
    Opaque(Box<[u8]>),
    Oid(OidBuf),
    Uptime {
        start: u32,
    },
    /// Each device counts at its own speed, up to `per_second`.
    Counter {
        start: u64,
        per_second: u32,
        wide: bool,
    },
    /// Each device has its own level, within `spread` of `centre`.
    Level {
        centre: i32,
        spread: u16,
    },
    DeviceName,
    DeviceMac,
}

/// Whose values are read, and when.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) device: u32,
    pub(super) centiseconds: u64,
}

impl Moment {
    pub(super) fn new(device: u32, elapsed: Duration) -> Self {
        Self { device, centiseconds: (elapsed.as_millis() / 10) as u64 }
    }
}

/// A request fails with this status at this varbind, counted from 1.
struct Refusal(ErrorStatus, usize);

impl Agent {
    /// Serves whatever `model` says that each device holds.
    pub fn computed(model: Arc<dyn Model>) -> Self {
        Self(Source::Computed(model))
    }

    pub(super) fn listing(objects: Vec<Object>) -> Self {
        Self(Source::Listed(objects.into()))
    }

    /// Answers one datagram into `buffer`, as device number `device` would after running for `elapsed`.
    ///
    /// This is the simulator without its sockets and clock. It accepts any community, and stays
    /// silent for anything but a well-formed request. A GETBULK is cut to fit `buffer`.
    pub fn answer<'b>(
        &self,
        datagram: &[u8],
        device: u32,
        elapsed: Duration,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let request = Request::parse(datagram)?;
        self.respond(&request, &request.names()?, Moment::new(device, elapsed), buffer)
    }

    pub(super) fn respond<'b>(
        &self,
        request: &Request<'_>,
        names: &[Oid<'_>],
        moment: Moment,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let (version, community) = (request.version, request.community().as_bytes());
        let header = |status, index: usize| {
            let pdu = Pdu::Response { id: request.id, status, index: index as u32 };
            Header { version, community, pdu }
        };
        let mut encoder = Encoder::new(buffer).leaving_room_for(community);
        let message = match self.fill(version, request.pdu, names, moment, &mut encoder)? {
            Ok(()) => encoder.finish(&header(ErrorStatus::NO_ERROR, 0)),
            Err(Refusal(status, index)) => {
                let echoed = if (version, status) == (Version::V2c, ErrorStatus::TOO_BIG) {
                    &[]
                } else {
                    names
                };
                header(status, index).encode(echoed.iter().map(|&name| (name, Value::Null)), buffer)
            }
        };
        let len = message.ok()?.len();
        Some(&buffer[..len])
    }

    /// Encodes the varbinds that answer a request. `None` if the device stays silent.
    fn fill(
        &self,
        version: Version,
        pdu: Pdu<'_>,
        names: &[Oid<'_>],
        moment: Moment,
        encoder: &mut Encoder<'_>,
    ) -> Option<Result<(), Refusal>> {
        match &self.0 {
            Source::Listed(objects) => {
                let objects = &Listed { objects, moment };
                Some(Reply { objects, version, encoder }.fill(pdu, names))
            }
            Source::Computed(model) => {
                let mut answer = None;
                model.lend(moment.device, &mut |mib| {
                    let objects = &Computed::new(mib);
                    let filled =
                        Reply { objects, version, encoder: &mut *encoder }.fill(pdu, names);
                    let is_cut_bulk = filled.is_ok() && objects.gave_any.get();
                    answer = (!objects.hung.get() || is_cut_bulk).then_some(filled);
                });
                answer
            }
        }
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut agent = f.debug_struct("Agent");
        match &self.0 {
            Source::Listed(objects) => agent.field("objects", &objects.len()).finish(),
            Source::Computed(_) => agent.finish_non_exhaustive(),
        }
    }
}

/// What a reply is made from: one device's objects, by their positions in OID order.
pub(super) trait Objects {
    fn count(&self) -> usize;
    fn with_name<T>(&self, position: usize, read: impl FnOnce(Oid<'_>) -> T) -> T;
    /// How many have this name or an earlier one.
    fn count_through(&self, name: Oid<'_>) -> usize;
    fn is_counter64(&self, position: usize) -> bool;
    /// `None` if the reply has to end before this object.
    fn push(&self, position: usize, encoder: &mut Encoder<'_>) -> Option<()>;
}

struct Reply<'a, 'b, O> {
    objects: &'a O,
    version: Version,
    encoder: &'a mut Encoder<'b>,
}

impl<O: Objects> Reply<'_, '_, O> {
    fn fill(&mut self, pdu: Pdu<'_>, names: &[Oid<'_>]) -> Result<(), Refusal> {
        let v1 = self.version == Version::V1;
        match pdu {
            Pdu::GetBulk { non_repeaters, max_repetitions, .. } => {
                let (once, repeated) = names.split_at(names.len().min(non_repeaters as usize));
                // A GETBULK that does not fit is cut short, and that is no error.
                self.bulk(once, repeated, max_repetitions);
                Ok(())
            }
            Pdu::Set(_) if v1 => Err(Refusal(ErrorStatus::NO_SUCH_NAME, 1)),
            Pdu::Set(_) => Err(Refusal(ErrorStatus::NO_ACCESS, 1)),
            _ => names.iter().zip(1..).try_for_each(|(&name, index)| {
                let (found, otherwise) = match pdu {
                    Pdu::Get(_) => (self.exactly(name), Value::NoSuchObject),
                    _ => (self.after(name), Value::EndOfMibView),
                };
                match found {
                    Some(position) => self.objects.push(position, self.encoder),
                    None if v1 => return Err(Refusal(ErrorStatus::NO_SUCH_NAME, index)),
                    None => self.encoder.push(name, otherwise).ok(),
                }
                .ok_or(Refusal(ErrorStatus::TOO_BIG, 0))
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

struct Listed<'a> {
    objects: &'a [Object],
    moment: Moment,
}

impl Objects for Listed<'_> {
    fn count(&self) -> usize {
        self.objects.len()
    }

    fn with_name<T>(&self, position: usize, read: impl FnOnce(Oid<'_>) -> T) -> T {
        read(self.objects[position].name.as_oid())
    }

    fn count_through(&self, name: Oid<'_>) -> usize {
        self.objects.partition_point(|object| object.name.as_oid() <= name)
    }

    fn is_counter64(&self, position: usize) -> bool {
        matches!(
            self.objects[position].content,
            Content::Plain(Value::Counter64(_)) | Content::Counter { wide: true, .. }
        )
    }

    #[inline]
    fn push(&self, position: usize, encoder: &mut Encoder<'_>) -> Option<()> {
        let Object { name, content } = &self.objects[position];
        let Moment { device, centiseconds } = self.moment;
        let own = || mix(device.into(), position as u64) & 0xffff;
        let mut text = [0; 16];
        let value = match *content {
            Content::Plain(value) => value,
            Content::String(ref bytes) => Value::OctetString(bytes),
            Content::Opaque(ref bytes) => Value::Opaque(bytes),
            Content::Oid(ref oid) => Value::Oid(oid.as_oid()),
            Content::Uptime { start } => {
                Value::TimeTicks((u64::from(start) + u64::from(device) + centiseconds) as u32)
            }
            Content::Counter { start, per_second, wide } => {
                // From half of the top speed up, so that every counter moves.
                let per_100_seconds = (u64::from(per_second) * 100 * (own() | 0x8000)) >> 16;
                let count = start.wrapping_add(per_100_seconds.wrapping_mul(centiseconds) / 10_000);
                if wide { Value::Counter64(count) } else { Value::Counter32(count as u32) }
            }
            Content::Level { centre, spread } => {
                let offset = (own() * (2 * u64::from(spread) + 1)) >> 16;
                Value::Integer(centre - i32::from(spread) + offset as i32)
            }
            Content::DeviceName => {
                let mut unused = &mut text[..];
                write!(unused, "cm-{device}").ok()?;
                let unused = unused.len();
                Value::OctetString(&text[..text.len() - unused])
            }
            Content::DeviceMac => {
                text[0] = 0x02; // locally administered
                text[2..6].copy_from_slice(&device.to_be_bytes());
                Value::OctetString(&text[..6])
            }
        };
        encoder.push(name.as_oid(), value).ok()
    }
}
