//! The request and reply exchange of a started poll: the outstanding request, its retries, and the
//! checks on its replies.

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{ids::Ids, slots::SlotIndex};
#[cfg(feature = "v3")]
use crate::{poll::SecurityFailure, snmp::Version};
use crate::{
    poll::{
        Config, Failure, Job, Learned, Plan, Stats, Target,
        collection::{Collection, PathLimits, Progress, RequestShape, RetrySize},
    },
    snmp::{DecodeError, Encoder, ErrorStatus, Header, Message, Oddities, Oddity, Pdu, RequestId},
};

/// The state of a poll from its first request on. It is reused for later polls, together with the
/// memory of its collection.
pub(super) struct Exchange {
    pub(super) collection: Collection,
    pub(super) started: Instant,
    /// The engine's total stall time when the poll started.
    pub(super) stalled_before: Duration,
    pub(super) requests: u32,
    /// How many times the outstanding request has been sent.
    pub(super) tries: u16,
    /// When the latest try of that request times out.
    pub(super) reply_by: Instant,
    /// The request-id and shape of each size in which that request was sent. A late reply to any of
    /// them is accepted.
    sent: [Option<(RequestId, RequestShape)>; RetrySize::COUNT],
    /// Why the last reply to that request was rejected, or why sending failed. If no usable reply
    /// follows, this is reported in place of a timeout.
    pub(super) last_failure: Option<Failure>,
    /// Whether the device has sent any reply during this poll, usable or not.
    pub(super) got_reply: bool,
    /// The total size of the poll's replies, in bytes.
    pub(super) received: usize,
    /// How many bytes this poll has added to the engine's `large_bytes`.
    pub(super) counted_bytes: usize,
}

impl Exchange {
    /// Starts a poll, reusing the allocations of `spare` if there is one.
    pub(super) fn start(
        spare: Option<Box<Self>>,
        now: Instant,
        stalled: Duration,
        plan: &Plan,
        learned: Learned,
    ) -> Box<Self> {
        let new = |collection| Self {
            collection,
            started: now,
            stalled_before: stalled,
            requests: 0,
            tries: 0,
            reply_by: now,
            sent: [None; RetrySize::COUNT],
            last_failure: None,
            got_reply: false,
            received: 0,
            counted_bytes: 0,
        };
        let mut exchange = match spare {
            Some(mut spare) => {
                *spare = new(std::mem::take(&mut spare.collection));
                spare
            }
            None => Box::new(new(Collection::default())),
        };
        exchange.collection.start(plan, learned);
        exchange
    }

    /// Writes the next try into `buffer`, and returns its id and length.
    #[inline]
    pub(super) fn write_try<T>(
        &mut self,
        #[cfg_attr(not(feature = "v3"), expect(unused_variables))] now: Instant,
        job: &Job<T>,
        retries: u8,
        ids: &mut Ids,
        slot: SlotIndex,
        buffer: &mut [u8],
    ) -> Result<(RequestId, usize), Failure> {
        let Job { target, plan, .. } = job;
        let (path, mut encoder) = (PathLimits::of(target), Encoder::new(buffer));
        let not_sent = |error| Failure::NotSent(Arc::new(io::Error::other(error)));
        #[cfg(feature = "v3")]
        if target.version == Version::V3 {
            target.user.as_ref().ok_or(Failure::Security(SecurityFailure::NoUser))?;
            let path = job.remote.limit_path(now, path);
            let (id, shape) = self.next_try(job, path, retries, ids, slot)?;
            let ask = |encoder: &mut Encoder<'_>| self.collection.ask(plan, shape, id, encoder);
            return Ok((id, job.remote.seal(now, id, encoder, ask).map_err(not_sent)?.len()));
        } else if target.user.is_some() {
            return Err(Failure::Security(SecurityFailure::UserWithoutV3));
        }
        let (id, shape) = self.next_try(job, path, retries, ids, slot)?;
        let pdu = self.collection.ask(plan, shape, id, &mut encoder).map_err(not_sent)?;
        let header = Header { version: target.version, community: target.community.expose(), pdu };
        Ok((id, encoder.finish(&header).map_err(not_sent)?.len()))
    }

    /// Chooses the request-id and shape of the next try. If that shape was sent before, its
    /// request-id is reused.
    #[inline]
    fn next_try<T>(
        &mut self,
        Job { target, plan, .. }: &Job<T>,
        path: PathLimits,
        retries: u8,
        ids: &mut Ids,
        slot: SlotIndex,
    ) -> Result<(RequestId, RequestShape), Failure> {
        let retry_size = RetrySize::of_try(self.tries as u8, retries);
        self.last_failure.take_if(|failure| matches!(failure, Failure::NotSent(_)));
        self.tries += 1;
        self.requests += 1;
        if let Some(same) = self.sent[retry_size as usize] {
            return Ok(same);
        }
        let shape = match self.sent[RetrySize::Whole as usize] {
            Some((_, first)) => self.collection.reshape(plan, path, first, retry_size),
            None => self.collection.shape(plan, path),
        };
        if let Some(&same) = self.sent.iter().flatten().find(|(_, sent)| *sent == shape) {
            return Ok(same);
        }
        let id = ids.issue(slot, target.small_request_ids).ok_or_else(|| {
            Failure::NotSent(Arc::new(io::Error::other(
                "too many devices with small request-ids are in flight",
            )))
        })?;
        Ok(*self.sent[retry_size as usize].insert((id, shape)))
    }

    /// Processes a v1 or v2c datagram that has one of this poll's request-ids. Returns whether it
    /// answered the request.
    #[inline]
    pub(super) fn receive_v1_v2c<T>(
        &mut self,
        Job { target, plan, .. }: &Job<T>,
        from: SocketAddr,
        id: RequestId,
        message: Result<Message<'_>, DecodeError>,
        stats: &mut Stats,
    ) -> bool {
        // A 15-bit id can match by chance, so check the community too. Devices that share an
        // address often differ in their community.
        let community = message.as_ref().map_or(&[][..], |message| message.header.community);
        if target.small_request_ids
            && !community.is_empty()
            && community != target.community.expose()
        {
            stats.strays += 1;
            return false;
        }
        if !self.accepts_source(target, from, stats) {
            return false;
        }
        #[cfg(feature = "v3")]
        if target.version == Version::V3 {
            self.refuse(Failure::Security(SecurityFailure::OtherLevel), stats);
            return false;
        }
        self.receive(plan, id, message, stats)
    }

    /// Checks the source address of a reply, and returns whether it is acceptable.
    #[inline]
    pub(super) fn accepts_source(
        &mut self,
        target: &Target,
        from: SocketAddr,
        stats: &mut Stats,
    ) -> bool {
        let mut oddities = Oddities::NONE;
        if from.ip() != target.address.ip() {
            oddities.insert(Oddity::OtherAddress);
        } else if from.port() != target.address.port() {
            oddities.insert(Oddity::OtherPort);
        }
        stats.count(oddities);
        let admitted = from.ip() == target.address.ip() || target.any_reply_address;
        match admitted {
            true => self.got_reply = true,
            false => self.refuse(Failure::OtherAddress(from.ip()), stats),
        }
        admitted
    }

    /// Counts a reply that cannot be used. The poll keeps waiting, because a valid reply may still
    /// arrive.
    #[cold]
    pub(super) fn refuse(&mut self, failure: Failure, stats: &mut Stats) {
        *match failure {
            Failure::OtherAddress(_) => &mut stats.refused,
            Failure::Malformed(_) => &mut stats.malformed,
            _ => &mut stats.unauthentic,
        } += 1;
        self.last_failure = Some(failure);
    }

    /// Reads the device's response, and returns whether it answered the request.
    pub(super) fn receive(
        &mut self,
        plan: &Plan,
        id: RequestId,
        message: Result<Message<'_>, DecodeError>,
        stats: &mut Stats,
    ) -> bool {
        let mut oddities = Oddities::NONE;
        let progress =
            message.map_or_else(Progress::Unreadable, |it| self.read(plan, id, &it, &mut oddities));
        stats.count(oddities);
        match progress {
            Progress::Answered(cut_short) => {
                stats.malformed += u64::from(cut_short.is_some());
                stats.replies += 1;
                true
            }
            Progress::Unreadable(error) => {
                self.refuse(Failure::Malformed(error), stats);
                false
            }
        }
    }

    fn read(
        &mut self,
        plan: &Plan,
        id: RequestId,
        message: &Message<'_>,
        oddities: &mut Oddities,
    ) -> Progress {
        let mut sent = self.sent.iter().flatten();
        let (Some(&(_, first)), Some(&(_, shape)), Pdu::Response { status, index, .. }) =
            (sent.clone().next(), sent.find(|(sent, _)| *sent == id), message.header.pdu)
        else {
            unreachable!("the engine passes on only responses, and only to the owner of their id")
        };
        *oddities |= message.oddities;
        #[cfg(feature = "set")]
        if let Some(assignments) = plan.assignments() {
            self.collection.read_set_response(assignments, status, index);
            return Progress::Answered(None);
        }
        if status != ErrorStatus::NO_ERROR {
            self.collection.read_error(plan, shape, status, index, oddities);
            return Progress::Answered(None);
        }
        let progress = self.collection.read(plan, shape, message.varbinds(), oddities);
        if matches!(progress, Progress::Answered(_)) {
            self.collection.note_answer(first, shape);
        }
        progress
    }

    /// Retires the request's ids. Any further reply to it is counted as a stray.
    #[inline]
    pub(super) fn close_request(&mut self, ids: &mut Ids, answered: bool) {
        let reply_outstanding = self.tries > answered.into();
        self.sent
            .iter_mut()
            .filter_map(Option::take)
            .for_each(|(id, _)| ids.retire(id, reply_outstanding));
        (self.tries, self.last_failure) = (0, None);
    }

    /// The failure to report when the retries are used up or the deadline has passed.
    pub(super) fn out_of_time(&mut self, at_deadline: bool) -> Failure {
        let silence = Failure::Timeout { tries: self.tries };
        self.last_failure.take().unwrap_or(if at_deadline && self.got_reply {
            Failure::Deadline
        } else {
            silence
        })
    }
}

/// When a poll must end, allowing for the time for which the engine was not driven since it
/// started.
pub(super) fn deadline(config: &Config, stalled: Duration, exchange: &Exchange) -> Instant {
    exchange.started + config.deadline + (stalled - exchange.stalled_before)
}
