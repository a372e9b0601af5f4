//! The limits on files and flags in `docs/reference/limits.md`, each tried under a cap on memory
//! and CPU time.

use crate::support::{CABLEWATCH, Done, Folder, run};

const INVENTORY: &str = "check --profile system --inventory";
const PROFILE: &str = "check --profile";
const CONFIG: &str = "check --config";
const KEYS: &str = "show --api-keys-file";
const SECRET: &str = "check --community-file";
const RECORDING: &str = "sim --recording";

/// Runs a shell command, in which `$0` is `cablewatch`. A process that passes a cap is killed.
fn capped(folder: &Folder, script: &str) -> Done {
    let script = format!("ulimit -d 800000 && ulimit -t 60 && {script}");
    run(folder.program("sh").args(["-c", &script, CABLEWATCH]))
}

fn with_file(command: &str, text: &str) -> Done {
    capped(Folder::new().write("a.txt", text), &format!("\"$0\" {command} a.txt"))
}

fn repeat(times: usize, text: impl Fn(usize) -> String) -> String {
    (0..times).map(text).collect()
}

fn x(len: usize) -> String {
    "x".repeat(len)
}

fn table(index_parts: usize, objects: usize) -> String {
    let index = repeat(index_parts, |n| format!("'i{n}',"));
    let objects = repeat(objects, |n| format!("{{ name = 'c{n}', oid = '1.3.9.1.{n}' }},"));
    format!("[[table]]\nname = 't'\nindex = [{index}]\nobjects = [{objects}]\n")
}

/// A file of this many bytes, of which all but the first line is comments.
fn padded(line: &str, len: usize) -> String {
    let padding = format!("#{}\n", x(1022)).repeat(len / 1024 - 1);
    format!("{line:1023}\n{padding}{}", "\n".repeat(len % 1024))
}

#[test]
fn a_file_at_a_limit_is_read_and_one_past_it_is_refused() {
    type File = fn(usize) -> String;
    let limits: [(&str, usize, File, &str); 16] = [
        (INVENTORY, 65_536, |n| format!("ip,note\n::1,{}\n", x(n - 4)), "longer than 65536 bytes"),
        (
            INVENTORY,
            256,
            |n| format!("ip{}\n::1\n", repeat(n - 1, |n| format!(",t{n}"))),
            "256 columns",
        ),
        (INVENTORY, 255, |n| format!("ip,id\n::1,{}\n", x(n)), "at most 255 bytes"),
        (INVENTORY, 255, |n| format!("ip,community\n::1,{}\n", x(n)), "longer than 255 bytes"),
        (INVENTORY, 1024, |n| format!("ip,group\n::1,{}\n", x(n)), "longer than 1024 bytes"),
        (INVENTORY, 1024, |n| format!("ip,node\n::1,{}\n", x(n)), "longer than 1024 bytes"),
        (PROFILE, 10_000, |n| table(1, n), "more than 10000 objects"),
        (PROFILE, 32, |n| table(n, 1), "at most 32 parts"),
        (PROFILE, 255, |n| format!("name = '{}'\ninclude = ['system']", x(n)), "255 bytes"),
        (PROFILE, 128, |n| format!("[[subtree]]\nname = '{}'\noid = '1.3'", x(n)), "up to 128"),
        (CONFIG, 4 << 20, |n| padded("", n), "larger than 4 MiB"),
        (CONFIG, 256, |n| format!("get = ['1{}']", ".1".repeat(n - 1)), "256 arcs"),
        (
            CONFIG,
            10_000,
            |n| format!("get = [{}]", repeat(n, |n| format!("'1.3.{n}',"))),
            "10000 objects",
        ),
        (CONFIG, 32, |n| format!("snmp.user = '{}'", x(n)), "1 to 32 bytes"),
        (
            CONFIG,
            255,
            |n| format!("cmts.{} = {{ address = '::1', prefixes = ['::1/128'] }}", x(n)),
            "255 bytes",
        ),
        (SECRET, 255, x, "at most 255 bytes"),
    ];
    for (command, limit, file, cause) in limits {
        with_file(command, &file(limit)).exits(0);
        with_file(command, &file(limit + 1)).refuses(cause);
    }
}

#[test]
fn a_file_far_beyond_reason_is_refused() {
    let nested =
        |open: &str, close: &str| format!("a = {}1{}", open.repeat(50_000), close.repeat(50_000));
    for (command, file, cause) in [
        (INVENTORY, format!("ip,note\n::1,\"{}", "\"\"\n".repeat(30_000)), "within 65536 bytes"),
        (INVENTORY, format!("ip,note\n::1,\"{0}\n{0}\"\n", x(60_000)), "within 65536 bytes"),
        (INVENTORY, format!("ip,profile\n::1,{}\n", x(4097)), "longer than 4096 bytes"),
        (CONFIG, nested("[", "]"), "recurs"),
        (PROFILE, nested("{a=", "}"), "recurs"),
        (CONFIG, format!("{}a = 1", "a.".repeat(50_000)), "recurs"),
        (CONFIG, repeat(25_000, |n| format!("k{n}{}=1\n", ".a".repeat(70))), "200000 tables"),
        (PROFILE, format!("a = [{}]", "{a={}},".repeat(500_000)), "200000 tables"),
        (CONFIG, format!("get = ['{}']", x(1 << 20)), "cannot be a name"),
        (KEYS, padded("noc=0123456789abcdef", (1 << 20) + 1), "larger than 1 MiB"),
        (KEYS, format!("noc={}", x(129)), "16 to 128"),
        (RECORDING, format!("1.3.1|4|{}", x(64_001)), "short enough for a datagram"),
    ] {
        with_file(command, &file).refuses(cause);
    }
}

#[test]
fn an_endless_file_is_refused() {
    let folder = Folder::new();
    for command in [INVENTORY, PROFILE, CONFIG, KEYS, SECRET] {
        capped(&folder, &format!("\"$0\" {command} /dev/zero")).refuses("binary data");
        let cause = if command == INVENTORY { "no device in 64 MiB" } else { "larger than 4 MiB" };
        capped(&folder, &format!("yes '#{}' | \"$0\" {command} /dev/stdin", x(1000)))
            .refuses(cause);
    }
    capped(&folder, &format!("\"$0\" {RECORDING} /dev/zero")).refuses("at most 256 MiB");
    let url = "postgres://127.0.0.1:1/db?sslmode=verify-ca&sslrootcert=/dev/zero";
    capped(&folder, &format!("\"$0\" export --db '{url}'")).refuses("binary data");
}

#[test]
fn a_fleet_has_a_limited_number_of_profiles_and_periods() {
    let folder = Folder::new();
    let subtree =
        |n| format!("[[subtree]]\nname = 's{n}'\noid = '1.3.{n}'\nevery = '{}m'\n", n + 1);
    for n in 0..1001 {
        folder.write(&format!("p{n}.toml"), subtree(0));
    }
    folder.write(
        "many.csv",
        format!("ip,profile\n{}", repeat(1001, |n| format!("h{n},p{n}.toml\n"))),
    );
    capped(&folder, "\"$0\" check --inventory many.csv").refuses("at most 1000 profiles");

    folder.write("one.csv", "::1\n").write("slow.toml", repeat(9, subtree));
    capped(&folder, "\"$0\" check --inventory one.csv --profile slow.toml").refuses("more than 8");
}

#[test]
fn a_flag_past_its_limit_is_refused() {
    capped(&Folder::new(), "\"$0\" check --timeout 100years --retries 255").exits(0);
    for (arguments, cause) in [
        ("check --retries 256", "0..=255"),
        ("check --timeout 101years", "up to 100 years"),
        ("check --max-age 25h", "from 1s to 24h"),
        ("check --max-in-flight 4294967296", "too large"),
        ("sim --devices 16777215", "16,777,214"),
        ("sim --delay 61m", "delay"),
    ] {
        capped(&Folder::new(), &format!("\"$0\" {arguments}")).refuses(cause);
    }
}
