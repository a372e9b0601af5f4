//! The `waste` example, whose hot spots are known.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::example::{Example, command};
use crate::http::debug;

#[test]
fn the_search_for_primes_shows_in_every_view() {
    let mut waste = Example::waste();
    assert!(waste.address.ip().is_loopback());
    assert_eq!(waste.ask("cpu 1"), "threads searching for primes: 1");
    assert_eq!(debug(waste.address, "profile?seconds=1").top()[0].0, "waste::is_prime");

    let graph = debug(waste.address, "flamegraph?seconds=1");
    assert!(graph.head.contains("image/svg+xml"));
    for frame in ["<title>primes (", "<title>waste::search_primes (", "<title>waste::is_prime ("] {
        assert!(graph.text(200).contains(frame), "{frame}");
    }
    assert!(debug(waste.address, "trace").text(200).contains(r#""name":"search""#));
}

#[test]
#[cfg(target_os = "linux")]
fn functions_keep_their_names_when_the_program_is_gone_from_the_disk() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("waste");
    fs::hard_link(command("waste").get_program(), &program).unwrap();
    let mut waste = Example::start(std::process::Command::new(&program).arg("0"));
    fs::remove_file(program).unwrap();
    waste.ask("cpu 1");
    assert_eq!(debug(waste.address, "profile?seconds=1").top()[0].0, "waste::is_prime");
}

#[test]
fn an_idle_flame_graph_says_so() {
    let waste = Example::waste();
    let graph = debug(waste.address, "flamegraph?seconds=1");
    assert!(graph.text(200).starts_with("<svg") && graph.text(200).contains("No samples"));
}

#[test]
fn the_command_line_is_served_without_its_secrets() {
    let waste = Example::start(command("waste").args(["-c", "s3cret", "--db=pg://me:s3cret@db"]));
    let reply = debug(waste.address, "cmdline");
    let arguments: Vec<_> = reply.text(200).split('\0').skip(1).collect();
    assert_eq!(arguments, ["0", "-c", "***", "--db=pg://me:***@db"]);
}

#[test]
#[cfg(feature = "heap-profile")]
fn the_heap_profile_follows_the_memory_held() {
    let mut waste = Example::waste();
    waste.ask("mem 256 mib");
    let (function, bytes) = debug(waste.address, "heap").top().remove(0);
    assert_eq!(function, "waste::hoard_memory");
    assert!((200..312).contains(&(bytes >> 20)), "{bytes} bytes");
    waste.ask("mem 0");
    assert!(debug(waste.address, "heap").top().iter().all(|(name, _)| *name != function));
}

#[test]
#[cfg(feature = "heap-profile")]
fn an_inactive_heap_profiler_says_how_to_turn_it_on() {
    for setting in ["prof:false", "prof_active:false"] {
        let waste = Example::start(command("waste").env("_RJEM_MALLOC_CONF", setting));
        let reply = debug(waste.address, "heap");
        assert!(reply.text(501).contains(setting) && reply.text(501).contains("heap_allocator!"));
    }
}

#[test]
fn absurd_amounts_are_refused() {
    let mut waste = Example::waste();
    for (line, reason) in [
        ("cpu 65", "from 0 to 64"),
        ("cpu -1", "from 0 to 64"),
        ("cpu", "from 0 to 64"),
        ("mem 5 gib", "limit of 4.0 GiB"),
        ("mem 99999999999999999999999 pib", "limit of 4.0 GiB"),
        ("mem -1 mib", "not an amount"),
        ("mem lots", "not an amount"),
        ("disk 1 tib", "limit of 16.0 GiB"),
        ("dance", "not a command"),
    ] {
        let answer = waste.ask(line);
        assert!(answer.starts_with("error: ") && answer.contains(reason), "{line}: {answer}");
    }
    assert_eq!(waste.ask("MEM 3 MiB"), "holding 3.0 MiB of memory");
}

#[test]
fn no_kind_of_exit_leaves_a_file() {
    fn signal(waste: &Example, signal: Signal) {
        kill(Pid::from_raw(waste.process.id() as i32), signal).unwrap();
    }
    let ways: [fn(&mut Example); 5] = [
        |waste| waste.type_line("quit"),
        |waste| drop(waste.process.stdin.take()),
        |waste| signal(waste, Signal::SIGINT),
        |waste| signal(waste, Signal::SIGTERM),
        |waste| {
            assert_eq!(debug(waste.address, "profile?seconds=1").status, 200);
            signal(waste, Signal::SIGHUP);
        },
    ];
    for leave in ways {
        let mut waste = Example::waste();
        let answer = waste.ask("disk 2500 kb");
        let file = answer.split_once(" in ").unwrap().1;
        assert_eq!(fs::metadata(file).unwrap().len(), 2_500_000);
        assert_eq!(fs::read_dir(&waste.temporary).unwrap().count(), 1);
        leave(&mut waste);
        assert!(waste.exit_status().success());
        assert_eq!(fs::read_dir(&waste.temporary).unwrap().count(), 0);
    }
}
