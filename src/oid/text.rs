//! Formatting SNMP OIDs as dotted text, using the table of the numbers 0 to 999.

use std::fmt;

use super::{MAX_ARCS, Oid, table};

const WIDEST_ARC: usize = "4294967295.".len();

/// A buffer that holds the text of any [`Oid`]. It is nearly 3 KiB, so reuse it.
///
/// ```
/// # use cablewatch::{OidBuf, oid::OidText};
/// let name: OidBuf = "1.3.6.1.4.1.4491.2".parse()?;
/// let mut text = OidText::new();
/// assert_eq!(text.render(name.as_oid()), "1.3.6.1.4.1.4491.2");
/// # Ok::<(), cablewatch::oid::OidError>(())
/// ```
#[derive(Clone)]
pub struct OidText([u8; MAX_ARCS * WIDEST_ARC]);

impl OidText {
    /// An empty buffer.
    pub const fn new() -> Self {
        Self([0; MAX_ARCS * WIDEST_ARC])
    }

    /// The dotted text of `oid`, with no leading dot.
    #[inline]
    pub fn render(&mut self, oid: Oid<'_>) -> &str {
        self.render_arcs(oid.arcs())
    }

    /// The dotted text of part of a name, such as a row's index.
    #[inline]
    pub fn render_arcs(&mut self, arcs: super::Arcs<'_>) -> &str {
        render(&mut self.0, arcs)
    }
}

impl Default for OidText {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for OidText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OidText(..)")
    }
}

impl fmt::Display for Oid<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Each byte encodes at most one arc, except the first, which encodes two. So a short OID
        // fits a small buffer, and the 3 KiB `OidText` is not needed.
        match self.shortest() {
            Some(ber) if ber.len() < 24 => f.pad(render(&mut [0; 24 * WIDEST_ARC], self.arcs())),
            _ => f.pad(OidText::new().render(*self)),
        }
    }
}

#[inline]
#[expect(unsafe_code, reason = "the format benchmark: checking for UTF-8 doubles the time")]
fn render<'t>(text: &'t mut [u8], arcs: super::Arcs<'_>) -> &'t str {
    let mut at = 0;
    for arc in arcs {
        if arc < 1000 {
            let section = table::section(arc);
            text[at..at + 4].copy_from_slice(&section.text);
            at += section.len;
        } else {
            let end = at + arc.ilog10() as usize + 1;
            text[at..end].iter_mut().rfold(arc, |rest, digit| {
                *digit = b'0' + (rest % 10) as u8;
                rest / 10
            });
            text[end] = b'.';
            at = end + 1;
        }
    }
    // SAFETY: the loop has written every byte before `at`, each as a digit or a dot.
    unsafe { table::ascii(&text[..at.saturating_sub(1)]) }
}
