//! What one poll of a device tells the next.

/// The sizes that a device copes with, and whether it answered. It takes ten bytes.
///
/// A poller keeps nothing about a device between polls. Pass this from each
/// [`Outcome`](super::Outcome) to the device's next [`Job`](super::Job), and a fussy agent is not
/// tried with large requests every time. Limits wear off, so an upgraded agent is noticed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Learned {
    pub(super) size: Size,
    /// A smaller size that worked after silence, once. That may have been a lost packet.
    suspected: Size,
    polls_left: u8,
    confirmations: u8,
    /// The varbinds that it took to see the end of its longest column; 0 if unknown.
    pub(super) depth: u16,
    pub(super) silent: bool,
    /// The silence was one request, without retries, so it may be just a lost packet.
    pub(super) may_be_loss: bool,
}

const _: () = assert!(size_of::<Learned>() <= 10);

/// The largest request to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    pub(super) bulk: bool,
    /// The most varbinds to ask for at once.
    pub(super) varbinds: u8,
}

impl Size {
    /// More varbinds than fit a frame.
    pub(super) const FULL: Self = Self { bulk: true, varbinds: u8::MAX };
    /// So few varbinds that their size is rarely an agent's trouble.
    pub(super) const FEW: u8 = 8;

    pub(super) fn at_most(self, varbinds: u8) -> Self {
        Self { varbinds: self.varbinds.min(varbinds).max(1), ..self }
    }
}

impl Default for Size {
    fn default() -> Self {
        Self::FULL
    }
}

impl Learned {
    /// Whether the device sent nothing at all. Its next poll then counts as a retry from the start,
    /// unless this was its first silence and the caps had left it no retries.
    pub fn was_silent(&self) -> bool {
        self.silent
    }

    pub(super) fn is_probably_dead(&self) -> bool {
        self.silent && !self.may_be_loss
    }

    /// Ages the limit by one poll. When it has worn off, one more silence brings it back.
    pub(super) fn age(&mut self) {
        match self.polls_left.checked_sub(1) {
            Some(left) => self.polls_left = left,
            None if self.size != Size::FULL => self.suspected = std::mem::take(&mut self.size),
            None => {}
        }
    }

    /// The agent has said that anything larger is too big.
    pub(super) fn told(&mut self, size: Size) {
        (self.size, self.polls_left) = (size, u8::MAX);
    }

    /// Keeps `size` for 4 polls, and four times as long whenever it proves necessary again.
    pub(super) fn adopt(&mut self, size: Size) {
        self.polls_left = [4, 16, 64, u8::MAX][usize::from(self.confirmations)];
        self.confirmations = (self.confirmations + 1).min(3);
        (self.size, self.suspected) = (size, Size::FULL);
    }

    /// A request got a reply only once it was made smaller. Twice in a row, that is not loss.
    pub(super) fn answered_smaller(&mut self, size: Size) {
        match self.suspected {
            Size::FULL => self.suspected = size,
            earlier => self.adopt(size.max(earlier)),
        }
    }

    /// A request of this size got a reply as it was.
    #[inline]
    pub(super) fn answered(&mut self, size: Size) {
        if size > self.suspected || size.varbinds > self.suspected.varbinds {
            (self.suspected, self.confirmations) = (Size::FULL, 0);
        }
    }
}
