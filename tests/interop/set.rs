//! SET against net-snmp's agent.

use cablewatch::{
    Client, OidBuf, Target, Value, Version, blocking, oid, poll::Failure, snmp::ErrorStatus,
};

use crate::{snmpd::Snmpd, tool};

const SYS_DESCR: OidBuf = oid!("1.3.6.1.2.1.1.1.0");
const SYS_CONTACT: OidBuf = oid!("1.3.6.1.2.1.1.4.0");
const SYS_LOCATION: OidBuf = oid!("1.3.6.1.2.1.1.6.0");

const CONFIG: &str = "rwcommunity writer 127.0.0.1\nrocommunity reader 127.0.0.1\n\
                      createUser noc SHA-256 auth-secret AES priv-secret\nrwuser noc priv";

fn targets(snmpd: &Snmpd) -> Vec<Target> {
    let v2c = Target::new(snmpd.address(), "writer");
    let mut v1 = v2c.clone();
    v1.version = Version::V1;
    let targets = [v1, v2c].into_iter();
    #[cfg(feature = "v3")]
    let targets = targets.chain([Target::v3(snmpd.address(), crate::v3::usual_user())]);
    targets.collect()
}

fn contact_and_location(snmpd: &Snmpd) -> String {
    tool(&format!("snmpget -v2c -c reader -Oqv {} {SYS_CONTACT} {SYS_LOCATION}", snmpd.address()))
}

#[tokio::test]
#[ignore = "needs net-snmp"]
async fn snmpget_reads_what_was_set_in_each_version() {
    let snmpd = Snmpd::start(CONFIG);
    for target in targets(&snmpd) {
        let text = format!("{:?}", target.version);
        let value = Value::OctetString(text.as_bytes());
        let client = Client::new(target.clone()).unwrap();
        client.set([(SYS_LOCATION, value), (SYS_CONTACT, value)]).await.unwrap();
        assert_eq!(contact_and_location(&snmpd), format!("\"{text}\"\n\"{text}\"\n"));

        let client = blocking::Client::new(target).unwrap();
        client.set([(SYS_CONTACT, Value::OctetString(b"noc"))]).unwrap();
        assert_eq!(contact_and_location(&snmpd), format!("\"noc\"\n\"{text}\"\n"));
    }
}

#[test]
#[ignore = "needs net-snmp"]
fn a_refusal_names_its_status_and_name_and_changes_nothing() {
    let snmpd = Snmpd::start(CONFIG);
    let (before, text) = (contact_and_location(&snmpd), Value::OctetString(b"changed"));
    for target in targets(&snmpd) {
        let is_v1 = target.version == Version::V1;
        let client = blocking::Client::new(target).unwrap();
        for (name, value, v1_status, v2_status) in [
            (SYS_DESCR, text, ErrorStatus::NO_SUCH_NAME, ErrorStatus::NOT_WRITABLE),
            (SYS_CONTACT, Value::Integer(1), ErrorStatus::BAD_VALUE, ErrorStatus::WRONG_TYPE),
        ] {
            let error = client.set([(SYS_LOCATION, text), (name.clone(), value)]).unwrap_err();
            let expected = if is_v1 { v1_status } else { v2_status };
            assert_eq!(
                error.to_string(),
                format!("the agent answered {expected} to the SET of {name}")
            );
            assert!(
                matches!(error.failure, Failure::SetRefused { status, .. } if status == expected)
            );
        }
    }
    let reader = blocking::Client::new(Target::new(snmpd.address(), "reader")).unwrap();
    let error = reader.set([(SYS_LOCATION, text)]).unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("the agent answered noAccess to the SET of {SYS_LOCATION}")
    );
    assert_eq!(contact_and_location(&snmpd), before);
}
