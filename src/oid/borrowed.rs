//! [`Oid`]: an OID borrowed from a datagram or an [`OidBuf`](super::OidBuf).

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};

use super::{Arcs, OidError, arcs};

/// An SNMP object identifier that borrows its BER bytes.
///
/// OIDs are compared, hashed and printed by their arcs. An encoding that an agent has padded with
/// redundant bytes therefore equals the shortest one.
///
/// ```
/// use cablewatch::OidBuf;
///
/// let column: OidBuf = ".1.3.6.1.2.1.2.2.1.2".parse()?;
/// let cell = column.as_oid().join([16384])?;
/// assert!(cell.as_oid().starts_with(column.as_oid()));
/// assert!(cell > column.as_oid().join([16383])?);
/// assert_eq!(cell.to_string(), "1.3.6.1.2.1.2.2.1.2.16384");
/// # Ok::<(), cablewatch::oid::OidError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Oid<'a> {
    ber: &'a [u8],
    /// Whether some arc starts with a redundant `0x80` byte. The borrowed bytes cannot be
    /// normalised in place, so operations on such an OID take a slow path that decodes each arc.
    padded: bool,
}

impl<'a> Oid<'a> {
    /// `0.0`, SNMP's null name.
    pub const ZERO: Oid<'static> = Oid::trusted(&[0]);

    /// Checks the contents of a BER OBJECT IDENTIFIER, without its tag and length.
    ///
    /// # Errors
    ///
    /// If the bytes are empty or end inside an arc, an arc exceeds 32 bits, or there are more than
    /// [`MAX_ARCS`](super::MAX_ARCS) arcs.
    #[inline]
    pub fn from_ber(ber: &'a [u8]) -> Result<Self, OidError> {
        match Self::plain(ber) {
            Some(oid) => Ok(oid),
            None => arcs::check(ber).map(|checked| Self { ber, padded: checked.padded }),
        }
    }

    /// The fast path of `from_ber`. `None` means that the bytes need the full check.
    #[inline(always)]
    pub(crate) fn plain(ber: &'a [u8]) -> Option<Self> {
        arcs::is_plain(ber).then_some(Self::trusted(ber))
    }

    /// Wraps bytes that are known to be valid and in their shortest form.
    #[inline]
    pub(crate) const fn trusted(ber: &'a [u8]) -> Self {
        Self { ber, padded: false }
    }

    /// The BER bytes, or `None` if they are padded.
    #[inline]
    pub(crate) fn shortest(self) -> Option<&'a [u8]> {
        (!self.padded).then_some(self.ber)
    }

    /// The BER bytes with any padding removed.
    pub(crate) fn shortest_bytes(self) -> impl Iterator<Item = u8> + Clone + 'a {
        let mut between_arcs = true;
        self.ber.iter().copied().filter(move |&byte| {
            let padding = between_arcs && byte == 0x80;
            between_arcs = padding || byte < 0x80;
            !padding
        })
    }

    /// The arcs, of which there are at least two.
    #[inline]
    pub fn arcs(self) -> Arcs<'a> {
        Arcs::of_name(self.ber)
    }

    /// Whether this name is `prefix` or lies below it.
    #[inline]
    pub fn starts_with(self, prefix: Oid<'_>) -> bool {
        self.strip_prefix(prefix).is_some()
    }

    /// The arcs that follow `prefix`: for a table's cell below its column, the row's index.
    #[inline]
    pub fn strip_prefix(self, prefix: Oid<'_>) -> Option<Arcs<'a>> {
        if self.padded | prefix.padded {
            let mut arcs = self.arcs();
            return prefix.arcs().all(|arc| arcs.next() == Some(arc)).then_some(arcs);
        }
        self.ber.strip_prefix(prefix.ber).map(Arcs::of_tail)
    }
}

impl PartialEq for Oid<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        if self.padded | other.padded {
            self.arcs().eq(other.arcs())
        } else {
            self.ber == other.ber
        }
    }
}

impl Eq for Oid<'_> {}

impl Ord for Oid<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self.padded | other.padded {
            self.arcs().cmp(other.arcs())
        } else {
            arcs::compare(self.ber, other.ber)
        }
    }
}

impl PartialOrd for Oid<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Oid<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.shortest() {
            Some(ber) => ber.hash(state),
            None => self.to_buf().as_ber().hash(state),
        }
    }
}

impl fmt::Debug for Oid<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Oid({self})")
    }
}
