//! A table row's index, and decoding its parts (RFC 2578 section 7.7).

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    ops::Deref,
};

use smallvec::SmallVec;

use super::OidBuf;

/// The arcs that follow a column's name and identify a row. It dereferences to them, and prints as
/// dotted text.
///
/// ```
/// use std::net::Ipv4Addr;
/// use cablewatch::oid::Index;
///
/// // ipNetToMediaTable is indexed by an interface and an address.
/// let index = Index::from_iter([2, 192, 0, 2, 7]);
/// assert_eq!(index.decode(), Some((2, Ipv4Addr::new(192, 0, 2, 7))));
/// assert_eq!(index.decode::<u32>(), None);
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index(SmallVec<[u32; 8]>);

impl Index {
    /// Decodes the whole index as a `T`. Use a tuple for an index of several parts. Returns `None`
    /// if the arcs do not encode a `T`, or if arcs are left over. [`FromIndex`] lists the supported
    /// types.
    pub fn decode<T: FromIndex>(&self) -> Option<T> {
        let mut arcs = self.iter().copied();
        T::take(&mut arcs).filter(|_| arcs.next().is_none())
    }
}

impl Deref for Index {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0
    }
}

impl FromIterator<u32> for Index {
    fn from_iter<I: IntoIterator<Item = u32>>(arcs: I) -> Self {
        Self(arcs.into_iter().collect())
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Vec::from_iter(self.iter().map(u32::to_string)).join("."))
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Index({self})")
    }
}

/// A type that a part of an index can be read as.
///
/// | In the MIB | Type | Arcs |
/// |---|---|---|
/// | INTEGER, Unsigned32 | `u32` | one |
/// | OCTET STRING of any size | `Vec<u8>`, or `String` for UTF-8 | a length, then one for each byte |
/// | The same, marked IMPLIED | [`Implied<Vec<u8>>`](Implied), `Implied<String>` | all that remain |
/// | OCTET STRING of a fixed size | `[u8; N]`; a MacAddress is `[u8; 6]` | `N` |
/// | IpAddress | `Ipv4Addr` | 4 |
/// | Ipv6Address | `Ipv6Addr` | 16 |
/// | InetAddress | `IpAddr`; its InetAddressType is a `u32` before it | a length, then 4 or 16 |
/// | OBJECT IDENTIFIER | [`OidBuf`] | a length, then that many |
/// | Several parts | a tuple of up to six | each part in turn |
pub trait FromIndex: Sized {
    /// Takes one value from the front of `arcs`, or returns `None` if they do not start with one.
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self>;
}

/// The last part of an index, where the MIB marks it IMPLIED: it has no length in front.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Implied<T>(pub T);

fn take_byte(arcs: &mut impl Iterator<Item = u32>) -> Option<u8> {
    arcs.next()?.try_into().ok()
}

impl FromIndex for u32 {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        arcs.next()
    }
}

impl<const N: usize> FromIndex for [u8; N] {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        let mut bytes = [0; N];
        for byte in &mut bytes {
            *byte = take_byte(arcs)?;
        }
        Some(bytes)
    }
}

impl FromIndex for Vec<u8> {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        (0..arcs.next()?).map(|_| take_byte(arcs)).collect()
    }
}

impl FromIndex for String {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        Self::from_utf8(Vec::take(arcs)?).ok()
    }
}

impl FromIndex for Implied<Vec<u8>> {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        arcs.map(|arc| arc.try_into().ok()).collect::<Option<_>>().map(Self)
    }
}

impl FromIndex for Implied<String> {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        String::from_utf8(Implied::<Vec<u8>>::take(arcs)?.0).ok().map(Self)
    }
}

impl FromIndex for Ipv4Addr {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        <[u8; 4]>::take(arcs).map(Self::from)
    }
}

impl FromIndex for Ipv6Addr {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        <[u8; 16]>::take(arcs).map(Self::from)
    }
}

impl FromIndex for IpAddr {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        match arcs.next()? {
            4 => Ipv4Addr::take(arcs).map(Self::V4),
            16 => Ipv6Addr::take(arcs).map(Self::V6),
            _ => None,
        }
    }
}

impl FromIndex for OidBuf {
    fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
        Self::from_arcs((0..arcs.next()?).map(|_| arcs.next()).collect::<Option<Vec<_>>>()?).ok()
    }
}

macro_rules! tuples {
    ($(($($part:ident)+))+) => {$(
        impl<$($part: FromIndex),+> FromIndex for ($($part,)+) {
            fn take(arcs: &mut impl Iterator<Item = u32>) -> Option<Self> {
                Some(($($part::take(arcs)?,)+))
            }
        }
    )+};
}

tuples!((A B) (A B C) (A B C D) (A B C D E) (A B C D E F));
