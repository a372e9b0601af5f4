//! Any bytes as an inventory.

use std::collections::{BTreeMap, BTreeSet};

use cablewatch::Community;
use cablewatch_service::{
    fleet::inventory::{Device, Inventory, InventoryError, Options},
    support::snmp_version::SnmpVersion,
};

/// How much of a file is read at a time.
const CHUNK: usize = 64 << 10;

/// A device's cells by their columns' names, but for its community, which cannot be read back.
type Row = BTreeMap<String, String>;

pub fn check(file: &[u8]) {
    let line_breaks = file.iter().filter(|byte| b"\r\n".contains(byte)).count();
    let is_a_line = |line: u32| (1..=line_breaks + 1).contains(&(line as usize));
    let result = read(file);
    match &result {
        Ok(inventory) => {
            assert!(inventory.devices.iter().all(|device| is_a_line(device.line)));
            check_devices(inventory);
        }
        Err(error) => {
            // Anything else would have come from the file, in which any cell may be a secret.
            let text = error.to_string();
            assert!(text.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{text:?}");
            assert!(error.line.is_none_or(is_a_line), "{text}");
        }
    }

    let Some(text) = str::from_utf8(file).ok().filter(|text| !text.contains('\0')) else { return };
    let (text, expected) = (text.strip_prefix('\u{feff}').unwrap_or(text), summary(result));
    let utf16 = |text: &str| -> Vec<u8> {
        [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
    };
    assert_eq!(summary(read(&utf16(text))), expected, "as UTF-16");
    let crlf = text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\r\n");
    assert_eq!(summary(read(format!("\u{feff}{crlf}").as_bytes())), expected, "with CRLF");

    // A long comment puts the end of a chunk inside the text. That is slow, so only some inputs get
    // it.
    let pick = text.bytes().map(usize::from).sum::<usize>();
    if pick % 64 == 1 && text.len() < CHUNK / 4 {
        let (cut, after_comment) = (pick / 64 % text.len(), |len| "#".repeat(len) + "#\n" + text);
        let expected = summary(read(after_comment(1).as_bytes()));
        assert_eq!(summary(read(after_comment(CHUNK - 2 - cut).as_bytes())), expected);
        assert_eq!(summary(read(&utf16(&after_comment(CHUNK / 2 - 3 - cut)))), expected);
    }
}

fn check_devices(inventory: &Inventory) {
    let devices = &inventory.devices;
    assert!(!devices.is_empty() && devices.is_sorted_by(|a, b| a.line < b.line));
    let ids: BTreeSet<_> = devices.iter().map(|device| device.id.to_string()).collect();
    assert_eq!(ids.len(), devices.len(), "two ids print alike");

    let rows = rows(inventory);
    let columns: BTreeSet<_> = rows.iter().flat_map(Row::keys).collect();
    // Writing adds the columns that the file left out, and quotes.
    if columns.len() > 250 {
        return;
    }
    let mut written = line(columns.iter().map(|name| name.as_str()));
    for row in &rows {
        written += &line(columns.iter().map(|&name| row.get(name).map_or("", String::as_str)));
    }
    let again = read(written.as_bytes()).unwrap_or_else(|error| panic!("{error}: {written:?}"));
    assert_eq!(self::rows(&again), rows);
    let same = |(a, b): (&Device, &Device)| (&a.id, &a.address) == (&b.id, &b.address);
    assert!(again.devices.iter().zip(devices).all(same));
}

fn read(file: &[u8]) -> Result<Inventory, InventoryError> {
    Inventory::from_reader(file, "a.csv", Options::default())
}

fn summary(
    result: Result<Inventory, InventoryError>,
) -> Result<Vec<(u32, Option<Community>, Row)>, String> {
    let inventory = result.map_err(|error| error.to_string())?;
    let devices = inventory.devices.iter().zip(rows(&inventory));
    Ok(devices.map(|(it, row)| (it.line, it.attributes.community.clone(), row)).collect())
}

fn rows(inventory: &Inventory) -> Vec<Row> {
    let row = |device: &Device| {
        let shared = &device.attributes;
        let version = shared.version.map(|version| match version {
            SnmpVersion::V1 => "1",
            SnmpVersion::V2c => "2c",
            SnmpVersion::V3 => "3",
        });
        let (id, address) = (device.id.to_string(), device.address.to_string());
        let cells = [
            ("address", &*address),
            ("id", &id),
            ("version", version.unwrap_or_default()),
            ("credentials", shared.credentials.as_deref().unwrap_or_default()),
            ("group", shared.group.as_deref().unwrap_or_default()),
            ("profile", shared.profile.as_deref().unwrap_or_default()),
        ];
        let mut row = Row::new();
        for (name, value) in cells.into_iter().chain(inventory.tags(device)) {
            assert_eq!(row.insert(name.into(), value.into()), None, "{name:?} is there twice");
        }
        row
    };
    inventory.devices.iter().map(row).collect()
}

/// One row as RFC 4180 has it.
fn line<'a>(cells: impl Iterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = cells.map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).collect();
    quoted.join(",") + "\r\n"
}
