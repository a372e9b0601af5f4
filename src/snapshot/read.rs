//! Reading a snapshot without copying its bytes.

use std::{fmt, iter::FusedIterator};

use super::{
    cell::{self, step},
    error::{SnapshotError, VERSION},
    varint,
};
use crate::{
    oid::{self, Arcs, Ber, Oid, OidBuf},
    snmp::Value,
};

/// One poll's values, borrowed from their bytes.
///
/// ```
/// use cablewatch::Snapshot;
///
/// # let column: cablewatch::OidBuf = "1.3.6.1.2.1.2.2.1.10".parse()?;
/// # let mut builder = cablewatch::snapshot::SnapshotBuilder::new();
/// # let cell = column.as_oid().join([4])?;
/// # builder.push_run(column.as_oid(), [(cell.as_oid(), cablewatch::Value::Counter32(7))])?;
/// # let stored = builder.finish().into_bytes();
/// for column in Snapshot::from_bytes(&stored)?.runs().filter(|run| run.is_complete()) {
///     let mut rows = column.values();
///     while let Some((index, value)) = rows.next_with_index() {
///         assert_eq!((index.last(), value.as_integer()), (Some(4), Some(7)));
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Snapshot<'a>(&'a [u8]);

impl<'a> Snapshot<'a> {
    /// Checks stored bytes from end to end, so that reading them cannot fail.
    ///
    /// # Errors
    ///
    /// If the bytes are damaged, or of a format version that this release does not know.
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, SnapshotError> {
        Self::from_trusted_bytes(bytes)?.check().ok_or(SnapshotError::Damaged)
    }

    /// Like [`from_bytes`](Self::from_bytes), but checks only the version, and so takes no time.
    /// Use it for bytes that your own checksum has protected since they were written.
    ///
    /// If the bytes are damaged after all, reading ends early or gives wrong names and values.
    /// Comparing such names is harmless, but formatting one may panic.
    ///
    /// # Errors
    ///
    /// If the bytes are empty, or of a format version that this release does not know.
    #[inline]
    pub fn from_trusted_bytes(bytes: &'a [u8]) -> Result<Self, SnapshotError> {
        match bytes.first() {
            Some(&VERSION) => Ok(Self(bytes)),
            Some(&other) => Err(SnapshotError::UnknownVersion(other)),
            None => Err(SnapshotError::Damaged),
        }
    }

    fn check(self) -> Option<Self> {
        let follows = |name: &[u8], before: &[u8]| {
            Oid::from_ber(name).is_ok_and(|name| name.shortest().is_some())
                && oid::compare(name, before).is_gt()
        };
        let (mut runs, mut last_name) = (self.runs(), Ber::new());
        while !runs.rest.is_empty() {
            let run = runs.next().filter(|run| follows(run.root.as_ber(), &last_name))?;
            let mut values = run.values();
            while let Some(first_byte) = values.rest.first() {
                let (step, is_first) = (first_byte >> 4, values.rest.len() == run.body.len());
                let before = (step == step::EXPLICIT).then(|| Ber::from_slice(&values.name));
                values.advance()?;
                // Only an explicit name needs checking. `advance` already ensures that a small step
                // increases the last arc without overflowing its byte.
                let in_order = before.is_none_or(|before| follows(&values.name, &before));
                (in_order && (step != step::ROOT || is_first)).then_some(())?;
            }
            last_name = values.name;
        }
        Some(self)
    }

    pub(super) fn trusted(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes, for storing.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The runs in OID order. Skipping a run does not decode it.
    pub fn runs(self) -> Runs<'a> {
        Runs { rest: &self.0[1..], root: Ber::new() }
    }

    /// Every name and value, in OID order.
    pub fn values(self) -> impl Iterator<Item = (OidBuf, Value<'a>)> {
        self.runs().flat_map(|run| run.values())
    }

    /// The value of one name.
    pub fn get(self, name: Oid<'_>) -> Option<Value<'a>> {
        self.runs()
            .filter(|run| name.starts_with(run.root()))
            .flat_map(|run| run.values())
            .find_map(|(found, value)| (found == name).then_some(value))
    }
}

impl fmt::Debug for Snapshot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.values()).finish()
    }
}

/// An iterator over a snapshot's runs.
#[derive(Clone, Debug)]
#[must_use = "an iterator does nothing until it is consumed"]
pub struct Runs<'a> {
    rest: &'a [u8],
    root: Ber,
}

impl<'a> Iterator for Runs<'a> {
    type Item = Run<'a>;

    #[inline]
    fn next(&mut self) -> Option<Run<'a>> {
        apply_name_delta(&mut self.rest, &mut self.root, 0)?;
        let len_and_complete = varint::read(&mut self.rest)?;
        let body = self.rest.split_off(..(len_and_complete >> 1).try_into().ok()?)?;
        let root = OidBuf::trusted(Ber::from_slice(&self.root));
        Some(Run { root, complete: len_and_complete & 1 == 1, body })
    }
}

impl FusedIterator for Runs<'_> {}

/// The values that were read for one requested OID or subtree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run<'a> {
    pub(super) root: OidBuf,
    pub(super) complete: bool,
    pub(super) body: &'a [u8],
}

impl<'a> Run<'a> {
    /// The OID that was requested. Every name in the run equals it or lies below it.
    #[inline]
    pub fn root(&self) -> Oid<'_> {
        self.root.as_oid()
    }

    /// Whether the run was read to its end. A complete run without values means that the device
    /// does not have the object.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Whether it has no values.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.body.is_empty()
    }

    /// The names and values, in OID order.
    #[inline]
    pub fn values(&self) -> Values<'a> {
        Values::new(&self.root, self.body)
    }
}

/// An iterator over a run's names and values. It allocates only for a name of more than 24 bytes.
#[derive(Clone, Debug)]
#[must_use = "an iterator does nothing until it is consumed"]
pub struct Values<'a> {
    rest: &'a [u8],
    name: Ber,
    root_len: usize,
}

impl<'a> Values<'a> {
    #[inline]
    pub(super) fn new(root: &OidBuf, body: &'a [u8]) -> Self {
        Self { rest: body, name: Ber::from_slice(root.as_ber()), root_len: root.as_ber().len() }
    }

    /// The next value with only the arcs after the run's root: for a column, the row's index. This
    /// is faster than [`Iterator::next`], since it copies no name.
    #[inline(always)]
    pub fn next_with_index(&mut self) -> Option<(Arcs<'_>, Value<'a>)> {
        let value = self.advance()?;
        Some((Arcs::of_tail(&self.name[self.root_len..]), value))
    }

    /// The remaining values without their names, which saves reconstructing the names.
    #[inline]
    pub fn without_names(self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let mut rest = self.rest;
        std::iter::from_fn(move || {
            let (step, value) = cell::read(&mut rest)?;
            if step == step::EXPLICIT {
                varint::read(&mut rest).and_then(|_| cell::counted(&mut rest))?;
            }
            Some(value)
        })
    }

    #[inline(always)]
    fn advance(&mut self) -> Option<Value<'a>> {
        let (step, value) = cell::read(&mut self.rest)?;
        match step {
            step::ROOT => {}
            step::EXPLICIT => apply_name_delta(&mut self.rest, &mut self.name, self.root_len)?,
            _ => {
                let last = self.name[self.root_len..].last_mut()?;
                *last = last.checked_add(step).filter(|&last| last < 0x80)?;
            }
        }
        Some(value)
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = (OidBuf, Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let value = self.advance()?;
        Some((OidBuf::trusted(Ber::from_slice(&self.name)), value))
    }
}

impl FusedIterator for Values<'_> {}

/// Reads a name delta from `bytes` and applies it to `name`. The first `fixed` bytes of `name` are
/// not affected.
#[inline]
fn apply_name_delta(bytes: &mut &[u8], name: &mut Ber, fixed: usize) -> Option<()> {
    let kept =
        usize::try_from(varint::read(bytes)?).ok().filter(|&kept| kept <= name.len() - fixed)?;
    name.truncate(fixed + kept);
    // A delta is usually one or two bytes, too few to justify the two `memmove` calls of
    // `extend_from_slice`.
    name.extend(cell::counted(bytes)?.iter().copied());
    // An arc takes at most five bytes. Without a limit, damaged bytes could make every name huge.
    (name.len() <= 5 * oid::MAX_ARCS).then_some(())
}
