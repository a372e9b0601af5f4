//! SNMPv3 users, from flags, files and the environment.

use std::{net::UdpSocket, thread, time::Duration};

use cablewatch::{
    User,
    sim::{Config, Simulator},
    snmp::usm::{AuthProtocol, PrivProtocol},
};
use cablewatch_service::config::{self, FleetFlags};
use clap::{Args, Command, FromArgMatches};

use crate::{
    agents::{self, SYS_NAME},
    snmpd::Snmpd,
    support::{Folder, cablewatch, run, value_of},
};

const AUTH: &str = "86753091-auth";
const PRIVACY: &str = "86753091-privacy";
/// What both passwords start with.
const SECRET: &str = "86753091";

fn agent() -> Simulator {
    let user = User::new("noc").and_then(|it| it.with_auth(AuthProtocol::Sha256, AUTH));
    let mut config = Config::new(1);
    config.user = Some(user.and_then(|it| it.with_privacy(PrivProtocol::Aes128, PRIVACY)).unwrap());
    Simulator::start(config).unwrap()
}

#[test]
fn passwords_come_from_flags_files_the_environment_or_the_configuration() {
    let (agent, folder) = (agent(), Folder::new());
    let site = r#"
        [snmp]
        user = "noc"
        auth = { protocol = "sha256", password_file = "auth" }
        privacy = { protocol = "AES", password_env = "SITE_PRIVACY" }
    "#;
    folder.write("etc/site.toml", site).write("etc/auth", format!("{AUTH}\r\n"));
    folder.write("privacy", PRIVACY);
    let both = [("CABLEWATCH_AUTH_PASSWORD", AUTH), ("CABLEWATCH_PRIVACY_PASSWORD", PRIVACY)];
    let stale = [("CABLEWATCH_AUTH_PASSWORD", "another password")];
    let files = "--auth-password-file etc/auth --privacy-password-file privacy";
    let cases: [(String, &[_]); 5] = [
        (format!("-v 3 -u noc -l authPriv -a SHA-256 -A {AUTH} -x AES -X {PRIVACY}"), &stale),
        (format!("-u noc -a SHA-256 -x AES {files}"), &[]),
        ("-u noc -a SHA-256 -x AES".into(), &both),
        ("--config etc/site.toml".into(), &[("SITE_PRIVACY", PRIVACY)]),
        (format!("--config etc/site.toml -X {PRIVACY}"), &[]),
    ];
    for (flags, variables) in cases {
        let at = agent.device(0).address();
        let mut command =
            folder.command(&format!("poll {at} --get sysName --output jsonl {flags}"));
        let device = run(command.envs(variables.iter().copied())).exits(0).device();
        assert_eq!(value_of(&device, SYS_NAME), "cm-0", "{flags}");
    }
}

#[test]
fn each_row_chooses_between_a_user_and_a_community() {
    let (secure, plain, folder) = ([agent(), agent()], agents::modems(2), Folder::new());
    let user = format!(
        "user = 'noc'\nauth = {{ protocol = 'SHA-256', password = '{AUTH}' }}\n\
         privacy = {{ protocol = 'AES', password = '{PRIVACY}' }}\n"
    );
    let community = |at| plain.device(at).community().expose().escape_ascii().to_string();
    let modems = format!("[credentials.modems]\ncommunity = '{}'\n", community(0));
    folder.write("site.toml", format!("[snmp]\n{user}[credentials.core]\n{user}{modems}"));
    let rows = [
        format!("a,{},,", secure[0].device(0).address()),
        // A community that fills the whole column takes nobody off a named user.
        format!("b,{},core,public", secure[1].device(0).address()),
        format!("c,{},modems,", plain.device(0).address()),
        format!("d,{},,{}", plain.device(1).address(), community(1)),
    ];
    folder.write("fleet.csv", format!("id,address,credentials,community\n{}", rows.join("\n")));
    let done =
        folder.run("poll --config site.toml --inventory fleet.csv --get sysName --output jsonl");
    assert_eq!(done.exits(0).devices().len(), 4);
}

#[test]
fn the_summary_counts_a_changed_reply_though_the_true_one_follows() {
    let agent = agent();
    let [front, back] = [(); 2].map(|()| {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        socket
    });
    back.connect(agent.device(0).address()).unwrap();
    let at = front.local_addr().unwrap();
    let relay = thread::spawn(move || {
        let mut buffer = [0; 1500];
        for is_discovery in [true, false] {
            let (len, poller) = front.recv_from(&mut buffer).unwrap();
            back.send(&buffer[..len]).unwrap();
            let len = back.recv(&mut buffer).unwrap();
            if !is_discovery {
                let changed = [&buffer[..len - 1], &[!buffer[len - 1]]].concat();
                front.send_to(&changed, poller).unwrap();
            }
            front.send_to(&buffer[..len], poller).unwrap();
        }
    });
    let user = format!("-u noc -a SHA-256 -A {AUTH} -x AES -X {PRIVACY}");
    let done = cablewatch(&format!("poll {at} --get sysName --timeout 30s {user}")).exits(0);
    assert!(done.err.contains("odd: 1 unauthentic replies"), "{}", done.err);
    relay.join().unwrap();
}

#[test]
fn an_incomplete_user_is_refused_and_nothing_is_sent() {
    let agent = agent();
    for (flags, cause) in [
        ("-v 3", "SNMPv3 needs a user"),
        ("-a SHA -A $", "needs a user (-u)"),
        ("-n bridge", "a context needs a user"),
        ("-u noc -a SHA", "authNoPriv needs auth.password (-A)"),
        ("-u noc -A $", "authNoPriv needs auth.protocol (-a)"),
        ("-u noc -x AES -X $", "authPriv needs auth.protocol (-a)"),
        ("-u noc -l authPriv -a SHA -A $", "authPriv needs privacy.protocol (-x)"),
        ("-u noc -a SHA -A short", "8"),
        ("-u noc -a $", "SHA-256"),
        ("-u noc -l $", "authNoPriv"),
    ] {
        let (at, flags) = (agent.device(0).address(), flags.replace('$', AUTH));
        let done = cablewatch(&format!("poll {at} --get sysName {flags}")).refuses(cause);
        assert!(!done.err.contains(SECRET), "{}", done.err);
    }
    assert_eq!(agent.asked().requests(), 0);
}

#[test]
fn a_password_is_in_no_error_about_the_configuration() {
    let folder = Folder::new();
    for table in [
        "auth = '$'",
        "auth.protocol = '$'",
        "level = '$'",
        "auth.password = $",
        "auth.password = ['$']",
        "auth.password = '$",
        "auth = { protocol = 'SHA', pasword = '$' }",
        "auth = { protocol = 'SHA', password_env = '$' }",
        "auth = { protocol = 'SHA', password = '$', password_env = 'X' }",
        "privacy = { protocol = 'AES', password = '$' }",
    ] {
        let table = table.replace('$', SECRET);
        folder.write("site.toml", format!("[credentials.core]\nuser = 'noc'\n{table}\n"));
        let done =
            folder.run("poll 127.0.0.1:9 --get sysName --config site.toml").refuses("error: ");
        assert!(!done.err.contains(SECRET), "{}", done.err);
    }
}

#[test]
fn debug_output_holds_no_secret() {
    let line = format!("poll -c {SECRET} -u noc -a SHA -A {AUTH} -x AES -X {PRIVACY}");
    let matches = FleetFlags::augment_args(Command::new("poll")).get_matches_from(line.split(' '));
    let flags = FleetFlags::from_arg_matches(&matches).unwrap();
    let file = format!(
        "[snmp]\ncommunity = '{SECRET}'\nuser = 'noc'\nauth = {{ protocol = 'MD5', password = '{AUTH}' }}"
    );
    let config: config::Config = toml::from_str(&file).unwrap();
    let blank = cablewatch::Target::new(([127, 0, 0, 1], 161).into(), "");
    let target = config.snmp.credentials().over(blank).unwrap();
    let as_bytes = format!("{:?}", SECRET.as_bytes()).replace(['[', ']'], "");
    for text in [format!("{flags:?}"), format!("{config:?}"), format!("{target:?}")] {
        assert!(text.contains("noc"), "{text}");
        assert!(!text.contains(SECRET) && !text.contains(&as_bytes), "{text}");
    }
}

#[test]
#[ignore = "needs net-snmp"]
fn snmpd_takes_the_flags_and_names_what_is_wrong() {
    let snmpd = Snmpd::start(&format!(
        "createUser noc SHA-256 {AUTH} AES {PRIVACY}\nrouser noc auth\nsysname rack-7"
    ));
    let poll = |flags: &str| {
        let at = snmpd.address();
        cablewatch(&format!("poll {at} --get sysName --output jsonl --timeout 500ms {flags}"))
    };
    let right = format!("-u noc -a SHA-256 -A {AUTH} -x AES -X {PRIVACY}");
    for level in ["", "-l authNoPriv", "-l authPriv"] {
        let device = poll(&format!("{right} {level}")).exits(0).device();
        assert_eq!(value_of(&device, SYS_NAME), "rack-7");
    }
    for (flags, cause) in [
        (right.replace("noc", "nobody"), "user"),
        (right.replace("-auth", "-wrong"), "authentication password"),
        (right.replace("-privacy", "-wrong"), "privacy"),
        (format!("{right} -l noAuthNoPriv"), "authorizationError"),
        (format!("{right} -n elsewhere"), "context"),
    ] {
        let done = poll(&flags).exits(1);
        assert!(done.device()["error"].as_str().unwrap().contains(cause), "{cause}: {done:?}");
        assert!(!format!("{done:?}").contains(SECRET), "{done:?}");
    }
}
