//! A started poll's conversation with its device: the request in flight, its tries, and its replies.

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
        Failure, Job, Learned, Plan, Stats, Target,
        collection::{Carrier, Collection, Progress, Shape, Shrink},
    },
    snmp::{DecodeError, Encoder, ErrorStatus, Header, Message, Oddities, Oddity, Pdu, RequestId},
};

/// Sessions are reused, with the memory of their collections.
pub(super) struct Session {
    pub(super) collection: Collection,
    pub(super) started: Instant,
    /// How much time the engine had excused when the poll started.
    pub(super) excused_before: Duration,
    pub(super) requests: u32,
    /// How often the unanswered request has been sent.
    pub(super) tries: u16,
    /// When the wait for its last try ends.
    pub(super) reply_by: Instant,
    /// Its id and shape at each size that it was sent in. A late reply to any of them is good.
    sent: [Option<(RequestId, Shape)>; Shrink::COUNT],
    /// What came instead of a usable reply to it.
    pub(super) instead: Option<Failure>,
    pub(super) heard: bool,
    /// The bytes of all its replies.
    pub(super) received: usize,
    /// Its share of the engine's count of memory in large polls.
    pub(super) charged: usize,
}

impl Session {
    /// Starts a poll, in the memory of an ended one if there is one.
    pub(super) fn start(
        spare: Option<Box<Self>>,
        now: Instant,
        excused: Duration,
        plan: &Plan,
        learned: Learned,
    ) -> Box<Self> {
        let new = |collection| Self {
            collection,
            started: now,
            excused_before: excused,
            requests: 0,
            tries: 0,
            reply_by: now,
            sent: [None; Shrink::COUNT],
            instead: None,
            heard: false,
            received: 0,
            charged: 0,
        };
        let mut session = match spare {
            Some(mut spare) => {
                *spare = new(std::mem::take(&mut spare.collection));
                spare
            }
            None => Box::new(new(Collection::default())),
        };
        session.collection.start(plan, learned);
        session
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
        let (carrier, mut encoder) = (Carrier::of(target), Encoder::new(buffer));
        let not_sent = |error| Failure::NotSent(Arc::new(io::Error::other(error)));
        #[cfg(feature = "v3")]
        if target.version == Version::V3 {
            target.user.as_ref().ok_or(Failure::Security(SecurityFailure::NoUser))?;
            let carrier = job.remote.narrow(now, carrier);
            let (id, shape) = self.next_try(job, carrier, retries, ids, slot)?;
            let ask = |encoder: &mut Encoder<'_>| self.collection.ask(plan, shape, id, encoder);
            return Ok((id, job.remote.seal(now, id, encoder, ask).map_err(not_sent)?.len()));
        } else if target.user.is_some() {
            return Err(Failure::Security(SecurityFailure::UserWithoutV3));
        }
        let (id, shape) = self.next_try(job, carrier, retries, ids, slot)?;
        let pdu = self.collection.ask(plan, shape, id, &mut encoder).map_err(not_sent)?;
        let header = Header { version: target.version, community: target.community.expose(), pdu };
        Ok((id, encoder.finish(&header).map_err(not_sent)?.len()))
    }

    /// Chooses the next try's id and shape. A try of a size already sent is the same request again.
    #[inline]
    fn next_try<T>(
        &mut self,
        Job { target, plan, .. }: &Job<T>,
        carrier: Carrier,
        retries: u8,
        ids: &mut Ids,
        slot: SlotIndex,
    ) -> Result<(RequestId, Shape), Failure> {
        let shrink = Shrink::of_try(self.tries as u8, retries);
        self.instead.take_if(|failure| matches!(failure, Failure::NotSent(_)));
        self.tries += 1;
        self.requests += 1;
        if let Some(same) = self.sent[shrink as usize] {
            return Ok(same);
        }
        let shape = match self.sent[Shrink::Whole as usize] {
            Some((_, first)) => self.collection.reshape(plan, carrier, first, shrink),
            None => self.collection.shape(plan, carrier),
        };
        if let Some(&same) = self.sent.iter().flatten().find(|(_, sent)| *sent == shape) {
            return Ok(same);
        }
        let id = ids.issue(slot, target.small_request_ids).ok_or_else(|| {
            Failure::NotSent(Arc::new(io::Error::other(
                "too many devices with small request-ids are in flight",
            )))
        })?;
        Ok(*self.sent[shrink as usize].insert((id, shape)))
    }

    /// Takes a v1 or v2c datagram that bears one of this session's ids, and says whether it answered
    /// the request.
    #[inline]
    pub(super) fn receive_plain<T>(
        &mut self,
        Job { target, plan, .. }: &Job<T>,
        from: SocketAddr,
        id: RequestId,
        message: Result<Message<'_>, DecodeError>,
        stats: &mut Stats,
    ) -> bool {
        // A small id says little, and devices that share an address often differ by community.
        let community = message.as_ref().map_or(&[][..], |message| message.header.community);
        if target.small_request_ids
            && !community.is_empty()
            && community != target.community.expose()
        {
            stats.strays += 1;
            return false;
        }
        if !self.admits(target, from, stats) {
            return false;
        }
        #[cfg(feature = "v3")]
        if target.version == Version::V3 {
            self.refuse(Failure::Security(SecurityFailure::OtherLevel), stats);
            return false;
        }
        self.receive(plan, id, message, stats)
    }

    /// Whether a reply may come from this address.
    #[inline]
    pub(super) fn admits(&mut self, target: &Target, from: SocketAddr, stats: &mut Stats) -> bool {
        let mut oddities = Oddities::NONE;
        if from.ip() != target.address.ip() {
            oddities.insert(Oddity::OtherAddress);
        } else if from.port() != target.address.port() {
            oddities.insert(Oddity::OtherPort);
        }
        stats.count(oddities);
        let admitted = from.ip() == target.address.ip() || target.any_reply_address;
        match admitted {
            true => self.heard = true,
            false => self.refuse(Failure::OtherAddress(from.ip()), stats),
        }
        admitted
    }

    /// Counts a reply that cannot be used. The wait goes on, since another may yet come through whole.
    #[cold]
    pub(super) fn refuse(&mut self, failure: Failure, stats: &mut Stats) {
        *match failure {
            Failure::OtherAddress(_) => &mut stats.refused,
            Failure::Malformed(_) => &mut stats.malformed,
            _ => &mut stats.unauthentic,
        } += 1;
        self.instead = Some(failure);
    }

    /// Reads the device's response, and says whether it answered the request.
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

    /// Forgets the request, so that further replies to it are strays.
    #[inline]
    pub(super) fn close_request(&mut self, ids: &mut Ids, answered: bool) {
        let reply_outstanding = self.tries > answered.into();
        self.sent
            .iter_mut()
            .filter_map(Option::take)
            .for_each(|(id, _)| ids.retire(id, reply_outstanding));
        (self.tries, self.instead) = (0, None);
    }

    /// Why the poll ends if time runs out now.
    pub(super) fn out_of_time(&mut self, at_deadline: bool) -> Failure {
        let silence = Failure::Timeout { tries: self.tries };
        self.instead.take().unwrap_or(if at_deadline && self.heard {
            Failure::Deadline
        } else {
            silence
        })
    }
}
