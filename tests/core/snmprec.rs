//! Reading snmprec recordings.

use cablewatch::sim::Recording;
use proptest::prelude::*;

use crate::{
    inputs::{damaged, seeded},
    properties,
};

const QUIRKS: &[u8] = b"\xef\xbb\xbf# a comment\r
1.3.10|4|caf\xe9|x\r
\r
.1.3.2|2|-5
1.3.2|2|6
1.3.1|4x|00fF
1.3.3|64|192.0.2.1
1.3.4|64x|c0000202
1.3.5|67:numeric|rate=100,initial=42
1.3.6|4:writecache|value=up
1.3.7|65:numeric|rate=1
1.3.8|70|18446744073709551615
1.3.9|6|1.3.6
1.3.11|5|
1.3.12|129|
1.3.13|4|";

/// Everything that the recording serves, as text.
fn served(recording: &Recording) -> Vec<String> {
    properties::snmprec::walk(recording, |name, value| {
        format!("{name} {} {value}", value.type_name())
    })
}

#[test]
fn the_quirks_of_real_files_are_read() {
    let recording = Recording::parse(QUIRKS).unwrap();
    let values = [
        "1.3.1 OctetString 00 FF",
        "1.3.2 Integer -5",
        "1.3.3 IpAddress 192.0.2.1",
        "1.3.4 IpAddress 192.0.2.2",
        "1.3.5 TimeTicks 42",
        "1.3.6 OctetString up",
        "1.3.8 Counter64 18446744073709551615",
        "1.3.9 Oid 1.3.6",
        "1.3.10 OctetString 63 61 66 E9 7C 78",
        "1.3.11 Null Null",
        "1.3.13 OctetString ",
    ];
    assert_eq!(served(&recording), values);
    let warnings = [
        "line 5: left out: an earlier line has the same OID",
        "line 11: left out: a computed value without value= or initial=",
        "line 15: left out: it records that there is no value",
    ];
    assert_eq!(Vec::from_iter(recording.warnings.iter().map(ToString::to_string)), warnings);
}

#[test]
fn a_comment_that_looks_like_a_walk_is_still_a_comment() {
    let recording = Recording::parse(b"#IF-MIB::ifNumber.0 = INTEGER: 1\n1.3.1|2|1").unwrap();
    assert_eq!(served(&recording), ["1.3.1 Integer 1"]);
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (file, error) in [
        (&b"# nothing\n"[..], "line 1: the file holds no values"),
        (b"\xff\xfe1\0", "line 1: the file is UTF-16; save it as UTF-8"),
        (b"1.3|2|1\n1.4|2", "line 2: expected OID|tag|value"),
        (b"1.x|2|1", "line 1: bad OID: arc 2 is not a number"),
        (b"1.3|65|-1", "line 1: the value is not a number from 0 to 4294967295"),
        (b"1.3|4x|abc", "line 1: the value is not pairs of hex digits"),
        (b"1.3|64x|0102", "line 1: the value is not four bytes"),
        (b"1.3|64|1.23", "line 1: the value is not an IPv4 address"),
    ] {
        assert_eq!(Recording::parse(file).unwrap_err().to_string(), error);
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_damaged_file_is_served_or_refused_with_its_line(file in damaged(Just(QUIRKS.to_vec()))) {
        properties::snmprec::check(&file);
    }
}
