//! Packed OIDs.

use std::collections::HashSet;

use cablewatch::{PackedOid, oid::PackedOidError};
use proptest::{array::uniform5, prelude::*};

use crate::{inputs::seeded, properties};

fn sections() -> impl Strategy<Value = [u64; 5]> {
    uniform5(prop_oneof![Just(0), 0..10u64, 0..100u64, 0..1000u64])
}

fn pack(sections: [u64; 5]) -> PackedOid {
    sections.iter().rfold(0, |packed, section| packed * 1000 + section).try_into().unwrap()
}

fn standard_text([a, b, c, d, e]: [u64; 5]) -> String {
    format!("{a}.{b}.{c}.{d}.{e}").trim_end_matches(".0").to_owned()
}

#[test]
fn every_section_in_every_place_matches_the_standard_formatter() {
    for (place, number) in (0..5).flat_map(|place| (0..1000).map(move |number| (place, number))) {
        for mut sections in [[0; 5], [7; 5], [999; 5]] {
            sections[place] = number;
            let (id, text) = (pack(sections), standard_text(sections));
            assert_eq!(id.text().as_str(), text);
            assert_eq!(text.parse(), Ok(id));
        }
    }
}

#[test]
fn spare_zeros_do_not_count() {
    for (text, packed, shown) in [
        ("1.2.3", 3_002_001, "1.2.3"),
        ("999.000.9", 9_000_999, "999.0.9"),
        ("7.0", 7, "7"),
        ("0.0.0.0.0", 0, "0"),
        ("00000000000000000000000012.0001", 1012, "12.1"),
    ] {
        let id = PackedOid::parse(text.as_bytes()).unwrap();
        assert_eq!((id.get(), &*id.to_string()), (packed, shown));
    }
    assert_eq!(format!("{:>6}|{0:?}", pack([1, 2, 0, 0, 0])), "   1.2|PackedOid(1.2)");
}

#[test]
fn errors_say_which_section_and_why() {
    let sixth = "section 6 is one too many: a packed OID has at most 5";
    for (text, error) in [
        ("", "section 1 is empty"),
        (".1.2", "section 1 is empty"),
        ("1..2", "section 2 is empty"),
        ("1.2.", "section 3 is empty"),
        ("+1.2", "section 1 holds '+', which is not a digit"),
        ("1.-2", "section 2 holds '-', which is not a digit"),
        ("1.2 ", "section 2 holds ' ', which is not a digit"),
        ("1.2\0", "section 2 holds '\\x00', which is not a digit"),
        ("1.2.\x1b", "section 3 holds '\\x1b', which is not a digit"),
        ("1.2.3.é", "section 4 holds '\\xc3', which is not a digit"),
        ("1.2.3.4.1000", "section 5 is above 999"),
        ("18446744073709551617", "section 1 is above 999"),
        ("1.2.3.4.5.6", sixth),
        ("1.2.3.4.5.0", sixth),
    ] {
        assert_eq!(text.parse::<PackedOid>().unwrap_err().to_string(), error, "{text:?}");
    }
    assert_eq!(PackedOid::try_from(10u64.pow(15) - 1), Ok(PackedOid::MAX));
    assert_eq!(PackedOid::try_from(10u64.pow(15)), Err(PackedOidError::TooManySections));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn ids_print_sort_and_hash_by_their_sections(a in sections(), b in sections()) {
        prop_assert_eq!(pack(a).to_string(), standard_text(a));
        prop_assert_eq!(pack(a).cmp(&pack(b)), a.cmp(&b));
        let parsed = standard_text(a).parse()?;
        prop_assert_eq!(HashSet::from([pack(a), parsed, pack(b)]).len(), 1 + usize::from(a != b));
    }

    #[test]
    fn the_parser_agrees_with_a_plain_one(text in "[0-9]{0,4}([..../:+ \\x00]?[0-9]{1,3}){0,6}") {
        properties::oid::check(text.as_bytes());
    }
}

#[test]
#[cfg(feature = "serde")]
fn serde_uses_dotted_text() {
    use serde_json::{from_str, to_string};

    let (both, json) =
        ((pack([1, 2, 3, 0, 0]), crate::inputs::oid("1.3.0")), r#"["1.2.3","1.3.0"]"#);
    assert_eq!(to_string(&both).unwrap(), json);
    assert_eq!(from_str(json).ok(), Some(both));
    let error = from_str::<PackedOid>(r#""1.1000""#).unwrap_err().to_string();
    assert!(error.starts_with("section 2 is above 999"), "{error}");
}

#[test]
fn constants_are_checked_as_text_is() {
    assert_eq!(PackedOid::from_sections(&[1, 2, 999]), "1.2.999".parse().ok());
    assert_eq!([&[][..], &[1000], &[1; 6]].map(PackedOid::from_sections), [None; 3]);
    assert_eq!(
        [10u64.pow(15) - 1, 10u64.pow(15)].map(PackedOid::new),
        [Some(PackedOid::MAX), None]
    );
}

#[test]
fn text_is_a_map_key_that_a_str_finds() {
    let texts = [[12, 1, 0, 0, 0], [9, 0, 0, 0, 0], [100, 0, 7, 0, 0]].map(|it| pack(it).text());
    assert!(HashSet::from(texts).contains("12.1") && !HashSet::from(texts).contains("12"));
    let sorted = std::collections::BTreeSet::from(texts);
    assert!(sorted.contains("9") && sorted.into_iter().eq(["100.0.7", "12.1", "9"]));
    #[cfg(feature = "serde")]
    assert_eq!(serde_json::to_string(&texts).unwrap(), r#"["12.1","9","100.0.7"]"#);
}
