//! Flags, the environment, the configuration file and the inventory's columns.

use std::time::Duration;

use cablewatch::{
    Value, Version,
    sim::{Config, Simulator},
    snmp::ErrorStatus,
};

use crate::{
    agents::{self, SYS_NAME, Script, Scripted},
    support::{Folder, run, value_of},
};

fn answering() -> Scripted {
    Scripted::start(Script::Always(SYS_NAME, Value::Integer(1)))
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let (agent, folder) = (answering(), Folder::new());
    folder
        .write("site.toml", "[snmp]\ncommunity = \"from-file\"\nversion = 1\n")
        .write("secret", "from-secret\n");
    let cases = [
        ("", None, Version::V2c, "public"),
        ("--config site.toml", None, Version::V1, "from-file"),
        ("--config site.toml", Some("from-env"), Version::V1, "from-env"),
        ("--config site.toml --community flag", Some("from-env"), Version::V1, "flag"),
        ("--config site.toml --community-file secret", Some("x"), Version::V1, "from-secret"),
        ("--config site.toml --snmp-version 2c", None, Version::V2c, "from-file"),
    ];
    for (flags, variable, version, community) in cases {
        let mut command = folder.command(&format!("poll {} --get sysName {flags}", agent.address));
        run(command.envs(variable.map(|it| ("CABLEWATCH_COMMUNITY", it)))).exits(0);
        assert_eq!(agent.take_heard(), [(version, community.into())], "{flags}");
    }
}

#[test]
fn a_file_can_say_everything_and_each_flag_replaces_its_part() {
    let (fleet, other, folder) = (agents::modems(2), answering(), Folder::new());
    let site = "inventory = \"fleet.csv\"\nget = [\"sysName\"]\n[poll]\noutput = \"jsonl\"\n";
    folder.write("etc/site.toml", site).write("etc/fleet.csv", agents::inventory(&fleet));
    let poll = |flags: &str| folder.run(&format!("poll --config etc/site.toml {flags}")).exits(0);

    let devices = poll("").devices();
    assert_eq!(
        devices.iter().map(|it| value_of(it, SYS_NAME)).collect::<Vec<_>>(),
        ["cm-0", "cm-1"]
    );
    assert!(poll("--output csv").out.starts_with("id,address,"));
    let replaced = &poll("--get sysUpTime").devices()[0];
    assert!(value_of(replaced, SYS_NAME).is_null());
    assert!(value_of(replaced, "1.3.6.1.2.1.1.3.0").is_u64());
    assert_eq!(poll(&other.address.to_string()).device()["id"], other.address.to_string());
}

#[test]
fn retries_come_from_the_file_unless_a_flag_says_otherwise() {
    let (agent, folder) = (Scripted::start(Script::Silent), Folder::new());
    folder.write("site.toml", "[snmp]\ntimeout = \"10ms\"\nretries = 3\n");
    for (flags, error) in [("", "after 4 tries"), ("--retries 0", "after 1 try")] {
        let poll = format!("poll {} --get sysName --config site.toml {flags}", agent.address);
        let out = folder.run(&poll).exits(1).out;
        assert_eq!(out, format!("{}: timeout: no reply {error}\n", agent.address));
    }
}

#[test]
fn a_row_beats_its_credentials_set_which_beats_the_defaults() {
    let site = r#"
        snmp = { community = "default" }
        credentials.old = { version = "1" }
        credentials.filed = { community_file = "secret" }
        credentials.passed = { community_env = "SITE_COMMUNITY", version = "1" }
    "#;
    let cases = [
        (",,", Version::V2c, "default"),
        ("old,,", Version::V1, "default"),
        ("filed,,", Version::V2c, "from-secret"),
        ("passed,,", Version::V1, "from-env"),
        ("passed,own,2c", Version::V2c, "own"),
    ]
    .map(|case| (answering(), case));
    let rows = cases.iter().map(|(agent, (cells, ..))| format!("{},{cells}\n", agent.address));
    let inventory = format!("address,credentials,community,version\n{}", rows.collect::<String>());
    let folder = Folder::new();
    folder
        .write("site.toml", site)
        .write("secret", "from-secret\r\n")
        .write("fleet.csv", inventory);
    let mut command = folder.command("poll --config site.toml --inventory fleet.csv --get sysName");
    run(command.env("SITE_COMMUNITY", "from-env")).exits(0);
    for (agent, (cells, version, community)) in cases {
        assert_eq!(agent.take_heard(), [(version, community.into())], "{cells}");
    }
}

#[test]
fn a_row_may_name_its_own_profile() {
    let (fleet, folder) =
        (agents::recorded(include_str!("../../../src/sim/modem.snmprec")), Folder::new());
    let at = fleet.device(0).address();
    let rows = format!("id,address,profile\na,{at},\nb,{at},docsis-modem\nc,{at},own.toml\n");
    let own = "[[table]]\nname = \"levels\"\nobjects = [\"docsIfDownChannelPower\"]\n";
    folder.write("etc/fleet.csv", rows).write("etc/own.toml", own);
    let done = folder.run("poll --inventory etc/fleet.csv --get sysName --output jsonl").exits(0);
    let counts = done.devices().into_iter().map(|it| it["values"].as_array().unwrap().len());
    assert_eq!(counts.collect::<Vec<_>>(), [1, 175, 32]);
}

#[test]
fn a_group_keeps_its_cap_whether_a_flag_or_the_file_sets_it() {
    const DELAY: Duration = Duration::from_millis(50);
    let mut config = Config::new(6);
    (config.delay, config.journal) = (DELAY, 100);
    let (fleet, folder) = (Simulator::start(config).unwrap(), Folder::new());
    let groups = ["group", "slow", "slow", "slow", "other", "other", ""];
    let inventory = agents::inventory(&fleet);
    let rows = inventory.lines().zip(groups).map(|(row, group)| format!("{row},{group}\n"));
    folder.write("fleet.csv", rows.collect::<String>());
    folder.write("site.toml", "[groups.slow]\nmax_in_flight = 1\n");
    for flags in ["--config site.toml", "--group-max-in-flight 1"] {
        folder.run(&format!("poll --inventory fleet.csv --get sysName {flags}")).exits(0);
        let journal = fleet.take_journal();
        let slow: Vec<_> = journal.iter().filter(|it| it.device < 3).map(|it| it.at).collect();
        assert_eq!(slow.len(), 3);
        // Each waited for the reply to the one before, which a slow machine only makes later.
        assert!(slow.windows(2).all(|pair| pair[1] - pair[0] >= DELAY), "{flags}");
    }
}

#[test]
fn a_community_is_never_printed() {
    const SECRET: &str = "86753091";
    let scripts = [
        Script::Echo(Value::Integer(1)),
        Script::Refuse(ErrorStatus::GEN_ERR),
        Script::Garble,
        Script::Silent,
    ];
    let (agents, folder) = (scripts.map(Scripted::start), Folder::new());
    let at = agents[0].address;
    let targets = agents.each_ref().map(|agent| agent.address.to_string()).join(" ");
    for output in ["text", "jsonl", "csv"] {
        let flags = format!("--community {SECRET} --timeout 50ms --retries 0 --output {output}");
        let done = folder.run(&format!("poll {targets} --get sysName {flags}")).exits(1);
        assert!(!format!("{done:?}").contains(SECRET), "{done:?}");
    }

    let files = [
        ("--config", "[snmp]\ncommunity = $\n"),
        ("--config", "[snmp]\ncommunity = \"$\n"),
        ("--config", "[snmp]\ncommunity = [\"$\"]\n"),
        ("--config", "[snmp]\ncomunity = \"$\"\n"),
        ("--config", "[snmp]\ncommunity = \"$\"\ncommunity = \"$\"\n"),
        ("--config", "[snmp]\ncommunity = \"$\"\ncommunity_env = \"X\"\n"),
        ("--config", "[snmp]\ncommunity_env = \"$\"\n"),
        ("--config", "[credentials]\nsite = \"$\"\n"),
        ("--config", "credentials = \"$\"\n"),
        ("--community-file", "$\n$\n"),
        ("--inventory", "address,community\n127.0.0.300,$\n"),
        ("--inventory", "address,community\n$,@\n"),
        ("--inventory", "address,community\n@,$,extra\n"),
        ("--inventory", "id,address,version\na,@,$\n"),
        ("--inventory", "id,address,credentials\na,@,$\n"),
        ("--inventory", "id,address,password\na,@,$\n"),
        ("--inventory", "@,$\n"),
    ];
    let leaks = files.into_iter().filter_map(|(flag, text)| {
        folder.write("file", text.replace('$', SECRET).replace('@', &at.to_string()));
        let target = if flag == "--inventory" { String::new() } else { at.to_string() };
        let done = folder.run(&format!("poll {target} --get sysName {flag} file"));
        Some(done.refuses("error: ").err).filter(|error| error.contains(SECRET))
    });
    assert_eq!(leaks.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn stray_blanks_and_quotes_are_skipped_or_named() {
    let folder = Folder::new();
    let check = |secret| folder.write("secret", secret).run("check --community-file secret");
    check("\r\ns3cret\r\n  \r\n").exits(0);
    check("s3cret\nother\n").refuses("expected one line");
    for secret in ["s3cret \n", "\u{a0}s3cret"] {
        assert!(!check(secret).refuses("begins or ends with a blank").err.contains("s3cret"));
    }
    folder.write("a.toml", "snmp.max_rate = '5000'");
    folder
        .run("check --config a.toml")
        .refuses("line 1: wrong type of value: expected a whole number");
}
