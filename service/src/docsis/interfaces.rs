//! A short list of a modem's interfaces, which is filled column by column.

/// The most interfaces of one kind. A channel id is one byte, so no modem has more.
const MAX_INTERFACES: usize = 256;

/// The values of one interface.
pub(super) trait Indexed {
    fn new(if_index: u32) -> Self;
    fn if_index(&self) -> u32;
}

#[derive(Clone, Debug, Default)]
pub(super) struct Interfaces<T> {
    pub all: Vec<T>,
    /// Where the next lookup tries first: the position after the previous match. All columns list
    /// their rows in the same order, so this is nearly always right.
    next: usize,
    /// The highest ifIndex in `all`. A higher one must be new, and needs no search.
    highest: u32,
    /// Whether an interface was dropped because there were already [`MAX_INTERFACES`].
    pub has_overflowed: bool,
}

impl<T: Indexed> Interfaces<T> {
    /// Finds the interface with this ifIndex, or adds it. Returns `None` if there are too many.
    #[inline(always)]
    pub fn at(&mut self, if_index: u32) -> Option<&mut T> {
        if self.all.get(self.next).is_none_or(|interface| interface.if_index() != if_index) {
            return self.find_or_insert(if_index);
        }
        self.next += 1;
        self.all.get_mut(self.next - 1)
    }

    /// Like [`at`](Self::at), for a caller that expects the interface at `position`.
    #[inline(always)]
    pub fn near(&mut self, position: usize, if_index: u32) -> Option<&mut T> {
        if self.all.get(position).is_some_and(|interface| interface.if_index() == if_index) {
            return self.all.get_mut(position);
        }
        self.find_or_insert(if_index)
    }

    #[inline]
    fn find_or_insert(&mut self, if_index: u32) -> Option<&mut T> {
        let found = match self.all.is_empty() || if_index > self.highest {
            true => None,
            false => self.all.iter().position(|interface| interface.if_index() == if_index),
        };
        let position = found.unwrap_or(self.all.len());
        if found.is_none() && position < MAX_INTERFACES {
            self.highest = if position == 0 { if_index } else { self.highest.max(if_index) };
            self.all.push(T::new(if_index));
        }
        self.has_overflowed |= position == MAX_INTERFACES;
        self.next = position + 1;
        self.all.get_mut(position)
    }

    pub fn clear(&mut self) {
        self.all.clear();
        self.has_overflowed = false;
    }
}
