//! Masks the secrets in a command line. The program's options are not known here, so anything that
//! might be a secret is masked.

use std::ops::Range;

const MASK: &str = "***";

/// A flag or key is secret if its name holds one of these.
const SECRET_WORDS: [&str; 8] =
    ["communit", "credential", "key", "pass", "pwd", "secret", "token", "authorization"];

/// Net-SNMP's flags for the community and the two SNMPv3 pass phrases.
const SECRET_LETTERS: [char; 3] = ['c', 'A', 'X'];

pub(super) fn masked(arguments: impl Iterator<Item = String>) -> Vec<String> {
    let mut is_value = false;
    let mask = |argument: String| {
        // A masked value is also checked as a flag, in case the flag before it takes no value.
        if std::mem::replace(&mut is_value, precedes_secret(&argument)) {
            return MASK.into();
        }
        let mut secrets: Vec<_> = assigned_secrets(&argument).collect();
        secrets.extend(url_password(&argument));
        secrets.extend(short_value(&argument).filter(|value| !value.is_empty()));
        hide(&argument, secrets)
    };
    arguments.map(mask).collect()
}

/// Whether the next argument is a secret, as after `--password` or `-c`.
fn precedes_secret(argument: &str) -> bool {
    let is_long = argument.starts_with('-') && !argument.contains('=') && is_secret(argument);
    is_long || short_value(argument).is_some_and(|value| value.is_empty())
}

/// The range of the value in `-cvalue`, also when other flags come first, as in `-vcvalue`.
fn short_value(argument: &str) -> Option<Range<usize>> {
    let letters = argument.strip_prefix('-')?.chars().take_while(char::is_ascii_alphabetic);
    let before = letters.into_iter().position(|letter| SECRET_LETTERS.contains(&letter))?;
    Some("-c".len() + before..argument.len())
}

/// The values in `--flag=value`, `postgres://host?password=value` and `host=db password=value`.
fn assigned_secrets(argument: &str) -> impl Iterator<Item = Range<usize>> {
    argument.match_indices('=').filter_map(|(equals, _)| {
        let head = argument[..equals].trim_end();
        let before = head.trim_end_matches(|c: char| c.is_alphanumeric() || "-_.".contains(c));
        // In a URL query a value ends at `&`. Elsewhere its end depends on quoting, so the rest of
        // the argument is masked.
        let length = argument[equals..].find('&').filter(|_| before.ends_with(['?', '&']));
        let end = length.map_or(argument.len(), |length| equals + length);
        is_secret(&head[before.len()..]).then_some(equals + 1..end)
    })
}

/// The range of the password in a URL. It extends to the last `@`, because `@` and `/` in passwords
/// are often left unescaped.
fn url_password(argument: &str) -> Option<Range<usize>> {
    let user = argument.find("://")? + "://".len();
    let colon = user + argument[user..].find(':')?;
    Some(colon + 1..colon + argument[colon..].rfind('@')?)
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word)) && !name.ends_with("-file")
}

/// Replaces each run of overlapping ranges with one mask, whatever its length.
fn hide(argument: &str, mut secrets: Vec<Range<usize>>) -> String {
    secrets.sort_by_key(|secret| secret.start);
    let (mut shown, mut done) = (String::new(), 0);
    for secret in secrets {
        if secret.start > done {
            shown += &argument[done..secret.start];
            shown += MASK;
        }
        done = done.max(secret.end);
    }
    shown + &argument[done..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(line: &str) -> String {
        masked(line.split('|').map(String::from)).join("|")
    }

    #[test]
    fn secrets_are_masked_in_every_spelling() {
        for (line, expected) in [
            ("--community|s3|host", "--community|***|host"),
            ("--community=s3=&x|host", "--community=***|host"),
            ("--api-key|s3|--API_KEY=s3|--token|-s3", "--api-key|***|--API_KEY=***|--token|***"),
            ("--password|s3|-password|s3|-token=s3", "--password|***|-password|***|-token=***"),
            ("--auth-passphrase|s3|--priv-pass=s3", "--auth-passphrase|***|--priv-pass=***"),
            ("-c|s3|-cs3|-c=s3|host", "-c|***|-c***|-c***|host"),
            ("-A|s3|-As3|-X|s3|-Xs3", "-A|***|-A***|-X|***|-X***"),
            ("-vc|s3|-vcs3|-v2c|-c|s3", "-vc|***|-vc***|-v2c|-c|***"),
            ("--no-password|--token|s3|host", "--no-password|***|***|host"),
            ("--db|postgres://me:s3@db:5432/cw", "--db|postgres://me:***@db:5432/cw"),
            ("--db=postgres://me:s@/:3@db/cw", "--db=postgres://me:***@db/cw"),
            ("postgres://db?password=s3&user=me", "postgres://db?password=***&user=me"),
            ("postgres://db:5432?password=s@3", "postgres://db:***"),
            ("host=db password = 's 3'", "host=db password =***"),
        ] {
            assert_eq!(shown(line), expected);
        }
    }

    #[test]
    fn the_rest_is_left_alone() {
        let line = "cablewatch|watch|--config|c.toml|--community-file|/run/c|--max-age=30s|-v|--|-\
                    |postgres://me@db:5432/cw|http://[::1]:80/?a=b|é=ü|";
        assert_eq!(shown(line), line);
    }

    proptest! {
        #[test]
        fn no_neighbour_reveals_a_secret(
            before in "[-=:/@&?cAé |]{0,12}",
            flag in "--community[=|]|-[cAX][|]?|--db=x://u:",
            secret in "Z[-=:/@&?cZé ]{0,12}Z",
        ) {
            let shown = shown(&format!("{before}|{flag}{secret}@host"));
            prop_assert!(!shown.contains('Z'), "{shown}");
        }
    }
}
