//! Finding devices by a part of their id or address.

use super::worst::stored_id;
use crate::{
    store::{Reader, Sql, StoreError},
    support::device_id::DeviceId,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Matches {
    /// Exact matches come first.
    pub ids: Vec<DeviceId>,
    /// The device that has the text as its id, or else the only one that has it as its address.
    pub exact: Option<DeviceId>,
}

/// Finds up to `limit` devices whose id or host contains `text`, ignoring case and the notation of
/// MAC addresses. A port matches only after the whole host. This scans every device.
pub fn search(reader: &mut Reader, text: &str, limit: usize) -> Result<Matches, StoreError> {
    let sql = |reachable: &str| {
        format!(
            "SELECT id, CASE WHEN id = $1 THEN 0
                             WHEN lower(address) = lower($2) OR lower(address) LIKE lower($3) ESCAPE '!' THEN 1
                             ELSE 2 END
             FROM device
             WHERE {reachable} AND (id = $1 OR lower(id) LIKE lower($4) ESCAPE '!' OR id LIKE $5 OR id LIKE $6
                 OR lower(address) LIKE lower($4) ESCAPE '!' AND (
                     lower(address) LIKE lower($7) ESCAPE '!'
                     OR lower(rtrim(rtrim(address, '0123456789'), ':')) LIKE lower($4) ESCAPE '!'))
             ORDER BY 2, length(id), id LIMIT $8"
        )
    };
    let id = text.parse::<DeviceId>().ok().map(|id| id.to_string());
    let literal = text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
    let any_port =
        if text.contains(':') { format!("[{literal}]:%") } else { format!("{literal}:%") };
    let (anywhere, at_start, mut macs) =
        (format!("%{literal}%"), format!("{literal}%"), mac_patterns(text));
    let (mac, other_mac, most) = (macs.pop(), macs.pop(), limit.max(2));
    let found = reader.connection()?.all(
        Sql::Reachable(&sql),
        &[&id, &text, &any_port, &anywhere, &mac, &other_mac, &at_start, &most],
        |row| Ok((stored_id(row.get(0)?)?, row.get::<u8>(1)?)),
    )?;
    let exact = match &found[..] {
        [(id, 0), ..] | [(id, 1)] | [(id, 1), (_, 2), ..] => Some(id.clone()),
        _ => None,
    };
    Ok(Matches { ids: found.into_iter().take(limit).map(|(id, _)| id).collect(), exact })
}

/// The `LIKE` patterns for the ids that have `text` as whole bytes of their MAC. There are none if
/// it cannot be part of a MAC, or looks like part of an IP address.
fn mac_patterns(text: &str) -> Vec<String> {
    const SEPARATORS: [char; 4] = [':', '-', '.', ' '];
    let is_octet = |part: &str| part.len() <= 3 && part.bytes().all(|it| it.is_ascii_digit());
    let is_address = text.contains('.') && text.split(['.', ':']).all(is_octet);
    let digits = text.replace(SEPARATORS, "").to_ascii_lowercase();
    let is_hex =
        (2..=12).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_hexdigit());
    if !is_hex || is_address || text.contains("::") {
        return Vec::new();
    }
    // The first digit may be the second of its byte. A separator shows whether it is, and an odd
    // number of digits without one may be cut at either end.
    let starts: &[usize] = match text.find(SEPARATORS) {
        Some(before) => &[before % 2],
        None => &[0, digits.len() % 2][..1 + digits.len() % 2],
    };
    let pattern = |start: &usize| {
        let colon = |at: usize| (at > 0 && (at + start).is_multiple_of(2)).then_some(':');
        let spelled =
            digits.char_indices().flat_map(|(at, digit)| colon(at).into_iter().chain([digit]));
        format!("%{}%", String::from_iter(spelled))
    };
    starts.iter().map(pattern).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_macs_are_told_from_parts_of_addresses() {
        for mac in ["5E-00-53", "5e00.53", "5e0053", "5e 00 53", ":5e:00:53:"] {
            assert_eq!(mac_patterns(mac), ["%5e:00:53%"], "{mac}");
        }
        assert_eq!(mac_patterns("e-00-5"), ["%e:00:5%"]);
        assert_eq!(mac_patterns("e0053"), ["%e0:05:3%", "%e:00:53%"]);
        for other in ["10.0.0.1", "192.0.", "10.0.0.1:161", "2001:db8::1", "cm-1", "--", "%%"] {
            assert!(mac_patterns(other).is_empty(), "{other}");
        }
    }
}
