//! Go's pprof reads the profiles of `waste` straight from their URLs.

use std::process::Command;

use crate::example::Example;

/// What `go tool pprof -top` prints, or its complaint.
fn go_pprof_top(waste: &Example, route: &str) -> Result<String, String> {
    let output = Command::new("go")
        .args(["tool", "pprof", "-top", &format!("http://{}/debug/pprof/{route}", waste.address)])
        .env("PPROF_TMPDIR", waste.temporary.path())
        .output()
        .expect("Go is installed");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
fn assert_leads(function: &str, top: &str) {
    let mut rows = top.lines().skip_while(|line| !line.contains("flat%")).skip(1);
    let row: Vec<_> = rows.next().expect(top).split_whitespace().collect();
    let share: f64 = row[1].trim_end_matches('%').parse().unwrap();
    assert!(row[5] == function && share > 80.0, "{top}");
}

#[test]
#[ignore = "needs Go's pprof"]
fn go_finds_the_wasted_cpu() {
    let mut waste = Example::waste();
    waste.ask("cpu 2");
    let top = go_pprof_top(&waste, "profile?seconds=2").unwrap();
    assert!(top.contains("Type: cpu") && top.contains("waste::search_primes"), "{top}");
    assert_leads("waste::is_prime", &top);
}

#[test]
#[ignore = "needs Go's pprof"]
#[cfg(feature = "heap-profile")]
fn go_finds_the_wasted_memory() {
    let mut waste = Example::waste();
    waste.ask("mem 256 mib");
    let top = go_pprof_top(&waste, "heap").unwrap();
    assert!(top.contains("Type: inuse_space"), "{top}");
    assert_leads("waste::hoard_memory", &top);
}

#[test]
#[ignore = "needs Go's pprof"]
fn go_shows_the_reason_for_a_refusal() {
    let complaint = go_pprof_top(&Example::waste(), "profile?seconds=301").unwrap_err();
    assert!(complaint.contains("from 1 to 300"), "{complaint}");
}
