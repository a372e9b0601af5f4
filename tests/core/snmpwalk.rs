//! Recordings in the format that `snmpwalk -On` prints. `tests/interop` reads net-snmp's own
//! output.

use cablewatch::{
    ValueBuf::{self, *},
    blocking::Client,
    oid,
    sim::{Config, Recording, Simulator},
};

const WALK: &str = r#"$ snmpwalk -v2c -c public -On 192.0.2.7
.1.3.9.1 = STRING: "two \"lines\" \\
.1.3.9.99 = INTEGER: 1 | not a value"
.1.3.9.2 = STRING: shown by a MIB,
on two lines
.1.3.9.3 = ""
.1.3.9.4 = STRING:
.1.3.9.5 = Hex-STRING: 00 01 02 03 04 05 06 07 08 09 0A 0B 0C 0D 0E 0F
FF
.1.3.9.6 = STRING: 0:c:29:aa:bb:1
.1.3.9.7 = STRING: 2026-1-2,3:4:5.0,+1:0
.1.3.9.8 = INTEGER: ethernetCsmacd(6)
.1.3.9.9 = INTEGER: -2.5 dBmV
.1.3.9.10 = Gauge32: 100 milli-seconds
.1.3.9.11 = Timeticks: (12345) 0:02:03.45
.1.3.9.12 = Wrong Type (should be Counter32): Counter64: 18446744073709551615
.1.3.9.13 = OID: .1.3.6.1
iso.3.9.14 = IpAddress: 192.0.2.7
.1.3.9.15 = BITS: 80 01 first(0) last(15)
.1.3.9.16 = Opaque: Float: 0.250000
.1.3.9.17 = NULL
.1.3.9.17 = No more variables left in this MIB View (It is past the end of the MIB tree)
"#;

fn served(file: &str) -> Vec<ValueBuf> {
    let mut config = Config::new(1);
    config.agent = Recording::parse(file.as_bytes()).unwrap().agent;
    let simulator = Simulator::start(config).unwrap();
    let snapshot = Client::new(simulator.device(0).target()).unwrap().walk(oid!("1.3.9")).unwrap();
    snapshot.values().map(|(_, value)| value.to_buf()).collect()
}

#[test]
fn every_form_of_value_is_read_with_either_line_end() {
    let bytes = |bytes: &[u8]| OctetString(bytes.into());
    let expected = [
        bytes(b"two \"lines\" \\\n.1.3.9.99 = INTEGER: 1 | not a value"),
        bytes(b"shown by a MIB,\non two lines"),
        bytes(b""),
        bytes(b""),
        OctetString((0..16).chain([255]).collect()),
        bytes(&[0, 0x0c, 0x29, 0xaa, 0xbb, 1]),
        bytes(&[7, 234, 1, 2, 3, 4, 5, 0, b'+', 1, 0]),
        Integer(6),
        Integer(-25),
        Gauge32(100),
        TimeTicks(12345),
        Counter64(u64::MAX),
        Oid(oid!("1.3.6.1")),
        IpAddress([192, 0, 2, 7].into()),
        bytes(&[0x80, 1]),
        Float(0.25),
        Null,
    ];
    assert_eq!(served(WALK), expected);
    assert_eq!(served(&WALK.replace('\n', "\r\n")), expected);
    let warnings = Recording::parse(WALK.as_bytes()).unwrap().warnings;
    assert_eq!(
        Vec::from_iter(warnings.iter().map(ToString::to_string)),
        [
            "line 1: left out: it is not a value",
            "line 22: left out: it records that there is no value"
        ]
    );
}

#[test]
fn a_carriage_return_in_a_string_is_kept() {
    let file = ".1.3.9.1 = STRING: \"a\r\nb\"\n.1.3.9.2 = INTEGER: 1\n";
    assert_eq!(served(file), [OctetString(b"a\r\nb".into()), Integer(1)]);
}

#[test]
fn other_options_of_snmpwalk_get_an_error_that_says_which_to_use() {
    for (file, error) in [
        (
            "SNMPv2-MIB::sysName.0 = STRING: edge",
            "line 1: a name is not numeric; run snmpwalk with -On",
        ),
        (
            ".1.3.9.1 = 5",
            "line 1: the value has no known type; run snmpwalk with -On and no other -O option",
        ),
        ("\n.1.3.9.1 = STRING: \"cut", "line 2: the value is not a string with a closing quote"),
        (".1.3.9.1 = Gauge32: -1", "line 1: the value is not a number that fits its type"),
    ] {
        assert_eq!(Recording::parse(file.as_bytes()).unwrap_err().to_string(), error);
    }
}
