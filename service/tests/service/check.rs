//! `check`, which must touch nothing.

use std::{fs, path::Path, process::Command};

use crate::{process::Process, world::World};

#[test]
fn it_predicts_the_load_and_neither_sends_nor_writes() {
    let world = World::new(400);
    world.configure("profile = 'docsis-modem'\ngroups.odd.paused = true\ngroups.even.max_rate = 5");
    let (before, check) = (world.files(), world.run("check", 0));
    let prediction = check.output();
    for line in [
        "devices   400, of which 200 paused\n",
        "profile   docsis-modem: 400 devices, about 175 values each\n",
        "schedule  every 20s, for a max_age of 30s\n",
        "network   10 polls, 30 requests and ",
        "\ndisk      ",
        "\nhistory   ",
        "\nok\n",
    ] {
        assert!(prediction.contains(line), "no {line:?} in {prediction}");
    }
    check.logs(r#"group "even" needs 30 requests a second but is capped at 5"#);
    assert_eq!((world.files(), world.simulator.asked().requests()), (before, 0));
}

#[test]
fn it_says_when_the_size_of_history_cuts_its_time_short() {
    let world = World::new(400);
    let is_cut = |limit| {
        world.configure(&format!("profile = 'docsis-modem'\nstore.history.max_size = '{limit}'"));
        world.run("check", 0).output().contains("max_size cuts it short of the 14days")
    };
    assert_eq!(["100 MiB", "1 GiB"].map(is_cut), [true, false]);
}

#[test]
fn each_kind_of_bad_input_is_named() {
    let world = World::new(1);
    world.write("twice.csv", "id,address\na,127.0.0.1\na,127.0.0.2\n");
    world.write("bad.toml", "[[scalars]]\nname = 'x'\nobjects = ['sysNmae']\n");
    let before = world.files();
    for (flags, settings, complaint) in [
        ("", "", "nothing to read"),
        ("--profile system --inventory absent.csv", "", "absent.csv"),
        ("--profile system --inventory twice.csv", "", "line 3"),
        ("--profile bad.toml", "", "sysNmae"),
        ("--profile nonesuch", "", "nonesuch"),
        ("--get 1.3.x", "", "1.3.x"),
        ("--profile system --community-file absent", "", "absent"),
        ("--profile system --interval 15s", "", "the interval must be"),
        ("--profile system --max-age 0s", "", "max_age must be"),
        ("--profile system --timeout 0s", "", "at least 1ms"),
        ("--profile system --statsd nowhere", "", "HOST:PORT"),
        ("--profile system", "watch.max_aeg = '3s'", "max_aeg"),
        ("--profile system", "store.history.step = '1ms'", "history.step"),
        ("--profile system", "sim.recording = 'absent.snmprec'", "absent.snmprec"),
    ] {
        world.configure(settings);
        let check = world.run(&format!("check {flags}"), 2);
        assert!(check.log().contains(complaint), "{flags} {settings}: {}", check.log());
        assert_eq!(check.output(), "");
    }
    world.write("cablewatch.toml", "show.listen = '192.0.2.1:8080'");
    world.run("check", 2).logs("there are no API keys");
    assert_eq!(world.files(), before);
}

#[test]
fn the_samples_are_valid_and_the_units_commands_are_understood() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    let succeeds = |words: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cablewatch"));
        let mut process = Process::start(command.args(words).current_dir(&samples).env_clear());
        assert!(process.exit().success(), "{words:?}");
        process.output()
    };
    for sample in ["cablewatch.toml", "cluster.toml"] {
        assert!(succeeds(&["check", "--config", sample]).ends_with("\nok\n"));
    }
    let units =
        ["watch", "show"].map(|it| samples.join(format!("systemd/cablewatch-{it}.service")));
    let units = units.map(|unit| fs::read_to_string(unit).unwrap()).concat();
    let commands: Vec<_> =
        units.lines().filter_map(|it| it.split_once("/bin/cablewatch ")).collect();
    assert_eq!(commands.len(), 3);
    for (_, words) in commands {
        // Flags are parsed in order, so an unknown one fails before the help is reached.
        succeeds(&words.split(' ').chain(["--help"]).collect::<Vec<_>>());
    }
}
