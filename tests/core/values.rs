//! Owned values, accessors, padding and serde.

use cablewatch::{OidBuf, Value, oid};

static NAME: OidBuf = oid!("1.3.6.1.4.1.4491");

fn one_of_each() -> [Value<'static>; 17] {
    use Value::*;
    [
        Integer(-5),
        OctetString(b"cm-7\0"),
        OctetString(b"\xff\x00"),
        Null,
        Oid(NAME.as_oid()),
        IpAddress([192, 0, 2, 7].into()),
        Counter32(1),
        Gauge32(2),
        TimeTicks(3),
        Counter64(u64::MAX),
        Opaque(b"\x9f"),
        Float(1.5),
        Double(-2.5),
        Invalid,
        NoSuchObject,
        NoSuchInstance,
        EndOfMibView,
    ]
}

#[test]
fn an_owned_value_is_the_same_value() {
    for value in one_of_each() {
        let owned = value.to_buf();
        assert_eq!((owned.as_value(), owned.to_string()), (value, value.to_string()));
    }
}

#[test]
fn accessors_give_only_what_is_exact() {
    let numbers = |value: Value<'_>| (value.as_u64(), value.as_i64());
    assert_eq!(numbers(Value::Integer(-5)), (None, Some(-5)));
    assert_eq!(numbers(Value::TimeTicks(u32::MAX)), (Some(u32::MAX.into()), Some(u32::MAX.into())));
    assert_eq!(numbers(Value::Counter64(u64::MAX)), (Some(u64::MAX), None));
    assert_eq!(numbers(Value::OctetString(b"5")), (None, None));
    assert_eq!(numbers(Value::Float(5.0)), (None, None));

    let (text, binary) = (Value::OctetString(b"cm\0"), Value::OctetString(b"\xff"));
    assert_eq!((text.as_str(), text.as_text()), (Some("cm\0"), Some("cm")));
    assert_eq!((binary.as_str(), binary.as_bytes()), (None, Some(&b"\xff"[..])));
    assert_eq!(Value::Integer(5).as_bytes(), None);
}

#[test]
fn every_value_is_padded_as_its_text_would_be() {
    for value in one_of_each().into_iter().chain([Value::OctetString("é\n".as_bytes())]) {
        let text = value.to_string();
        assert_eq!(
            format!("{value:>24}|{value:*^25}|{value:<1}"),
            format!("{text:>24}|{text:*^25}|{text}")
        );
    }
}

#[test]
#[cfg(feature = "serde")]
fn serde_keeps_every_value_exactly() {
    use serde_json::{from_str, to_string};

    for value in one_of_each() {
        let json = to_string(&value).unwrap();
        assert_eq!(to_string(&value.to_buf()).unwrap(), json);
        assert_eq!(from_str::<cablewatch::ValueBuf>(&json).unwrap(), value, "{json}");
    }
    assert_eq!(
        to_string(&one_of_each()[..5]).unwrap(),
        r#"[{"Integer":-5},{"OctetString":"cm-7\u0000"},{"OctetString":[255,0]},"Null",{"Oid":"1.3.6.1.4.1.4491"}]"#
    );
}
