//! Decodes text as editors and spreadsheets save it.
//!
//! UTF-16 is known by its byte order mark or its zero bytes. In any other file, a line is UTF-8 if
//! it can be, and otherwise Windows-1252, which includes Latin-1.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Chain, Cursor, Read},
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use toml_parser::lexer::TokenKind;

/// The most text that [`read`] takes, in bytes.
pub const MAX_FILE: usize = 4 << 20;

/// The most tables, arrays and parts of dotted keys in TOML. Each can take 1 KiB while it is
/// parsed.
const MAX_TOML_NODES: usize = 200_000;

/// How much of a file is examined to find its encoding.
const SAMPLE: u64 = 64 << 10;

/// Reads a whole file of up to [`MAX_FILE`] bytes. Every line of the result ends in `\n`.
pub fn read(path: impl AsRef<Path>) -> Result<String, TextFileError> {
    read_up_to(path.as_ref(), MAX_FILE)
}

/// As [`read`], for a kind of file that may have `max_bytes`.
pub(crate) fn read_up_to(path: &Path, max_bytes: usize) -> Result<String, TextFileError> {
    let whole = || {
        let mut lines = Lines::new(File::open(path)?, max_bytes)?;
        let mut text = String::new();
        while lines.append_next(&mut text)? {
            text.push('\n');
            if text.len() > max_bytes {
                return Err(TextError::FileTooLong(max_bytes));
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

/// The offset and the cause of a TOML error. It never quotes the line, which may hold a secret.
///
/// Text pasted from a web page or a word processor can have characters that only look like TOML's.
/// The parser would then ask for a character that seems to be there already, so the cause names the
/// impostor.
pub(crate) fn toml_fault(text: &str, error: &toml::de::Error) -> (usize, String) {
    let offset = error.span().map_or(0, |span| span.start);
    let number = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let line = text.lines().nth(number).filter(|_| text.parse::<toml::Table>().is_err());
    // serde repeats an unknown key or variant as it is, and TOML's escapes can spell any character.
    let message = line.and_then(look_alike).unwrap_or(error.message().trim_end());
    let shown = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    (offset, message.chars().map(shown).collect())
}

/// Describes the line's first look-alike character that stands outside its strings and its comment,
/// or that seems to close a string.
fn look_alike(line: &str) -> Option<&'static str> {
    toml_parser::Source::new(line).lex().find_map(|token| {
        let text = line.get(token.span().start()..token.span().end())?;
        match token.kind() {
            TokenKind::Atom => text.chars().find_map(describe_look_alike),
            TokenKind::BasicString | TokenKind::LiteralString if !text.ends_with(&text[..1]) => {
                text.chars().rev().find_map(describe_look_alike)
            }
            _ => None,
        }
    })
}

/// What to tell the user, if this character only looks like a quotation mark or a space.
pub(crate) fn describe_look_alike(character: char) -> Option<&'static str> {
    match character {
        '\u{2018}'..='\u{201f}' | '«' | '»' => {
            Some("there is a typographic quotation mark; write \" or ' instead")
        }
        '\u{a0}' | '\u{2007}' | '\u{202f}' => {
            Some("there is a non-breaking space; write a plain space instead")
        }
        '\u{2000}'..='\u{200d}' | '\u{2060}' | '\u{3000}' => {
            Some("there is an unusual or invisible space; type the line again")
        }
        _ => None,
    }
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
    #[error("the file is larger than {} MiB", .0 >> 20)]
    FileTooLong(usize),
    #[error("the file has more than {MAX_TOML_NODES} tables, arrays and dots in keys")]
    TooManyTables,
    #[error("a line is longer than {0} bytes")]
    LineTooLong(usize),
    #[error("the file holds binary data; save it as plain text in UTF-8")]
    Binary,
    #[error("the UTF-16 text is damaged or cut short")]
    BrokenUtf16,
}

/// The bytes that were examined for the encoding, and then the rest of the source.
type Rewound<R> = Chain<Cursor<Vec<u8>>, R>;

/// Streams decoded lines, which may end in LF, CRLF or CR.
pub(crate) struct Lines<R> {
    /// Gives UTF-8 for a UTF-16 file, and any other file's bytes unchanged.
    source: BufReader<DecodeReaderBytes<Rewound<R>, Vec<u8>>>,
    is_utf16: bool,
    line: Vec<u8>,
    max_line: usize,
    /// Whether the last line handed out ended in a line break.
    pub(crate) terminated: bool,
}

impl<R: Read> Lines<R> {
    pub(crate) fn new(mut source: R, max_line: usize) -> Result<Self, TextError> {
        let mut start = Vec::new();
        source.by_ref().take(SAMPLE).read_to_end(&mut start)?;
        let encoding = Encoding::for_bom(&start).map_or_else(|| guess(&start), |(it, _)| it);
        let is_utf16 = encoding != UTF_8;
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(is_utf16.then_some(encoding))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Cursor::new(start).chain(source));
        Ok(Self {
            source: BufReader::new(decoded),
            is_utf16,
            line: Vec::new(),
            max_line,
            terminated: true,
        })
    }

    /// Appends the next line without its line break, or returns false at the end.
    pub(crate) fn append_next(&mut self, text: &mut String) -> Result<bool, TextError> {
        let end = self.read_line()?;
        match (end, &self.line[..]) {
            (Some(0), _) => return Err(TextError::Binary),
            // 0x1a is DOS's end-of-file mark, which `copy` still appends.
            (None, [] | [0x1a]) => return Ok(false),
            // The decoder replaces half a character with this one.
            (None, line) if self.is_utf16 && line.ends_with("\u{fffd}".as_bytes()) => {
                return Err(TextError::BrokenUtf16);
            }
            (Some(b'\r'), _) if self.source.fill_buf()?.starts_with(b"\n") => {
                self.source.consume(1)
            }
            _ => {}
        }
        match str::from_utf8(&self.line) {
            // Files that were joined have a byte order mark at each joint.
            Ok(line) => text.push_str(line.trim_start_matches('\u{feff}')),
            Err(_) => text.push_str(&WINDOWS_1252.decode_without_bom_handling(&self.line).0),
        }
        self.terminated = end.is_some();
        Ok(true)
    }

    /// Reads up to the next LF, CR or NUL into `self.line`, and returns that byte if there was one.
    fn read_line(&mut self) -> Result<Option<u8>, TextError> {
        self.line.clear();
        loop {
            let bytes = self.source.fill_buf()?;
            let len = bytes
                .iter()
                .position(|byte| matches!(byte, b'\n' | b'\r' | 0))
                .unwrap_or(bytes.len());
            let (end, is_exhausted) = (bytes.get(len).copied(), bytes.is_empty());
            self.line.extend_from_slice(&bytes[..len]);
            self.source.consume(len + usize::from(end.is_some()));
            if self.line.len() > self.max_line {
                return Err(TextError::LineTooLong(self.max_line));
            } else if end.is_some() || is_exhausted {
                return Ok(end);
            }
        }
    }
}

/// Recognises UTF-16 without a byte order mark, which encoding_rs_io cannot. Our files are mostly
/// ASCII, so in UTF-16 every other byte is mostly zero.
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
