//! SNMPv3's credentials and messages.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use cablewatch::{
    Message, OidBuf, User, Value, Version,
    snmp::{EncodeError, Encoder, Header, Pdu, RequestId, usm::*},
};
use proptest::{collection::vec, prelude::*, sample::select};
use snmp_parser::{SecurityParameters, parse_snmp_v3};

use crate::{
    inputs::{damaged, link_down, seeded},
    properties,
};

const ID: RequestId = RequestId(7);
const TIME: EngineTime = EngineTime { boots: 3, seconds: 1000 };

static ENGINE: LazyLock<EngineId> = LazyLock::new(EngineId::random);
static USERS: LazyLock<[User; 4]> = LazyLock::new(|| {
    let plain = User::new("noc").unwrap();
    let signing = plain.clone().with_auth(AuthProtocol::Sha1, "auth secret").unwrap();
    let private = |cipher| signing.clone().with_privacy(cipher, "priv secret").unwrap();
    [plain, signing.clone(), private(PrivProtocol::Des), private(PrivProtocol::Aes192)]
});

fn envelope(level: Level) -> Envelope<'static> {
    let (engine, user) = (*ENGINE, b"noc");
    Envelope { id: ID, max_size: MAX_MESSAGE, level, reportable: true, engine, time: TIME, user }
}

fn inform(envelope: &Envelope<'_>, keys: &Keys, text: &[u8]) -> Vec<u8> {
    let (name, mut buffer): (OidBuf, _) = ("1.3.6.1.2.1.1.5.0".parse().unwrap(), [0xee; 1000]);
    let mut encoder = Encoder::new(&mut buffer);
    encoder.push(name.as_oid(), Value::OctetString(text)).unwrap();
    let context = Context { engine: b"sender", name: b"blue" };
    encoder.seal(envelope, keys, context, Pdu::Inform(ID)).unwrap().to_vec()
}

proptest! {
    #[test]
    fn a_sealed_message_opens_as_it_was_and_snmp_parser_reads_its_envelope(
        user in select(&USERS[..]),
        (id, boots, seconds) in (0..i32::MAX, 0..i32::MAX as u32, 0..i32::MAX as u32),
        text in vec(any::<u8>(), 1..400),
    ) {
        let (keys, time) = (user.localize(&ENGINE), EngineTime { boots, seconds });
        let envelope = Envelope { id: RequestId(id), time, ..envelope(user.level()) };
        let (datagram, mut scratch) = (inform(&envelope, &keys, &text), Vec::new());

        let sealed = Sealed::parse(&datagram).unwrap();
        prop_assert_eq!(sealed.is_signed_by(&user), user.level() > Level::NoAuthNoPriv);
        let opened = sealed.open(&keys, &mut scratch).unwrap();
        prop_assert_eq!((opened.envelope, opened.context.name), (envelope, &b"blue"[..]));
        prop_assert_eq!(opened.message.header.pdu, Pdu::Inform(ID));
        prop_assert!(opened.message.oddities.is_empty());
        let values: Vec<_> = opened.message.varbinds().map(|it| it.unwrap().value).collect();
        prop_assert_eq!(values, [Value::OctetString(&text)]);

        let (rest, theirs) = parse_snmp_v3(&datagram).unwrap();
        let SecurityParameters::USM(usm) = theirs.security_params else { panic!() };
        prop_assert_eq!((rest.len(), theirs.header_data.msg_id), (0, id as u32));
        prop_assert_eq!(usm.msg_authoritative_engine_id, ENGINE.as_bytes());
        let their_time = (usm.msg_authoritative_engine_boots, usm.msg_authoritative_engine_time);
        prop_assert_eq!(their_time, (boots, seconds));
    }

}

/// A message for each of the property test's users at each level, with the blank digest and plain
/// contents that the test expects.
fn unsealed() -> Vec<Vec<u8>> {
    let (mut all, mut buffer) = (Vec::new(), [0; 200]);
    for pdu in [Pdu::Inform(ID), Pdu::Trap(ID)] {
        let (mut encoder, envelope) = (Encoder::new(&mut buffer), envelope(Level::NoAuthNoPriv));
        encoder.push_all(&Message::decode(&link_down()).unwrap().varbinds()).unwrap();
        let plain = encoder.seal(&envelope, &Keys::NONE, Context::default(), pdu).unwrap();
        let scoped = &plain[properties::usm::Fields::find(plain).unwrap().data];
        let each_id = |level| (0..4).map(move |id| properties::usm::unsealed(id, level, scoped));
        all.extend(Level::ALL.iter().copied().flat_map(each_id));
    }
    all
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_damaged_message_opens_only_as_it_was_sealed(datagram in damaged(select(unsealed()))) {
        properties::usm::check(&datagram);
    }
}

#[test]
fn what_a_second_implementation_seals_is_opened() {
    unsealed().iter().for_each(|datagram| assert!(properties::usm::check(datagram)));
}

#[test]
fn an_authority_refuses_what_rfc_3414_says_and_reports_why() {
    let (authority, keys) = (Authority { engine: *ENGINE, time: TIME }, USERS[3].localize(&ENGINE));
    let good = envelope(Level::AuthPriv);
    let at = |boots, seconds| Envelope { time: EngineTime { boots, seconds }, ..good };
    let (for_another_engine, with_des) =
        (USERS[3].localize(&EngineId::random()), USERS[2].localize(&ENGINE));
    for (envelope, senders_keys, expected) in [
        (at(3, 850), &keys, None),
        (at(3, 1150), &keys, None),
        (envelope(Level::AuthNoPriv), &keys, Some((Refusal::UnsupportedLevel, 1))),
        (envelope(Level::NoAuthNoPriv), &keys, Some((Refusal::UnsupportedLevel, 1))),
        (at(3, 849), &keys, Some((Refusal::NotInTimeWindow, 2))),
        (at(3, 1151), &keys, Some((Refusal::NotInTimeWindow, 2))),
        (at(2, 1000), &keys, Some((Refusal::NotInTimeWindow, 2))),
        (Envelope { user: b"nobody", ..good }, &keys, Some((Refusal::UnknownUser, 3))),
        (Envelope { engine: EngineId::EMPTY, ..good }, &keys, Some((Refusal::UnknownEngine, 4))),
        (good, &for_another_engine, Some((Refusal::WrongDigest, 5))),
        (good, &with_des, Some((Refusal::Undecryptable, 6))),
    ] {
        let (datagram, mut scratch) = (inform(&envelope, senders_keys, b"x"), Vec::new());
        let (sealed, known) =
            (Sealed::parse(&datagram).unwrap(), (envelope.user == b"noc").then_some(&keys));
        let refusal = authority.accept(&sealed, known, &mut scratch).err();
        assert_eq!(refusal, expected.map(|(refusal, _)| refusal), "{envelope:?}");
        let Some((refusal, arc)) = expected else { continue };

        let mut buffer = [0; 300];
        let report =
            Sealed::parse(authority.report(&sealed, refusal, 9, known, &mut buffer).unwrap())
                .unwrap();
        let reader = &USERS[usize::from(refusal == Refusal::NotInTimeWindow)];
        let report = report.open(&reader.localize(&ENGINE), &mut scratch).unwrap();
        assert_eq!(
            (report.envelope.id, report.envelope.engine, report.envelope.time),
            (ID, *ENGINE, TIME)
        );
        let counter = report.message.varbinds().next().unwrap().unwrap();
        assert_eq!(counter.name.to_string(), format!("1.3.6.1.6.3.15.1.1.{arc}.0"));
        assert_eq!(counter.value, Value::Counter32(9));
    }
}

#[test]
fn nothing_is_reported_to_a_sender_that_did_not_ask() {
    let envelope = Envelope { reportable: false, ..envelope(Level::NoAuthNoPriv) };
    let datagram = inform(&envelope, &Keys::NONE, b"x");
    let (authority, sealed) =
        (Authority { engine: *ENGINE, time: TIME }, Sealed::parse(&datagram).unwrap());
    assert_eq!(authority.report(&sealed, Refusal::UnknownUser, 1, None, &mut [0; 300]), None);
}

#[test]
fn a_message_opens_only_at_its_users_level() {
    for (sender, reader) in [(0, 1), (1, 3), (3, 1), (1, 0)] {
        let datagram =
            inform(&envelope(USERS[sender].level()), &USERS[sender].localize(&ENGINE), b"x");
        let (sealed, keys) = (Sealed::parse(&datagram).unwrap(), USERS[reader].localize(&ENGINE));
        assert_eq!(sealed.open(&keys, &mut Vec::new()).err(), Some(Refusal::UnsupportedLevel));
    }
}

#[test]
fn nothing_is_sent_with_less_protection_than_was_asked_for() {
    let (mut buffer, keys) = ([0; 200], USERS[1].localize(&ENGINE));
    let sealed = Encoder::new(&mut buffer).seal(
        &envelope(Level::AuthPriv),
        &keys,
        Context::default(),
        Pdu::Get(ID),
    );
    assert_eq!(sealed, Err(EncodeError::NoKeys));
    let header = Header { version: Version::V3, community: b"", pdu: Pdu::Get(ID) };
    assert_eq!(header.encode([], &mut buffer), Err(EncodeError::NoKeys));
}

#[test]
fn a_clock_runs_on_and_never_goes_back() {
    let start = Instant::now();
    let (mut clock, later) = (Clock::new(start, TIME), start + Duration::from_secs(200));
    let at = |boots, seconds| EngineTime { boots, seconds };
    assert!(clock.accept(start, at(3, 850)) && !clock.accept(start, at(3, 849)));
    assert_eq!(clock.time(later), at(3, 1200));
    assert!(!clock.accept(later, TIME), "the last message, replayed");
    assert!(clock.accept(later, at(4, 1)) && !clock.accept(later, at(3, 1200)));
    assert!(!clock.accept(later, at(i32::MAX as u32, 0)));
}

#[test]
fn names_are_those_of_net_snmp() {
    AuthProtocol::ALL.iter().for_each(|it| assert_eq!(it.to_string().parse(), Ok(*it)));
    PrivProtocol::ALL.iter().for_each(|it| assert_eq!(it.to_string().parse(), Ok(*it)));
    assert_eq!(
        ("sha1".parse(), "Sha256".parse()),
        (Ok(AuthProtocol::Sha1), Ok(AuthProtocol::Sha256))
    );
    assert_eq!(
        ("aes128".parse(), "AES256C".parse()),
        (Ok(PrivProtocol::Aes128), Ok(PrivProtocol::Aes256Cisco))
    );
    assert_eq!(("authpriv".parse(), "anp".parse()), (Ok(Level::AuthPriv), Ok(Level::AuthNoPriv)));
    let error = "s3cret".parse::<Level>().unwrap_err();
    assert_eq!(error.to_string(), "expected one of noAuthNoPriv, authNoPriv, authPriv");
}

#[test]
fn engine_ids_are_hexadecimal() {
    assert_eq!("0x80007ED905".parse::<EngineId>().unwrap().to_string(), "80007ed905");
    for bad in ["", "80007ed9", "80007ed9050", "80007ed9+5", "80007ed9é", &"00".repeat(33)] {
        assert!(bad.parse::<EngineId>().is_err(), "{bad}");
    }
}

#[test]
fn a_user_is_checked_as_it_is_made() {
    let [plain, signing, private, _] = USERS.clone();
    assert_eq!(
        (User::new(""), User::new("n".repeat(33))),
        (Err(UserError::Name), Err(UserError::Name))
    );
    assert_eq!(plain.clone().with_context([0; 256]), Err(UserError::Context));
    assert_eq!(
        plain.clone().with_auth(AuthProtocol::Md5, "1234567"),
        Err(UserError::ShortAuthPassword)
    );
    assert_eq!(signing.with_privacy(PrivProtocol::Des, ""), Err(UserError::ShortPrivPassword));
    assert_eq!(
        plain.with_privacy(PrivProtocol::Des, "12345678"),
        Err(UserError::PrivacyWithoutAuth)
    );
    assert_eq!(
        private.with_auth(AuthProtocol::Md5, "12345678"),
        Err(UserError::PrivacyWithoutAuth)
    );
}

#[test]
fn debug_shows_no_key() {
    let keys = "Keys { auth: Some(Sha1), privacy: Some(Des), .. }";
    assert_eq!(format!("{:?}", USERS[2].localize(&ENGINE)), keys);
    assert_eq!(
        format!("{:?}", USERS[2]),
        format!(r#"User {{ name: "noc", context: "", keys: {keys} }}"#)
    );
}
