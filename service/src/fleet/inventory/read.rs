//! Streams rows into an inventory.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, RandomState},
    io::Read,
    sync::Arc,
};

use super::{
    cells::Cells,
    devices::{Attributes, Device, Inventory, Options},
    error::Cause,
    header::{Header, SEPARATORS, is_comment},
    limits::{MAX_COMMUNITY, MAX_GAP, MAX_INDEXED, MAX_REFERENCE, MAX_ROW, MAX_TAGS},
};
use crate::support::{address::Address, tags::NODE_TAG, text_file::Lines};

/// How far down the header may be, not counting blank lines and comments.
const MAX_TITLE_LINES: usize = 20;

/// Rows with equal attributes or tags share one copy. At most this many distinct ones are
/// remembered for that, or a file whose rows all differ would be held in memory twice.
const MAX_SHARED: usize = 1 << 16;

/// An error's line number and cause.
type Fault = (Option<u32>, Cause);

pub(super) fn inventory(source: impl Read, options: Options) -> Result<Inventory, Fault> {
    let lines = Lines::new(source, MAX_ROW).map_err(|error| (None, error.into()))?;
    let mut rows = Rows { lines, count: 0, gap: 0, unread: VecDeque::new() };
    let header = rows.header()?;
    let mut builder = Builder::default();
    if options.keep_tags {
        builder.inventory.tag_names = header.tags.iter().map(|(_, name)| name.clone()).collect();
    }
    let (mut text, mut row_cells) = (String::new(), Cells::default());
    while let Some(line) = rows.next(&header, &mut text, &mut row_cells)? {
        let added = if !rows.lines.terminated && row_cells.len() < header.width {
            Err(Cause::CutShort)
        } else if builder.inventory.devices.len() == options.max_devices as usize {
            Err(Cause::TooManyDevices(options.max_devices))
        } else {
            builder.add(&header, &row_cells, line)
        };
        added.map_err(|cause| (Some(line), cause))?;
    }
    let mut inventory = builder.inventory;
    if inventory.devices.is_empty() {
        return Err((None, Cause::Empty));
    }
    inventory.ends_with_line_break = rows.lines.terminated;
    inventory.devices.shrink_to_fit();
    Arc::make_mut(&mut inventory.tag_values).shrink_to_fit();
    check_ids(&inventory.devices)?;
    Ok(inventory)
}

struct Rows<R> {
    lines: Lines<R>,
    count: u32,
    /// The bytes since the last device.
    gap: usize,
    /// Lines that were read in the search for a header. If there is none, they are devices.
    unread: VecDeque<(u32, String)>,
}

impl<R: Read> Rows<R> {
    /// Appends a line and returns its number.
    fn line(&mut self, text: &mut String) -> Result<Option<u32>, Fault> {
        self.count = self.count.saturating_add(1);
        let before = text.len();
        let more =
            self.lines.append_next(text).map_err(|error| (Some(self.count), error.into()))?;
        self.gap += text.len() - before + 1;
        if self.gap > MAX_GAP {
            return Err((Some(self.count), Cause::LongGap));
        }
        Ok(more.then_some(self.count))
    }

    fn header(&mut self) -> Result<Header, Fault> {
        let mut separators = SEPARATORS.to_vec();
        while self.unread.len() < MAX_TITLE_LINES {
            let mut text = String::new();
            let Some(line) = self.line(&mut text)? else { break };
            if let Some(declared) = text.trim_matches('"').strip_prefix("sep=") {
                separators.splice(0..0, declared.chars().next());
                separators.truncate(SEPARATORS.len() + 1);
            } else if let Some(header) =
                Header::parse(&text, &separators).map_err(|it| (Some(line), it))?
            {
                // Lines above the header are skipped as titles. One that holds an IP address is a
                // device, and must not be skipped silently.
                let is_ip =
                    |cell: &str| matches!(cell.trim_matches('"').parse(), Ok(Address::Socket(_)));
                return match self.unread.drain(..).find(|(_, it)| it.split(SEPARATORS).any(is_ip)) {
                    Some((line, _)) => Err((Some(line), Cause::NoHeader)),
                    None => Ok(header),
                };
            } else if !text.trim().is_empty() && !is_comment(&text) {
                self.unread.push_back((line, text));
            }
        }
        Ok(Header::plain_list())
    }

    /// Fills `row_cells` with the next device's cells, and returns the line that they start on.
    fn next(
        &mut self,
        header: &Header,
        text: &mut String,
        row_cells: &mut Cells,
    ) -> Result<Option<u32>, Fault> {
        loop {
            text.clear();
            let line = match self.unread.pop_front() {
                Some((line, unread)) => {
                    *text = unread;
                    Some(line)
                }
                None => self.line(text)?,
            };
            // Concatenated files repeat their header, whose `address` would be taken for a host
            // name.
            if line.is_some() && (is_comment(text) || *text == header.line) {
                continue;
            }
            let plain = header.line.is_empty();
            if plain {
                text.truncate(text.find('#').unwrap_or(text.len()));
            }
            let mut complete = row_cells.split(text, header.separator).map_err(|it| (line, it))?;
            while !complete {
                text.push('\n');
                let end = text.len();
                if plain || self.line(text)?.is_none() || text.len() > MAX_ROW {
                    return Err((line, Cause::Quote));
                }
                // The new line is tried alone first, since splitting the whole row for each of its
                // lines would take quadratic time.
                let mut split =
                    |row: &str| row_cells.split(row, header.separator).map_err(|it| (line, it));
                complete = split(&format!("\"{}", &text[end..]))? && split(text)?;
            }
            if plain
                && (row_cells.cell(0).contains(SEPARATORS)
                    || row_cells.cells().skip(1).any(|it| !it.is_empty()))
            {
                return Err((line, Cause::NoHeader));
            }
            if line.is_none() || !row_cells.is_blank() {
                self.gap = 0;
                return Ok(line);
            }
        }
    }
}

#[derive(Default)]
struct Builder {
    inventory: Inventory,
    attributes: HashMap<String, Arc<Attributes>>,
    tags: HashMap<String, u32>,
    key: String,
}

impl Builder {
    fn add(&mut self, header: &Header, row_cells: &Cells, line: u32) -> Result<(), Cause> {
        let mut unnamed = header.unnamed.iter().copied().chain(header.width..row_cells.len());
        if let Some(column) = unnamed.find(|&column| !row_cells.cell(column).is_empty()) {
            return Err(Cause::UnnamedColumn(column + 1));
        }
        let cell = |column: Option<usize>| column.map_or("", |column| row_cells.cell(column));
        let address: Address = row_cells.cell(header.address).parse()?;
        let id = match cell(header.id).trim() {
            "" => address.default_id()?,
            id if is_rounded(id) => return Err(Cause::RoundedId),
            id => id.parse()?,
        };
        let attributes = self.attributes(header.attributes.map(cell))?;
        let node = header.tags.iter().find(|(_, name)| name == NODE_TAG).map(|it| it.0);
        if cell(node).len().max(attributes.group.as_ref().map_or(0, String::len)) > MAX_INDEXED {
            return Err(Cause::LongName);
        }
        let tags = self.tags(header.tags.iter().map(|&(column, _)| row_cells.cell(column)))?;
        self.inventory.devices.push(Device { id, address, attributes, line, tags });
        Ok(())
    }

    fn set_key<'a>(&mut self, cells: impl IntoIterator<Item = &'a str>) {
        self.key.clear();
        self.key.extend(cells.into_iter().flat_map(|cell| [cell, "\0"]));
    }

    fn attributes(&mut self, cells: [&str; 5]) -> Result<Arc<Attributes>, Cause> {
        self.set_key(cells);
        if let Some(shared) = self.attributes.get(&self.key) {
            return Ok(Arc::clone(shared));
        }
        let [community, _, credentials, _, profile] = cells.map(str::len);
        if community > MAX_COMMUNITY {
            return Err(Cause::LongCommunity);
        }
        if credentials.max(profile) > MAX_REFERENCE {
            return Err(Cause::LongReference);
        }
        // Spaces inside quotes are kept only in a community, where they may be intended.
        let community = (!cells[0].is_empty()).then(|| cells[0].into());
        let [_, version, credentials, group, profile] =
            cells.map(|cell| Some(cell.trim()).filter(|cell| !cell.is_empty()));
        let attributes = Arc::new(Attributes {
            community,
            version: version.map(str::parse).transpose()?,
            credentials: credentials.map(str::to_owned),
            group: group.map(str::to_owned),
            profile: profile.map(str::to_owned),
        });
        if self.attributes.len() < MAX_SHARED {
            self.attributes.insert(self.key.clone(), Arc::clone(&attributes));
        }
        Ok(attributes)
    }

    fn tags<'a>(&mut self, cells: impl Iterator<Item = &'a str>) -> Result<u32, Cause> {
        if self.inventory.tag_names.is_empty() {
            return Ok(Device::NO_TAGS);
        }
        self.set_key(cells);
        if let Some(&offset) = self.tags.get(&self.key) {
            return Ok(offset);
        }
        let offset = self.inventory.tag_values.len();
        if offset + self.key.len() > MAX_TAGS {
            return Err(Cause::TooManyTags);
        }
        Arc::make_mut(&mut self.inventory.tag_values).push_str(&self.key);
        if self.tags.len() < MAX_SHARED {
            self.tags.insert(self.key.clone(), offset as u32);
        }
        Ok(offset as u32)
    }
}

fn is_rounded(id: &str) -> bool {
    id.contains('+') && id.contains(['E', 'e']) && id.replace(',', ".").parse::<f64>().is_ok()
}

/// Finds the first repeated id by sorting hashes, which takes eight bytes a device.
fn check_ids(devices: &[Device]) -> Result<(), Fault> {
    let hasher = RandomState::new();
    let keys = devices.iter().zip(0..).map(|(device, at)| hasher.hash_one(&device.id) << 32 | at);
    let mut keys: Vec<u64> = keys.collect();
    keys.sort_unstable();
    let device = |key: &u64| &devices[*key as u32 as usize];
    let repeats = keys.chunk_by(|a, b| a >> 32 == b >> 32).filter_map(|alike| {
        alike.iter().map(device).enumerate().find_map(|(at, later)| {
            let first = alike[..at].iter().map(device).find(|earlier| earlier.id == later.id)?;
            Some((later.line, first.line))
        })
    });
    repeats.min().map_or(Ok(()), |(line, first)| Err((Some(line), Cause::DuplicateId(first))))
}
