//! SNMPv3 against net-snmp, in both directions.

use std::time::Duration;

use cablewatch::{
    Client, OidBuf, Target, User,
    poll::{self, Failure, SecurityFailure},
    sim::{Config, Simulator},
    snmp::usm::{AuthProtocol, PrivProtocol},
};

use crate::{snmpd::Snmpd, tool};

const AUTH: &str = "auth-secret";
const PRIVACY: &str = "priv-secret";
const SYS_LOCATION: &str = "1.3.6.1.2.1.1.6.0";

fn user(name: &str, auth: Option<AuthProtocol>, privacy: Option<PrivProtocol>) -> User {
    let user = User::new(name).unwrap();
    let user = auth.into_iter().fold(user, |user, it| user.with_auth(it, AUTH).unwrap());
    privacy.into_iter().fold(user, |user, it| user.with_privacy(it, PRIVACY).unwrap())
}

pub fn usual_user() -> User {
    user("noc", Some(AuthProtocol::Sha256), Some(PrivProtocol::Aes128))
}

fn usual_config(engine: &str) -> String {
    format!(
        "engineID {engine}\ncreateUser noc SHA-256 {AUTH} AES {PRIVACY}\nrouser noc priv\nsysLocation headend"
    )
}

fn client(snmpd: &Snmpd, user: User, timeout: u64) -> Client {
    let mut config = poll::Config::default();
    (config.timeout, config.retries) = (Duration::from_secs(timeout), 0);
    Client::with_config(Target::v3(snmpd.address(), user), config).unwrap()
}

async fn get(client: &Client, name: &str) -> Result<String, Failure> {
    let snapshot = client.get([name.parse().unwrap()]).await.map_err(|error| error.failure)?;
    Ok(snapshot.values().next().unwrap().1.to_string())
}

#[tokio::test]
#[ignore = "needs net-snmp"]
async fn snmpd_is_walked_at_every_level_with_every_pair_of_protocols() {
    let ciphers = || [None].into_iter().chain(PrivProtocol::ALL.iter().copied().map(Some));
    let signing =
        AuthProtocol::ALL.iter().flat_map(|&auth| ciphers().map(move |it| (Some(auth), it)));
    let kinds: Vec<_> = signing.chain([(None, None)]).collect();
    let mut config = String::from("rocommunity public 127.0.0.1\n");
    for (number, (auth, privacy)) in kinds.iter().enumerate() {
        let level = privacy.and(Some("priv")).or(auth.and(Some("auth"))).unwrap_or("noauth");
        let auth = auth.map_or(String::new(), |it| format!("{it} {AUTH}"));
        let privacy = privacy.map_or(String::new(), |it| format!("{it} {PRIVACY}"));
        config += &format!("createUser u{number} {auth} {privacy}\nrouser u{number} {level}\n");
    }
    let snmpd = Snmpd::start(&config);

    // The users' own table, which takes several datagrams and does not change.
    let root: OidBuf = "1.3.6.1.6.3.15.1.2.2.1.3".parse().unwrap();
    let expected = Client::new(Target::new(snmpd.address(), "public"))
        .unwrap()
        .walk(root.clone())
        .await
        .unwrap();
    assert_eq!(expected.values().count(), kinds.len(), "snmpd lacks some of the protocols");
    for (number, &(auth, privacy)) in kinds.iter().enumerate() {
        let user = user(&format!("u{number}"), auth, privacy);
        let walked = client(&snmpd, user.clone(), 20).walk(root.clone()).await;
        let walked = walked.unwrap_or_else(|error| panic!("{user:?}: {error}"));
        assert!(walked.values().eq(expected.values()), "{user:?}");
    }
}

#[tokio::test]
#[ignore = "needs net-snmp"]
async fn polling_goes_on_after_snmpd_restarts() {
    const ENGINE_ID: &str = "1.3.6.1.6.3.10.2.1.1.0";
    const BOOTS: &str = "1.3.6.1.6.3.10.2.1.2.0";
    // snmpd adds one to the count of boots that it is told, if it is told the same engine id too.
    let config = |engine: &str, boots: u32| {
        let id: String = engine.bytes().map(|byte| format!("{byte:02x}")).collect();
        format!("{}\noldEngineID 0x80001f8804{id}\nengineBoots {}", usual_config(engine), boots - 1)
    };
    let mut snmpd = Snmpd::start(&config("first", 5));
    for (engine, boots) in [("first", 6), ("first", 2), ("second", 2)] {
        let client = client(&snmpd, usual_user(), 20);
        let state =
            async || [get(&client, ENGINE_ID).await.unwrap(), get(&client, BOOTS).await.unwrap()];
        let before = state().await;
        snmpd.restart(&config(engine, boots));
        let after = state().await;
        assert_eq!(after[1], boots.to_string());
        assert_eq!(
            (after[0] != before[0], after[1] != before[1]),
            (engine == "second", engine == "first")
        );
    }
}

#[tokio::test]
#[ignore = "needs net-snmp"]
async fn snmpd_names_each_mistake_that_it_can() {
    let config =
        format!("{}\ncreateUser signer SHA {AUTH}\nrouser signer auth", usual_config("first"));
    let snmpd = Snmpd::start(&config);
    let (sha, aes) = (Some(AuthProtocol::Sha1), Some(PrivProtocol::Aes128));
    let signer = || User::new("signer").unwrap();
    let wrong_key = user("noc", Some(AuthProtocol::Sha256), None)
        .with_privacy(PrivProtocol::Aes128, "pancakes");
    for (user, expected) in [
        (user("nobody", sha, aes), SecurityFailure::UnknownUser),
        (
            signer().with_auth(AuthProtocol::Sha1, "pancakes").unwrap(),
            SecurityFailure::WrongPassword,
        ),
        (user("signer", sha, aes), SecurityFailure::UnsupportedLevel),
        (wrong_key.unwrap(), SecurityFailure::Unanswered),
        (usual_user().with_context("nowhere").unwrap(), SecurityFailure::Unanswered),
    ] {
        let timeout = if expected == SecurityFailure::Unanswered { 3 } else { 20 };
        let failure = get(&client(&snmpd, user.clone(), timeout), SYS_LOCATION).await.unwrap_err();
        assert!(
            matches!(&failure, Failure::Security(it) if *it == expected),
            "{user:?}: {failure}"
        );
    }
    let too_low = client(&snmpd, user("noc", Some(AuthProtocol::Sha256), None), 20);
    let failure = get(&too_low, SYS_LOCATION).await.unwrap_err();
    assert!(failure.to_string().contains("authorizationError"), "{failure}");
    assert_eq!(get(&client(&snmpd, usual_user(), 20), SYS_LOCATION).await.unwrap(), "headend");
}

#[test]
#[ignore = "needs net-snmp"]
fn snmpbulkwalk_walks_the_simulator() {
    for (auth, privacy) in [("SHA-256", "AES"), ("MD5", "DES"), ("SHA", "AES-256-C")] {
        let mut config = Config::new(10);
        config.user = Some(user("noc", auth.parse().ok(), privacy.parse().ok()));
        let simulator = Simulator::start(config).unwrap();
        let target = simulator.device(7).target();
        let context = String::from_utf8_lossy(target.user.as_ref().unwrap().context());
        let walk = tool(&format!(
            "snmpbulkwalk -v3 -t20 -u noc -l authPriv -a {auth} -A {AUTH} -x {privacy} -X {PRIVACY} \
             -n {context} -On {} 1.3.6.1.2.1.1",
            target.address
        ));
        assert!(walk.contains(".1.3.6.1.2.1.1.5.0 = STRING: \"cm-7\""), "{walk}");
    }
}
