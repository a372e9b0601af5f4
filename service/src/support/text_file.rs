//! Decodes text as editors and spreadsheets save it.
//!
//! UTF-16 is known by its byte order mark or its zero bytes. In any other file, a line is UTF-8 if
//! it can be, and otherwise Windows-1252, which includes Latin-1.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use toml_parser::lexer::TokenKind;

/// The most text that [`read`] takes, in bytes.
pub const MAX_FILE: usize = 4 << 20;

/// The most tables, arrays and parts of dotted keys in TOML. Each can take 1 KiB while it is parsed.
const MAX_TOML_NODES: usize = 200_000;

const CHUNK: usize = 64 << 10;

/// Reads a whole file of up to [`MAX_FILE`] bytes. Every line of the result ends in `\n`.
pub fn read(path: impl AsRef<Path>) -> Result<String, TextFileError> {
    let path = path.as_ref();
    let whole = || {
        let mut lines = Lines::new(File::open(path)?, MAX_FILE)?;
        let mut text = String::new();
        while lines.append_next(&mut text)? {
            text.push('\n');
            if text.len() > MAX_FILE {
                return Err(TextError::FileTooLong);
            }
        }
        Ok(text)
    };
    whole().map_err(|cause| TextFileError { path: path.to_owned(), cause })
}

/// As [`read`], for TOML, which is refused if parsing it would take too much memory.
pub(crate) fn read_toml(path: &Path) -> Result<String, TextFileError> {
    let text = read(path)?;
    let mut nodes = toml_parser::Source::new(&text).lex().filter(|token| {
        matches!(
            token.kind(),
            TokenKind::Dot | TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket
        )
    });
    match nodes.nth(MAX_TOML_NODES) {
        None => Ok(text),
        Some(_) => Err(TextFileError { path: path.to_owned(), cause: TextError::TooManyTables }),
    }
}

/// Where TOML is wrong and why, without quoting the line, which may hold a secret.
///
/// Text pasted from a web page or a word processor has characters that only look like TOML's. The
/// parser then asks for what seems to be there already, so they are named instead.
pub(crate) fn toml_fault(text: &str, error: &toml::de::Error) -> (usize, String) {
    let offset = error.span().map_or(0, |span| span.start);
    let number = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let line = text.lines().nth(number).filter(|_| text.parse::<toml::Table>().is_err());
    // serde repeats an unknown key or variant as it is, and TOML's escapes can spell any character.
    let message = line.and_then(look_alike).unwrap_or(error.message().trim_end());
    let shown = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    (offset, message.chars().map(shown).collect())
}

/// The first look-alike outside this line's strings and comment, or a string that one seems to end.
fn look_alike(line: &str) -> Option<&'static str> {
    const QUOTES: &str = "there is a typographic quotation mark; write \" or ' instead";
    let is_quote = |character| matches!(character, '\u{2018}'..='\u{201f}' | '«' | '»');
    let mut rest = line.chars();
    while let Some(character) = rest.next() {
        match character {
            '#' => break,
            '"' | '\'' => {
                let string = rest.as_str();
                loop {
                    match rest.next() {
                        None => return string.contains(is_quote).then_some(QUOTES),
                        Some('\\') if character == '"' => drop(rest.next()),
                        Some(end) if end == character => break,
                        Some(_) => {}
                    }
                }
            }
            '\u{a0}' | '\u{2007}' | '\u{202f}' => {
                return Some("there is a non-breaking space; write a plain space instead");
            }
            '\u{2000}'..='\u{200d}' | '\u{2060}' | '\u{3000}' => {
                return Some("there is an unusual or invisible space; type the line again");
            }
            _ if is_quote(character) => return Some(QUOTES),
            _ => {}
        }
    }
    None
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct TextFileError {
    pub path: PathBuf,
    pub cause: TextError,
}

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is larger than {} MiB", MAX_FILE >> 20)]
    FileTooLong,
    #[error("the file has more than {MAX_TOML_NODES} tables, arrays and dots in keys")]
    TooManyTables,
    #[error("a line is longer than {0} bytes")]
    LineTooLong(usize),
    #[error("the file holds binary data; save it as plain text in UTF-8")]
    Binary,
    #[error("the UTF-16 text is damaged or cut short")]
    BrokenUtf16,
}

/// Streams decoded lines, which may end in LF, CRLF or CR.
pub(crate) struct Lines<R> {
    source: R,
    utf16: Option<Decoder>,
    /// UTF-8 or Windows-1252, of which `..start` has been handed out.
    buffer: Vec<u8>,
    start: usize,
    exhausted: bool,
    max_line: usize,
    /// Whether the last line handed out ended in a line break.
    pub(crate) terminated: bool,
}

impl<R: Read> Lines<R> {
    pub(crate) fn new(mut source: R, max_line: usize) -> Result<Self, TextError> {
        let chunk = read_chunk(&mut source)?;
        let (encoding, mark) = Encoding::for_bom(&chunk).unwrap_or_else(|| (guess(&chunk), 0));
        let utf16 = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let (buffer, exhausted) = (Vec::new(), chunk.len() < CHUNK);
        let mut lines =
            Self { source, utf16, buffer, start: 0, exhausted, max_line, terminated: true };
        lines.take_in(&chunk[mark..])?;
        Ok(lines)
    }

    /// Appends the next line without its line break, or returns false at the end.
    pub(crate) fn append_next(&mut self, text: &mut String) -> Result<bool, TextError> {
        loop {
            let rest = &self.buffer[self.start..];
            let len = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r' | 0));
            let (line, after) = rest.split_at(len.unwrap_or(rest.len()));
            if line.len() > self.max_line {
                return Err(TextError::LineTooLong(self.max_line));
            }
            let line_break = match after {
                [0, ..] => return Err(TextError::Binary),
                [] | [b'\r'] if !self.exhausted => {
                    self.refill()?;
                    continue;
                }
                // DOS's end-of-file mark, which `copy` still appends.
                [] if matches!(line, [] | [0x1a]) => return Ok(false),
                [] => 0,
                [b'\r', b'\n', ..] => 2,
                _ => 1,
            };
            match str::from_utf8(line) {
                // Joined files have a byte order mark at each joint.
                Ok(line) => text.push_str(line.trim_start_matches('\u{feff}')),
                Err(_) => text.push_str(&WINDOWS_1252.decode_without_bom_handling(line).0),
            }
            self.terminated = line_break > 0;
            self.start += line.len() + line_break;
            return Ok(true);
        }
    }

    fn refill(&mut self) -> Result<(), TextError> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let chunk = read_chunk(&mut self.source)?;
        self.exhausted = chunk.len() < CHUNK;
        self.take_in(&chunk)
    }

    fn take_in(&mut self, chunk: &[u8]) -> Result<(), TextError> {
        let Some(decoder) = &mut self.utf16 else {
            self.buffer.extend_from_slice(chunk);
            return Ok(());
        };
        // Two bytes become at most three, and the decoder may hold part of a character.
        let mut text = String::with_capacity(2 * chunk.len() + 16);
        match decoder.decode_to_string_without_replacement(chunk, &mut text, self.exhausted).0 {
            DecoderResult::InputEmpty => self.buffer.extend_from_slice(text.as_bytes()),
            _ => return Err(TextError::BrokenUtf16),
        }
        Ok(())
    }
}

/// Reads a whole chunk, even from a pipe, unless the source ends first.
fn read_chunk(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity(CHUNK);
    source.take(CHUNK as u64).read_to_end(&mut chunk)?;
    Ok(chunk)
}

/// Our files are mostly ASCII, so in UTF-16 every other byte is mostly zero.
fn guess(start: &[u8]) -> &'static Encoding {
    let mostly_zero = |offset| {
        4 * start.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count() > start.len()
    };
    match (mostly_zero(0), mostly_zero(1)) {
        (false, true) => UTF_16LE,
        (true, false) => UTF_16BE,
        _ => UTF_8,
    }
}
