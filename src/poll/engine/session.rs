//! A started poll's conversation with its device: the request in flight, its tries, and its replies.

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{ids::Ids, slots::SlotIndex};
use crate::{
    poll::{
        Failure, Learned, Plan, Stats, Target,
        collection::{Collection, Progress, Shape, Shrink},
    },
    snmp::{DecodeError, ErrorStatus, Message, Oddities, Oddity, Pdu, RequestId},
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
    instead: Option<Failure>,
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

    /// Chooses the next try's id and shape. A try of a size already sent is the same datagram again.
    #[inline]
    pub(super) fn next_try(
        &mut self,
        target: &Target,
        plan: &Plan,
        retries: u8,
        ids: &mut Ids,
        slot: SlotIndex,
    ) -> Result<(RequestId, Shape), Failure> {
        let shrink = Shrink::of_try(self.tries as u8, retries);
        self.tries += 1;
        self.requests += 1;
        if let Some(same) = self.sent[shrink as usize] {
            return Ok(same);
        }
        let shape = match self.sent[Shrink::Whole as usize] {
            Some((_, first)) => self.collection.reshape(plan, target, first, shrink),
            None => self.collection.shape(plan, target),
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

    /// Takes a datagram that bears one of this session's ids, and says whether it answered the request.
    pub(super) fn receive(
        &mut self,
        target: &Target,
        plan: &Plan,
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
        let mut oddities = Oddities::NONE;
        let answered = if from.ip() != target.address.ip() && !target.any_reply_address {
            stats.refused += 1;
            self.instead = Some(Failure::OtherAddress(from.ip()));
            false
        } else {
            self.heard = true;
            let progress = message
                .map_or_else(Progress::Unreadable, |it| self.read(plan, id, &it, &mut oddities));
            stats.malformed += u64::from(progress != Progress::Answered(None));
            // The wait goes on, since a smaller retry may come through whole.
            if let Progress::Unreadable(error) = progress {
                self.instead = Some(Failure::Malformed(error));
            }
            matches!(progress, Progress::Answered(_))
        };
        if from.ip() != target.address.ip() {
            oddities.insert(Oddity::OtherAddress);
        } else if from.port() != target.address.port() {
            oddities.insert(Oddity::OtherPort);
        }
        stats.count(oddities);
        stats.replies += u64::from(answered);
        answered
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
