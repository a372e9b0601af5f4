//! TOML that came through a web page or a word processor.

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
