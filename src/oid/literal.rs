//! Names that are parsed at compile time.

use super::{MAX_ARCS, OidBuf};

/// Makes an [`OidBuf`](crate::OidBuf) from dotted text at compile time. It works in a `const` or
/// `static`, and neither it nor a clone of it allocates.
///
/// ```
/// use cablewatch::{OidBuf, oid};
///
/// const SYSTEM: OidBuf = oid!("1.3.6.1.2.1.1");
/// assert!(oid!(".1.3.6.1.2.1.1.5.0").starts_with(&SYSTEM));
/// ```
///
/// A mistake stops the build:
///
/// ```compile_fail,E0080
/// const SYSTEM: cablewatch::OidBuf = cablewatch::oid!("1.3.6..1");
/// ```
#[macro_export]
macro_rules! oid {
    ($text:expr $(,)?) => {
        const {
            $crate::oid::Literal::to_buf(
                &const { $crate::oid::Literal::<{ $text.len() }>::new($text) },
            )
        }
    };
}

/// The BER encoding of an OID whose dotted text has `N` bytes. `N` bytes are always enough, because
/// no arc is longer in BER than in decimal.
#[doc(hidden)]
#[derive(Debug)]
pub struct Literal<const N: usize> {
    ber: [u8; N],
    len: usize,
}

impl<const N: usize> Literal<N> {
    /// Accepts the same text as [`OidBuf`]'s `FromStr`, and panics on anything else.
    pub const fn new(text: &str) -> Self {
        let mut rest = match text.as_bytes() {
            [b'.', rest @ ..] | rest => rest,
        };
        let first = Self::take_arc(&mut rest);
        assert!(!rest.is_empty(), "an OID has at least two arcs");
        let second = Self::take_arc(&mut rest);
        assert!(
            first == 2 || (first < 2 && second < 40),
            "an OID starts with 0, 1 or 2, and after 0 or 1 its second arc is below 40"
        );
        let (mut literal, mut arcs) = (Self { ber: [0; N], len: 0 }, 2);
        literal.push(first * 40 + second);
        while !rest.is_empty() {
            arcs += 1;
            assert!(arcs <= MAX_ARCS, "an OID has at most 256 arcs");
            literal.push(Self::take_arc(&mut rest));
        }
        literal
    }

    pub const fn to_buf(&'static self) -> OidBuf {
        OidBuf::constant(self.ber.split_at(self.len).0)
    }

    /// Removes one number from the front of `text`, and the dot after it.
    const fn take_arc(text: &mut &[u8]) -> u64 {
        assert!(matches!(text, [b'0'..=b'9', ..]), "an arc of the OID is not a number");
        let mut arc = 0;
        while let [digit @ b'0'..=b'9', rest @ ..] = *text {
            (arc, *text) = (arc * 10 + (*digit - b'0') as u64, rest);
            assert!(arc <= u32::MAX as u64, "an arc of the OID is above 4294967295");
        }
        match *text {
            [] => {}
            [b'.', rest @ ..] if !rest.is_empty() => *text = rest,
            _ => panic!("an arc of the OID is not a number"),
        }
        arc
    }

    const fn push(&mut self, number: u64) {
        let mut bytes_left = (number | 1).ilog2() / 7 + 1;
        while bytes_left > 0 {
            bytes_left -= 1;
            let more = if bytes_left > 0 { 0x80 } else { 0 };
            self.ber[self.len] = (number >> (7 * bytes_left)) as u8 & 0x7f | more;
            self.len += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_literal_reads_as_parsed_text_does(
            text in r"\.?[0-3]\.?[0-9]{0,2}(\.[0-9]{1,3}|\.429496729[4-6]|\.[0-9]{4,9}|[.x]){0,4}",
        ) {
            let literal = std::panic::catch_unwind(|| Literal::<64>::new(&text)).ok();
            let parsed = text.parse::<OidBuf>().ok();
            prop_assert_eq!(literal.as_ref().map(|it| &it.ber[..it.len]), parsed.as_ref().map(OidBuf::as_ber));
        }
    }
}
