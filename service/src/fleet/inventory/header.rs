//! Recognises the header, and what each column is for.

use super::{cells::Cells, error::Cause};

pub(super) const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// The names of the address column. If a file has several, the first in this list is the address
/// and the others are tags.
const ADDRESS: [&str; 6] = ["address", "ip", "ipaddress", "ipaddr", "host", "hostname"];

const SECRETS: [&str; 9] = [
    "community",
    "communities",
    "passw",
    "passphrase",
    "secret",
    "token",
    "authkey",
    "privkey",
    "pwd",
];

#[derive(Default)]
pub(super) struct Header {
    pub separator: char,
    /// The header line as written, or empty for a plain list of addresses.
    pub line: String,
    /// The number of columns up to the last that has a name.
    pub width: usize,
    pub unnamed: Vec<usize>,
    pub address: usize,
    pub id: Option<usize>,
    /// The columns of the community, version, credentials, group and profile.
    pub attributes: [Option<usize>; 5],
    pub tags: Vec<(usize, String)>,
}

impl Header {
    pub(super) fn plain_list() -> Self {
        Self { separator: ',', width: 1, ..Self::default() }
    }

    /// Parses a line as the header. Returns `None` unless one of the separators splits it into
    /// cells of which one names an address column.
    pub(super) fn parse(line: &str, separators: &[char]) -> Result<Option<Self>, Cause> {
        let mut row_cells = Cells::default();
        for &separator in separators {
            match row_cells.split(line, separator) {
                Ok(true) => {}
                Err(Cause::TooManyColumns) => return Err(Cause::TooManyColumns),
                _ => continue,
            }
            // `#` alone heads a column of row numbers; with more after it, it starts a comment.
            if is_comment(line) && row_cells.cell(0) != "#" {
                continue;
            }
            let keys: Vec<String> = row_cells.cells().map(key).collect();
            let find =
                |names: &[&str]| names.iter().find_map(|it| keys.iter().position(|key| key == it));
            let Some(address) = find(&ADDRESS) else { continue };
            let mut header = Self {
                separator,
                line: line.to_owned(),
                address,
                id: find(&["id", "deviceid"]),
                attributes: [
                    find(&["community"]),
                    find(&["version", "snmpversion"]),
                    find(&["credentials", "credential"]),
                    find(&["group"]),
                    find(&["profile"]),
                ],
                ..Self::default()
            };
            header.sort_other_columns(&row_cells, &keys)?;
            return Ok(Some(header));
        }
        Ok(None)
    }

    fn sort_other_columns(&mut self, names: &Cells, keys: &[String]) -> Result<(), Cause> {
        for (column, key) in keys.iter().enumerate() {
            if key.is_empty() {
                self.unnamed.push(column);
                continue;
            }
            self.width = column + 1;
            if let Some(first) = keys[..column].iter().position(|earlier| earlier == key) {
                return Err(Cause::DuplicateColumn(first + 1, column + 1));
            }
            if column == self.address
                || self.id == Some(column)
                || self.attributes.contains(&Some(column))
            {
                continue;
            }
            if looks_secret(key) {
                return Err(Cause::SecretColumn(column + 1));
            }
            self.tags.push((column, names.cell(column).trim().to_lowercase()));
        }
        Ok(())
    }
}

pub(super) fn is_comment(line: &str) -> bool {
    line.trim_start_matches([' ', '\u{a0}']).starts_with('#')
}

fn key(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || "_-".contains(c), "")
}

fn looks_secret(key: &str) -> bool {
    let core = key.trim_start_matches("snmp").trim_start_matches("ro").trim_end_matches("string");
    SECRETS.iter().any(|secret| key.contains(secret))
        || ["comm", "pass", "pw", "authpass", "privpass", "apikey"].contains(&core)
        || ["community", "password"].iter().any(|word| strsim::osa_distance(core, word) <= 2)
}
