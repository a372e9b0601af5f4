//! An owned SNMP name, and parsing one from text.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    str::FromStr,
};

use smallvec::SmallVec;

use super::{Arcs, MAX_ARCS, Oid, OidError, arcs::push_arc};

/// The BER bytes of an OID. Nearly every OID of a table cell fits in the 24 inline bytes.
pub(crate) type Ber = SmallVec<[u8; 24]>;

/// An SNMP object identifier that owns its bytes. [`oid!`](crate::oid!) writes one as a constant.
///
/// A name of up to 24 bytes on the wire is held inline, and needs no allocation.
///
/// ```
/// use cablewatch::OidBuf;
///
/// let uptime: OidBuf = "1.3.6.1.2.1.1.3.0".parse()?;
/// assert_eq!(uptime, OidBuf::from_arcs([1, 3, 6, 1, 2, 1, 1, 3, 0])?);
/// assert_eq!(uptime.as_ber(), [0x2b, 6, 1, 2, 1, 1, 3, 0]);
/// # Ok::<(), cablewatch::oid::OidError>(())
/// ```
#[derive(Clone)]
pub struct OidBuf(Bytes);

#[derive(Clone)]
enum Bytes {
    Built(Ber),
    /// From [`oid!`](crate::oid!).
    Constant(&'static [u8]),
}

impl OidBuf {
    /// Builds a name from its arcs.
    ///
    /// # Errors
    ///
    /// If there are fewer than two arcs or more than [`MAX_ARCS`], or if BER cannot encode the
    /// first two (see [`OidError::BadRoot`]).
    pub fn from_arcs(arcs: impl IntoIterator<Item = u32>) -> Result<Self, OidError> {
        Self::collect(arcs.into_iter().map(Ok))
    }

    #[inline]
    fn collect(mut arcs: impl Iterator<Item = Result<u32, OidError>>) -> Result<Self, OidError> {
        let mut next = || arcs.next().unwrap_or(Err(OidError::TooFewArcs));
        let (first, second) = (next()?, next()?);
        if first > 2 || (first < 2 && second > 39) {
            return Err(OidError::BadRoot);
        }
        let mut ber = Ber::new();
        push_arc(&mut ber, u64::from(first) * 40 + u64::from(second));
        for (arc, count) in arcs.zip(3..) {
            if count > MAX_ARCS {
                return Err(OidError::TooManyArcs);
            }
            match arc? {
                small @ ..0x80 => ber.push(small as u8),
                large => push_arc(&mut ber, large.into()),
            }
        }
        Ok(Self::trusted(ber))
    }

    /// Wraps bytes that are known to be valid and in their shortest form.
    #[inline]
    pub(crate) fn trusted(ber: Ber) -> Self {
        Self(Bytes::Built(ber))
    }

    /// Like [`trusted`](Self::trusted), but usable in a constant.
    pub(super) const fn constant(ber: &'static [u8]) -> Self {
        Self(Bytes::Constant(ber))
    }

    /// The borrowed form.
    #[inline]
    pub fn as_oid(&self) -> Oid<'_> {
        Oid::trusted(self.as_ber())
    }

    /// The arcs, of which there are at least two.
    #[inline]
    pub fn arcs(&self) -> Arcs<'_> {
        self.as_oid().arcs()
    }

    /// Whether this name is `prefix` or lies below it. The prefix is an [`Oid`] or an `&OidBuf`.
    #[inline]
    pub fn starts_with<'p>(&self, prefix: impl Into<Oid<'p>>) -> bool {
        self.as_oid().starts_with(prefix.into())
    }

    /// The arcs that follow `prefix`: for a table's cell below its column, the row's index.
    #[inline]
    pub fn strip_prefix<'p>(&self, prefix: impl Into<Oid<'p>>) -> Option<Arcs<'_>> {
        self.as_oid().strip_prefix(prefix.into())
    }

    /// This name with more arcs after it.
    ///
    /// # Errors
    ///
    /// [`OidError::TooManyArcs`] beyond [`MAX_ARCS`].
    pub fn join(&self, arcs: impl IntoIterator<Item = u32>) -> Result<Self, OidError> {
        self.as_oid().join(arcs)
    }

    /// The contents of the BER encoding, in their shortest form.
    #[inline]
    pub fn as_ber(&self) -> &[u8] {
        match &self.0 {
            Bytes::Built(ber) => ber,
            Bytes::Constant(ber) => ber,
        }
    }
}

/// Parses dotted decimal text, with or without a leading dot.
impl FromStr for OidBuf {
    type Err = OidError;

    fn from_str(text: &str) -> Result<Self, OidError> {
        let text = text.strip_prefix('.').unwrap_or(text);
        Self::collect(DottedArcs { rest: Some(text.as_bytes()), count: 0 })
    }
}

/// Reads the numbers of dotted text in one pass.
struct DottedArcs<'a> {
    /// The text still to parse, or `None` after the last number.
    rest: Option<&'a [u8]>,
    count: u16,
}

impl Iterator for DottedArcs<'_> {
    type Item = Result<u32, OidError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let text = self.rest.take()?;
        self.count += 1;
        let (mut rest, mut number, arc) = (text, 0, self.count);
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            (number, rest) = ((number * 10 + u64::from(digit - b'0')).min(1 << 32), after);
        }
        match rest {
            _ if rest.len() == text.len() => return Some(Err(OidError::NotANumber { arc })),
            [] => {}
            [b'.', after @ ..] => self.rest = Some(after),
            _ => return Some(Err(OidError::NotANumber { arc })),
        }
        Some(number.try_into().map_err(|_| OidError::ArcTooLarge { arc }))
    }
}

impl Oid<'_> {
    /// This name with more arcs after it.
    ///
    /// # Errors
    ///
    /// [`OidError::TooManyArcs`] beyond [`MAX_ARCS`].
    pub fn join(self, arcs: impl IntoIterator<Item = u32>) -> Result<OidBuf, OidError> {
        OidBuf::from_arcs(self.arcs().chain(arcs))
    }

    /// An owned copy.
    pub fn to_buf(self) -> OidBuf {
        OidBuf::trusted(match self.shortest() {
            Some(ber) => Ber::from_slice(ber),
            None => self.shortest_bytes().collect(),
        })
    }
}

impl From<Oid<'_>> for OidBuf {
    fn from(oid: Oid<'_>) -> Self {
        oid.to_buf()
    }
}

impl<'a> From<&'a OidBuf> for Oid<'a> {
    fn from(oid: &'a OidBuf) -> Self {
        oid.as_oid()
    }
}

impl PartialEq for OidBuf {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.as_ber() == other.as_ber()
    }
}

impl Eq for OidBuf {}

impl Hash for OidBuf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_ber().hash(state);
    }
}

impl PartialEq<OidBuf> for Oid<'_> {
    fn eq(&self, other: &OidBuf) -> bool {
        *self == other.as_oid()
    }
}

impl PartialEq<Oid<'_>> for OidBuf {
    fn eq(&self, other: &Oid<'_>) -> bool {
        self.as_oid() == *other
    }
}

impl Ord for OidBuf {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_oid().cmp(&other.as_oid())
    }
}

impl PartialOrd for OidBuf {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for OidBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_oid().fmt(f)
    }
}

impl fmt::Debug for OidBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_oid().fmt(f)
    }
}
