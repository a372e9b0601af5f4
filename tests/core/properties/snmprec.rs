//! Any bytes as an snmprec file, or as the output of snmpwalk.

use std::time::Duration;

use cablewatch::{
    Message, Oid, OidBuf, Value, Version,
    sim::Recording,
    snmp::{Header, Pdu, RequestId},
};

use super::message::{assert_printable, pairs};

pub fn check(file: &[u8]) {
    let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines: Vec<_> = text.split(|&byte| byte == line_end).map(<[u8]>::trim_ascii).collect();
    // A walk has no comments, and one of its values may take several lines.
    let is_walk = lines.iter().any(|line| {
        let name = line.split(|byte| b"|#".contains(byte)).next().unwrap();
        name.windows(2).any(|it| it == b" =")
    });
    let is_data = |line: &[u8]| !line.is_empty() && (is_walk || !line.starts_with(b"#"));
    let line_of = |error: String| {
        assert_printable(&error);
        let (number, _) = error.strip_prefix("line ").unwrap().split_once(": ").unwrap();
        number.parse::<usize>().unwrap()
    };

    let recording = match Recording::parse(file) {
        Ok(recording) => recording,
        Err(error) => {
            let line = line_of(error.to_string());
            return assert!(line == 1 || is_data(lines[line - 1]), "{error}");
        }
    };
    let written = walk(&recording, write_line);
    assert!(recording.warnings.iter().all(|it| is_data(lines[line_of(it.to_string()) - 1])));
    let data_lines = lines.iter().filter(|line| is_data(line)).count();
    let accounted_for = written.len() + recording.warnings.len();
    assert!(accounted_for <= data_lines);
    assert!(accounted_for == data_lines || is_walk, "a line is lost without a warning");

    let again = Recording::parse(written.concat().as_bytes()).unwrap();
    assert_eq!((walk(&again, write_line), again.warnings.len()), (written, 0));
}

/// Everything that the recording serves, which must come in order.
pub fn walk<T>(recording: &Recording, show: impl Fn(Oid<'_>, Value<'_>) -> T) -> Vec<T> {
    let (mut request, mut reply) = ([0; 1400], vec![0; 65_507]);
    let (mut last, mut shown): (OidBuf, _) = (Oid::ZERO.to_buf(), Vec::new());
    // Nothing comes before `0.0`, so only a GET finds it.
    let mut pdu = Pdu::Get(RequestId(1));
    loop {
        let header = Header { version: Version::V2c, community: b"c", pdu };
        let request = header.encode([(last.as_oid(), Value::Null)], &mut request).unwrap();
        let reply = recording.agent.answer(request, 0, Duration::ZERO, &mut reply).unwrap();
        let values = pairs(&Message::decode(reply).unwrap());
        assert!(!values.is_empty(), "what follows {last} does not fit a datagram");
        for (name, value) in values {
            match value {
                Value::EndOfMibView => return shown,
                Value::NoSuchObject => continue,
                _ => assert!(name > last.as_oid() || matches!(pdu, Pdu::Get(_))),
            }
            shown.push(show(name, value));
            last = name.to_buf();
        }
        pdu = Pdu::GetBulk { id: RequestId(1), non_repeaters: 0, max_repetitions: 100 };
    }
}

fn write_line(name: Oid<'_>, value: Value<'_>) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let (tag, text) = match value {
        Value::Integer(_) => ("2", value.to_string()),
        Value::OctetString(bytes) => ("4x", hex(bytes)),
        Value::Null => ("5", String::new()),
        Value::Oid(_) => ("6", value.to_string()),
        Value::IpAddress(_) => ("64", value.to_string()),
        Value::Counter32(_) => ("65", value.to_string()),
        Value::Gauge32(_) => ("66", value.to_string()),
        Value::TimeTicks(_) => ("67", value.to_string()),
        Value::Opaque(bytes) => ("68x", hex(bytes)),
        Value::Float(number) => ("68x", format!("9f7804{:08x}", number.to_bits())),
        Value::Double(number) => ("68x", format!("9f7908{:016x}", number.to_bits())),
        Value::Counter64(_) => ("70", value.to_string()),
        other => panic!("a recording cannot hold {other:?}"),
    };
    format!("{name}|{tag}|{text}\n")
}
