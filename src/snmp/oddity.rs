//! The ways in which real agents depart from the standard, each of which is tolerated and counted.

use std::{fmt, ops::BitOrAssign};

macro_rules! oddities {
    ($($(#[$doc:meta])+ $variant:ident $name:literal,)+) => {
        /// Something that an agent should not have done.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Oddity {
            $($(#[$doc])+ $variant,)+
        }

        impl Oddity {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// A name in snake case, fit for a metric's label.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

oddities! {
    /// A value was empty, wrongly sized or of no known type, and became `Invalid`.
    InvalidValue "invalid_value",
    /// A negative INTEGER came as its unsigned 32-bit pattern.
    UnsignedInteger "unsigned_integer",
    /// A Counter32 or TimeTicks had more than 32 bits. The low ones were kept.
    WideCounter "wide_counter",
    /// An OID had no bytes, and was read as `0.0`.
    EmptyOid "empty_oid",
    /// An arc started with a redundant `0x80` byte.
    PaddedArc "padded_arc",
    /// An OID had more than 128 arcs.
    LongOid "long_oid",
    /// An IpAddress held an IPv6 address.
    Ipv6Address "ipv6_address",
    /// Extra bytes followed the message or a part of it.
    TrailingBytes "trailing_bytes",
    /// A string claimed more bytes than its varbind held.
    OverlongString "overlong_string",
    /// The community was empty.
    EmptyCommunity "empty_community",
    /// A v1 message held a Counter64.
    Counter64InV1 "counter64_in_v1",
    /// A v3 message had reserved bits of msgFlags set.
    ReservedFlags "reserved_flags",
    /// A GET was answered under a name that was not asked for.
    OtherName "other_name",
    /// A GET or GETNEXT was answered with fewer varbinds than it had, or any request with none.
    MissingVarbind "missing_varbind",
    /// A walk's rows came out of order.
    OutOfOrder "out_of_order",
    /// A walk returned a name twice.
    RepeatedName "repeated_name",
    /// An error-index named no varbind of the request.
    BadErrorIndex "bad_error_index",
    /// A reply came from another port than the request went to.
    OtherPort "other_port",
    /// A reply came from another address than the request went to.
    OtherAddress "other_address",
}

/// A set of [`Oddity`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Oddities(u32);

const _: () = assert!(Oddity::ALL.len() <= u32::BITS as usize);

impl Oddities {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Whether nothing was odd.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether `oddity` is in the set.
    pub fn contains(self, oddity: Oddity) -> bool {
        self.0 & 1 << oddity as u32 != 0
    }

    /// The members.
    pub fn iter(self) -> impl Iterator<Item = Oddity> {
        Oddity::ALL.iter().copied().filter(move |&oddity| self.contains(oddity))
    }

    #[inline]
    pub(crate) fn insert(&mut self, oddity: Oddity) {
        self.0 |= 1 << oddity as u32;
    }
}

impl BitOrAssign for Oddities {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl fmt::Debug for Oddities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
