use std::sync::Arc;

use cablewatch_service::fleet::inventory::{Inventory, InventoryError, Options};

use crate::shown;

fn read(bytes: &[u8]) -> Result<Inventory, InventoryError> {
    Inventory::from_reader(bytes, "a.csv", Options::default())
}

#[test]
fn any_encoding_and_separator_gives_the_same_devices() {
    let text = "sep=;\r\nModems\r\n IP ;Site\r\n# old\r\n;\r\n010.0.1.000\u{a0}; \"Köln;\n\"\"A\"\"\"\r\n[::1]:162\r\n";
    let utf16 = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in
        [format!("\u{feff}{text}").into_bytes(), text.chars().map(|c| c as u8).collect(), utf16]
    {
        let inventory = read(&bytes).unwrap();
        let devices = &inventory.devices;
        assert_eq!(shown(devices.iter().map(|it| &it.id)), ["10.0.1.0", "[::1]:162"]);
        assert_eq!(inventory.tags(&devices[0]).collect::<Vec<_>>(), [("site", "Köln;\n\"A\"")]);
        assert!(Arc::ptr_eq(&devices[0].attributes, &devices[1].attributes));
    }
}

#[test]
fn a_plain_list_needs_no_header() {
    let devices = read(b"CM.example # lab\n2001:db8::1").unwrap().devices;
    assert_eq!(
        shown(devices.iter().map(|it| &it.address)),
        ["cm.example:161", "[2001:db8::1]:161"]
    );
}

#[test]
fn a_quoted_cell_may_span_lines_that_hold_quotes() {
    let inventory = read(b"ip,a,b\n::1,\"x\n\"\"y\"\"\n\",\"\nz\"\n::2,\"\n\",5\"\n").unwrap();
    let tags = |at| inventory.tags(&inventory.devices[at]).collect::<Vec<_>>();
    assert_eq!(tags(0), [("a", "x\n\"y\"\n"), ("b", "\nz")]);
    assert_eq!(tags(1), [("a", "\n"), ("b", "5\"")]);
}

#[test]
fn devices_are_limited() {
    let options = Options { max_devices: 2, ..Options::default() };
    let read = |text: &str| Inventory::from_reader(text.as_bytes(), "a.csv", options);
    assert_eq!(read("a\nb\n").unwrap().devices.len(), 2);
    let error = read("a\nb\nc\n").unwrap_err();
    assert_eq!(error.to_string(), "a.csv, line 3: there are more than 2 devices");
}

#[test]
fn refusals_name_the_line_and_never_a_secret() {
    for (text, expected) in [
        ("", "a.csv: there are no devices"),
        ("10.0.0.256", "line 1: an IPv4"),
        ("10.0.0.1,s3cret\n", "line 1: expected one address"),
        ("ip,comunity\na,s3cret\n", "line 1: column 2 looks like a secret"),
        ("ip,version\na,s3cret\n", "line 2: the SNMP version"),
        ("ip,community\na,s3cret,x\n", "line 2: column 3 has a value"),
        ("ip,community\na,\"s3cret\nb,x\n", "line 2: a quoted cell"),
        ("ip,community\na,s3cret\n10.0.0.1", "line 3: the file ends"),
        ("ip,id\na,007\nb,7\n", "line 3: the device on line 2"),
    ] {
        let error = read(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("s3cret"), "{error}");
    }
}
