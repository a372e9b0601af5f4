//! Reads API keys and maps them to consumers. No error here quotes its input, which may be a key.

use std::{
    collections::HashMap,
    env, fmt,
    hash::{Hash, Hasher},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use subtle::ConstantTimeEq;

use crate::support::text_file;

pub const VARIABLE: &str = "CABLEWATCH_API_KEYS";

/// Requests with a wrong key are not rate-limited, so a key must be too long to guess.
const MIN_KEY_LEN: usize = 16;
const MAX_KEY_LEN: usize = 128;
const MAX_FILE_LEN: usize = 1 << 20;

/// A key padded with zeros to a fixed length, so that the time of a comparison does not reveal its
/// length.
///
/// Looking one up in a `HashMap` is safe from timing attacks too. The map's hasher has a random
/// seed, so a guess's bucket says nothing about how close the guess is to a real key.
#[derive(Clone)]
struct PaddedKey([u64; MAX_KEY_LEN / 8]);

impl PartialEq for PaddedKey {
    fn eq(&self, other: &Self) -> bool {
        self.0[..].ct_eq(&other.0[..]).into()
    }
}

impl Eq for PaddedKey {}

impl Hash for PaddedKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

#[derive(Default)]
pub struct Keys {
    consumers: Vec<String>,
    /// The position of each name in `consumers`.
    positions: HashMap<String, usize>,
    /// Maps each key to its consumer's position. A consumer may have several keys, so that one can
    /// be rotated.
    keys: HashMap<PaddedKey, usize>,
}

impl Keys {
    /// Reads the keys from `file`, if given, and from the environment variable.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let mut keys = Self::default();
        if let Some(path) = file {
            let text = text_file::read(path).context("cannot read the API keys")?;
            keys.add_file(&text).with_context(|| format!("API keys in {}", path.display()))?;
        }
        if let Some(text) = env::var_os(VARIABLE) {
            let text = text.to_string_lossy();
            keys.add_all("entry", text.split([',', '\n'])).context(VARIABLE)?;
        }
        Ok(keys)
    }

    fn add_file(&mut self, text: &str) -> Result<()> {
        ensure!(text.len() <= MAX_FILE_LEN, "the file is larger than 1 MiB");
        self.add_all("line", text.lines())
    }

    fn add_all<'a>(&mut self, unit: &str, entries: impl Iterator<Item = &'a str>) -> Result<()> {
        let before = self.keys.len();
        for (entry, number) in entries.map(without_comment).zip(1..) {
            if !entry.is_empty() {
                self.add(entry).with_context(|| format!("{unit} {number}"))?;
            }
        }
        // An empty file or variable is an error. Treating it as "no keys" would open the API to
        // everyone if a secret were emptied by mistake.
        ensure!(self.keys.len() > before, "there is no CONSUMER=KEY {unit}");
        Ok(())
    }

    fn add(&mut self, entry: &str) -> Result<()> {
        let Some((name, key)) = entry.split_once('=') else { bail!("expected CONSUMER=KEY") };
        let (name, key) = (name.trim(), without_quotes(key.trim()).as_bytes());
        ensure!(
            (1..=64).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)),
            "a consumer's name is 1 to 64 letters, digits, '-', '_' or '.'"
        );
        // These characters mean that entries were joined or quoted wrongly. Accepting them would
        // silently make a key that no client has.
        ensure!(
            !key.iter().any(|byte| b",;\"'".contains(byte)),
            "a key has no comma, semicolon or quotation mark; give each entry a line of its own"
        );
        let Some(padded) = pad(key) else {
            bail!(
                "a key is {MIN_KEY_LEN} to {MAX_KEY_LEN} printable ASCII characters without spaces"
            )
        };
        ensure!(!self.keys.contains_key(&padded), "this key is given twice");
        let position = self.positions.entry(name.to_owned()).or_insert_with(|| {
            self.consumers.push(name.to_owned());
            self.consumers.len() - 1
        });
        self.keys.insert(padded, *position);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.consumers.is_empty()
    }

    /// The same consumers, with only those of their keys that `other` has too, under any name. The
    /// result is not [empty](Self::is_empty) even if no key is left, so it never opens the API.
    pub fn also_in(&self, other: &Self) -> Self {
        let mut keys = self.keys.clone();
        keys.retain(|key, _| other.keys.contains_key(key));
        Self { consumers: self.consumers.clone(), positions: self.positions.clone(), keys }
    }

    pub fn consumers(&self) -> &[String] {
        &self.consumers
    }

    pub fn position_of(&self, consumer: &str) -> Option<usize> {
        self.positions.get(consumer).copied()
    }

    /// The position of the consumer that has this key.
    pub fn consumer_of(&self, offered: &[u8]) -> Option<usize> {
        self.keys.get(&pad(offered)?).copied()
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").field("consumers", &self.consumers).finish_non_exhaustive()
    }
}

/// A `#` starts a comment unless it is inside a word.
fn without_comment(entry: &str) -> &str {
    let starts_word = |&at: &usize| entry[..at].chars().next_back().is_none_or(char::is_whitespace);
    let comment = entry.match_indices('#').map(|(at, _)| at).find(starts_word);
    entry[..comment.unwrap_or(entry.len())].trim()
}

fn without_quotes(key: &str) -> &str {
    let inside = |quote| key.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(key)
}

fn pad(key: &[u8]) -> Option<PaddedKey> {
    (key.len() >= MIN_KEY_LEN && key.iter().all(u8::is_ascii_graphic)).then_some(())?;
    let mut bytes = [0; MAX_KEY_LEN];
    bytes.get_mut(..key.len())?.copy_from_slice(key);
    Some(PaddedKey(std::array::from_fn(|word| u64::from_ne_bytes(bytes.as_chunks().0[word]))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Keys> {
        let mut keys = Keys::default();
        keys.add_all("line", text.lines()).map(|()| keys)
    }

    #[test]
    fn only_a_whole_key_names_its_consumer() {
        let keys = read(
            "# teams\nnoc = secret-secret-one=\r\n\ncare=secret-secret-two\nnoc=secret-secret-new",
        )
        .unwrap();
        assert_eq!(keys.consumers(), ["noc", "care"]);
        assert_eq!(keys.consumer_of(b"secret-secret-one="), Some(0));
        assert_eq!(keys.consumer_of(b"secret-secret-two"), Some(1));
        assert_eq!(keys.consumer_of(b"secret-secret-new"), Some(0));
        for wrong in [&b"secret-secret-one"[..], b"secret-secret-two\0", b"", &[b'a'; 129]] {
            assert_eq!(keys.consumer_of(wrong), None);
        }
        assert!(!format!("{keys:?}").contains("secret"));
    }

    #[test]
    fn a_file_is_read_as_editors_and_shells_write_it() {
        let text = "\u{feff}noc=\"secret-secret-one\" # theirs\rcare\u{a0}= secret#secret-two\t#\r";
        let file = tempfile::NamedTempFile::new().unwrap();
        let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [Vec::from(text), utf16] {
            std::fs::write(&file, bytes).unwrap();
            let keys = Keys::load(Some(file.path())).unwrap();
            assert_eq!(keys.consumer_of(b"secret-secret-one"), Some(0));
            assert_eq!(keys.consumer_of(b"secret#secret-two"), Some(1));
        }
    }

    #[test]
    fn errors_give_the_line_and_never_the_key() {
        for (text, expected) in [
            ("secret-secret-secret", "line 1: expected CONSUMER=KEY"),
            ("\nnoc=secret", "line 2: a key is 16 to 128"),
            ("secret/secret+secret==", "line 1: a consumer's name"),
            ("a=secret-secret-one\nb=secret-secret-one", "line 2: this key is given twice"),
            ("a=secret-secret-one,b=secret-secret-two", "line 1: a key has no comma"),
            ("a=\"secret-secret-one", "line 1: a key has no comma, semicolon or quotation mark"),
            ("# none", "there is no CONSUMER=KEY line"),
        ] {
            let error = format!("{:#}", read(text).unwrap_err());
            assert!(error.starts_with(expected) && !error.contains("secret"), "{error}");
        }
    }
}
