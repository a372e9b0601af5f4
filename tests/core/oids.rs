//! SNMP's names.

use std::hash::{BuildHasher, RandomState};

use cablewatch::{
    Oid, OidBuf,
    oid::{MAX_ARCS, OidError, OidText},
};
use proptest::prelude::*;

use crate::{
    inputs::{arcs, damaged, name, oid, seeded, unhex},
    properties,
};

/// The same name with a spare `0x80` before the arcs that `mask` picks.
fn padded(name: &OidBuf, mask: u16) -> Vec<u8> {
    let arcs = name.as_ber().split_inclusive(|&byte| byte < 0x80).enumerate();
    arcs.flat_map(|(place, arc)| [&[0x80][..usize::from(mask >> (place % 16) & 1)], arc].concat())
        .collect()
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn text_and_arcs_round_trip(arcs in arcs(), mask: u16) {
        let text = arcs.iter().map(u32::to_string).collect::<Vec<_>>().join(".");
        let name = oid(&text);
        prop_assert_eq!(&oid(&format!(".{text}")), &name);
        let (ber, hasher) = (padded(&name, mask), RandomState::new());
        for form in [name.as_oid(), Oid::from_ber(&ber)?] {
            prop_assert!(form.arcs().eq(arcs.iter().copied()));
            prop_assert_eq!(&form.to_string(), &text);
            prop_assert_eq!(&form.to_buf(), &name);
            prop_assert_eq!(hasher.hash_one(form), hasher.hash_one(&name));
        }
    }

    #[test]
    fn order_and_prefixes_follow_the_arcs(a in arcs(), b in arcs(), shared in 2..9usize, mask: u16) {
        let b = [&a[..shared.min(a.len())], &b[2..]].concat();
        let (left, right) = (OidBuf::from_arcs(a.clone())?, OidBuf::from_arcs(b.clone())?);
        prop_assert_eq!(left.cmp(&right), a.cmp(&b));
        let (ber, left) = (padded(&right, mask), left.as_oid());
        for right in [right.as_oid(), Oid::from_ber(&ber)?] {
            prop_assert_eq!((left.cmp(&right), left == right), (a.cmp(&b), a == b));
            prop_assert_eq!(left.starts_with(right), a.starts_with(&b));
            let index = right.strip_prefix(left).map(Vec::from_iter);
            prop_assert_eq!(index.as_deref(), b.strip_prefix(&a[..]));
        }
    }

    #[test]
    fn damaged_text_and_bytes_are_read_as_the_plain_parsers_read_them(bytes in damaged(prop_oneof![
        name().prop_map(|it| it.as_ber().to_vec()),
        name().prop_map(|it| it.to_string().into_bytes()),
    ])) {
        properties::oid::check(&bytes);
    }
}

#[test]
fn the_bytes_are_those_of_x690() {
    assert_eq!(oid("2.999.3").as_ber(), unhex("8837 03"));
    assert_eq!(oid("1.3.16383.16384.0").as_ber(), unhex("2b ff7f 818000 00"));
}

#[test]
fn the_longest_name_fits_everywhere_and_one_more_arc_is_refused() {
    let text = format!("2{}", ".4294967295".repeat(MAX_ARCS - 1));
    let longest = oid(&text);
    assert_eq!(OidText::new().render(Oid::from_ber(longest.as_ber()).unwrap()), text);
    assert_eq!(longest.as_oid().join([0]), Err(OidError::TooManyArcs));
    assert_eq!(Oid::from_ber(&[longest.as_ber(), &[0]].concat()), Err(OidError::TooManyArcs));
    assert_eq!("1.".repeat(70_000).parse::<OidBuf>(), Err(OidError::TooManyArcs));
}

#[test]
fn errors_name_their_cause() {
    let root = "an OID starts with 0, 1 or 2, and after 0 or 1 its second arc is below 40";
    for (text, error) in [
        ("", "arc 1 is not a number"),
        ("..1.3", "arc 1 is not a number"),
        ("1.3.", "arc 3 is not a number"),
        ("1.3.+6", "arc 3 is not a number"),
        ("1", "an OID has at least two arcs"),
        ("3.1", root),
        ("1.40", root),
        ("1.3.4294967296", "arc 3 is above 4294967295"),
    ] {
        assert_eq!(text.parse::<OidBuf>().unwrap_err().to_string(), error, "{text:?}");
    }
    for (ber, error) in [
        ("", OidError::TooFewArcs),
        ("2b06010401010101 81", OidError::Unterminated),
        ("2b06010401 9080808000", OidError::ArcTooLarge { arc: 7 }),
    ] {
        assert_eq!(Oid::from_ber(&unhex(ber)), Err(error));
    }
}
