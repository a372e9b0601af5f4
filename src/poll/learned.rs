//! The state that one poll of a device passes on to the next.

/// The request size that a device can handle, and whether it answered its last poll. It takes ten
/// bytes.
///
/// A poller keeps nothing about a device between polls. Pass this from each
/// [`Outcome`](super::Outcome) to the device's next [`Job`](super::Job), so that an agent that
/// cannot handle large requests is not sent them in every poll. A learned limit expires after a
/// number of polls, so an upgraded agent gets large requests again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Learned {
    pub(super) size: RequestSize,
    /// A smaller size that was answered once after a larger request timed out. It is not used as
    /// the limit yet, because the timeout may have been packet loss.
    suspected: RequestSize,
    /// How many more polls `size` applies to.
    polls_left: u8,
    /// How many times in a row a limit has proved necessary, up to 3.
    confirmations: u8,
    /// The rows of the device's longest column, plus one for the varbind past its end. 0 if
    /// unknown.
    pub(super) depth: u16,
    pub(super) silent: bool,
    /// Whether the device was marked silent after a single request with no retries, which may have
    /// been packet loss.
    pub(super) may_be_loss: bool,
}

const _: () = assert!(size_of::<Learned>() <= 10);

/// The largest request to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RequestSize {
    pub(super) bulk: bool,
    /// The most varbinds to ask for at once.
    pub(super) varbinds: u8,
}

impl RequestSize {
    /// More varbinds than fit a frame.
    pub(super) const FULL: Self = Self { bulk: true, varbinds: u8::MAX };
    /// A number of varbinds so small that the size of the reply is rarely a problem for an agent.
    pub(super) const FEW: u8 = 8;

    pub(super) fn at_most(self, varbinds: u8) -> Self {
        Self { varbinds: self.varbinds.min(varbinds).max(1), ..self }
    }
}

impl Default for RequestSize {
    fn default() -> Self {
        Self::FULL
    }
}

impl Learned {
    /// Whether the device sent no reply at all. Its next poll then counts against
    /// [`Limits::retrying`](super::Limits::retrying) from the start, unless this was its first
    /// silent poll and the limits had allowed it no retries.
    pub fn was_silent(&self) -> bool {
        self.silent
    }

    pub(super) fn is_probably_dead(&self) -> bool {
        self.silent && !self.may_be_loss
    }

    /// Counts one poll towards the expiry of the limit. An expired limit becomes the suspected
    /// size, so a single further timeout restores it.
    pub(super) fn age(&mut self) {
        match self.polls_left.checked_sub(1) {
            Some(left) => self.polls_left = left,
            None if self.size != RequestSize::FULL => {
                self.suspected = std::mem::take(&mut self.size)
            }
            None => {}
        }
    }

    /// Sets the limit after the agent has answered tooBig.
    pub(super) fn set_limit_from_too_big(&mut self, size: RequestSize) {
        (self.size, self.polls_left) = (size, u8::MAX);
    }

    /// Sets the limit for 4 polls. Each time that it proves necessary again, it lasts four times as
    /// long.
    pub(super) fn adopt(&mut self, size: RequestSize) {
        self.polls_left = [4, 16, 64, u8::MAX][usize::from(self.confirmations)];
        self.confirmations = (self.confirmations + 1).min(3);
        (self.size, self.suspected) = (size, RequestSize::FULL);
    }

    /// Records that a request was answered only after it was made smaller. The second time in a
    /// row, this is taken as a size limit and not as packet loss.
    pub(super) fn answered_smaller(&mut self, size: RequestSize) {
        match self.suspected {
            RequestSize::FULL => self.suspected = size,
            earlier => self.adopt(size.max(earlier)),
        }
    }

    /// Records that a request of this size was answered without being made smaller.
    #[inline]
    pub(super) fn answered(&mut self, size: RequestSize) {
        if size > self.suspected || size.varbinds > self.suspected.varbinds {
            (self.suspected, self.confirmations) = (RequestSize::FULL, 0);
        }
    }
}
