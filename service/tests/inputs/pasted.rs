//! TOML as people type and save it, or paste it from a web page or a word processor.

use std::fs;

use cablewatch_service::{config::Config, profile::Profile};

/// What a configuration and a profile say about this second line, where `KEY` takes a list of text.
fn errors(line: &str) -> [String; 2] {
    let text = |key| format!("# “a\u{a0}site”\n{}\n", line.replace("KEY", key));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text("get")).unwrap();
    let config = Config::read(file.path()).unwrap_err().to_string();
    [config, Profile::from_toml(&text("include")).unwrap_err().to_string()]
}

#[test]
fn a_character_that_only_looks_right_is_named() {
    for (line, cause) in [
        ("KEY\u{a0}= ['secret']", "a non-breaking space"),
        ("\u{a0}\u{a0}KEY = ['secret']", "a non-breaking space"),
        ("KEY = [\"secret\\\"#\"]\u{202f}", "a non-breaking space"),
        ("KEY =\u{200b} ['secret']", "an unusual or invisible space"),
        ("KEY = [“secret”]", "a typographic quotation mark"),
        ("KEY = [‘secret’]", "a typographic quotation mark"),
        ("KEY = \"secret”", "a typographic quotation mark"),
    ] {
        for error in errors(line) {
            assert!(error.contains(&format!("line 2: there is {cause}")), "{line}: {error}");
            assert!(!error.contains("secret"), "{error}");
        }
    }
}

#[test]
fn such_a_character_in_a_string_or_a_comment_is_not_blamed() {
    for line in ["KEY = ['“a\u{a0}b”'] x # “c”", "KEY = [\"\"\"a\"\u{a0}b\"\"\", 1]"] {
        for error in errors(line) {
            assert!(error.contains("line 2: ") && !error.contains("there is"), "{error}");
        }
    }
}

#[test]
fn a_configuration_means_the_same_however_an_editor_saves_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        format!("{:?}", Config::read(file.path()).unwrap())
    };
    let clean = include_str!("../../samples/cablewatch.toml");
    let windows = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let latin1 = [b"# caf\xe9\n", clean.as_bytes()].concat();
    assert_ne!(read(clean.as_bytes()), read(b""));
    for saved in [windows.as_bytes(), &utf16, &latin1] {
        assert_eq!(read(saved), read(clean.as_bytes()));
    }
}

#[test]
fn a_wrong_number_is_told_its_range() {
    for (line, cause) in [
        ("snmp.retries = 300", "`300`, expected a whole number from 0 to 255"),
        ("snmp.retries = 2.5", "value: expected a whole number from 0 to 255"),
        ("snmp.retries = 'secret'", "value: expected a whole number from 0 to 255, without quotes"),
        ("snmp.max_rate = 0", "`0`, expected a whole number from 1 to 4294967295"),
    ] {
        let [error, _] = errors(line);
        assert!(error.ends_with(cause) && !error.contains("secret"), "{error}");
    }
}
