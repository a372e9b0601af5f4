//! Every row of `tests/data/odd-replies.tsv`.

use cablewatch::{
    Message, Value,
    snmp::{ErrorStatus, Oddity, Pdu, RequestId, Varbind},
};

use crate::inputs::{oid, unhex};

/// Each row's name, datagram and expected result.
pub fn rows() -> impl Iterator<Item = (&'static str, Vec<u8>, &'static str)> {
    include_str!("../data/odd-replies.tsv").lines().skip(1).map(|line| {
        let fields: Vec<_> = line.split('\t').collect();
        (fields[0], unhex(fields[1]), fields[2])
    })
}

fn describe(varbind: &Varbind<'_>, message: &Message<'_>) -> String {
    let value = match varbind.value {
        Value::Invalid => {
            assert!(varbind.oddities.contains(Oddity::InvalidValue));
            return "reject-value".into();
        }
        Value::OctetString(bytes) => {
            bytes.iter().fold("OctetString ".to_owned(), |text, byte| format!("{text}{byte:02x}"))
        }
        Value::EndOfMibView => "EndOfMibView".into(),
        value => format!("{} {value}", value.type_name()),
    };
    let plain = varbind.oddities.is_empty() && message.oddities.is_empty();
    if plain { value } else { value + " [anomaly]" }
}

/// What the datagram says about `names`, in the file's notation.
fn reading(datagram: &[u8], names: &[String]) -> String {
    let Ok(message) = Message::decode(datagram) else { return "reject".into() };
    let Pdu::Response { id: RequestId(1), status, index } = message.header.pdu else {
        panic!("{message:?} is no response to request 1");
    };
    if status != ErrorStatus::NO_ERROR {
        return format!("error {status} index={index}");
    }
    let varbinds: Vec<_> = message.varbinds().map(Result::unwrap).collect();
    assert!(varbinds.iter().all(|it| names.contains(&it.name.to_string())), "{message:?}");
    let entry = |name: &String| match varbinds.iter().find(|it| it.name == oid(name)) {
        Some(varbind) => describe(varbind, &message),
        None => "missing".into(),
    };
    names.iter().map(entry).collect::<Vec<_>>().join("; ")
}

#[test]
fn every_odd_reply_decodes_as_expected() {
    assert_eq!(rows().count(), 39);
    for (row, datagram, mut expected) in rows() {
        let mut names: Vec<_> =
            (1..=expected.split(';').count()).map(|n| format!("1.3.6.1.4.1.99999.{n}.0")).collect();
        match row {
            "end-of-mib-view-empty-name" => names[0] = "0.0".into(),
            "oid-over-128-arcs" => names[0] = format!("1.3.6.1.4.1.99999{}", ".97".repeat(143)),
            // This reply is odd only in relation to its request. The codec just returns the name
            // that it received.
            "get-answers-other-name" => expected = expected.strip_suffix(" [anomaly]").unwrap(),
            _ => {}
        }
        assert_eq!(reading(&datagram, &names), expected, "{row}");
    }
}
