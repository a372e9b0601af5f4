//! Finding devices by a part of their id or address.

use super::worst::stored_id;
use crate::{
    store::{Reader, Sql, StoreError},
    support::device_id::DeviceId,
};

/// Finds up to `limit` devices whose id or address contains `text`, ignoring case and the notation
/// of MAC addresses. Exact matches come first. This scans every device.
pub fn search(reader: &mut Reader, text: &str, limit: usize) -> Result<Vec<DeviceId>, StoreError> {
    let sql = |reachable: &str| {
        format!(
            "SELECT id FROM device
        WHERE {reachable} AND (id = $1
            OR lower(id) LIKE lower($2) ESCAPE '!' OR lower(address) LIKE lower($2) ESCAPE '!'
            OR replace(id, ':', '') LIKE $3)
        ORDER BY CASE WHEN id = $1 OR address = $4 THEN 0
                      WHEN address LIKE $5 ESCAPE '!' THEN 1 ELSE 2 END, length(id), id
        LIMIT $6"
        )
    };
    let id = text.parse::<DeviceId>().ok().map(|id| id.to_string());
    let literal = text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
    let anywhere = format!("%{literal}%");
    let digits = mac_digits(text).map(|digits| format!("%{digits}%"));
    let any_port = match text.contains(':') {
        true => format!("[{}]:%", literal.to_ascii_lowercase()),
        false => format!("{literal}:%"),
    };
    reader.connection()?.all(
        Sql::Reachable(&sql),
        &[&id, &anywhere, &digits, &text, &any_port, &limit],
        |row| stored_id(row.get(0)?),
    )
}

/// The hex digits of `text`, if it could be part of a MAC address and does not look like part of an
/// IP address.
fn mac_digits(text: &str) -> Option<String> {
    let is_octet = |part: &str| part.len() <= 3 && part.bytes().all(|it| it.is_ascii_digit());
    let is_address = text.contains('.') && text.split(['.', ':']).all(is_octet);
    let digits = text.replace([':', '-', '.', ' '], "").to_ascii_lowercase();
    let is_hex =
        (2..=12).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_hexdigit());
    (is_hex && !is_address && !text.contains("::")).then_some(digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_macs_are_told_from_parts_of_addresses() {
        for mac in ["5E-00-53", "5e00.53", "5e0053", "5e 00 53", ":5e:00:53:"] {
            assert_eq!(mac_digits(mac).as_deref(), Some("5e0053"), "{mac}");
        }
        for other in ["10.0.0.1", "192.0.", "10.0.0.1:161", "2001:db8::1", "cm-1", "--", "%%"] {
            assert_eq!(mac_digits(other), None, "{other}");
        }
    }
}
