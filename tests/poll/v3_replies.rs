//! SNMPv3: which replies are accepted, and what is visible on the wire.

use std::collections::HashSet;

use cablewatch::{
    User, Value, Version,
    poll::{Failure, SecurityFailure, Status},
    snmp::{
        DecodeError, Encoder, Header, Oddity, Pdu,
        usm::{AuthProtocol::Md5, Context, EngineId, Envelope, Level, PrivProtocol, Sealed},
    },
};
use hmac::{Hmac, KeyInit, Mac};

use crate::{
    harness::oid,
    v3::{discovered_fleet, fleet_of},
    v3_agent::{ENGINE, V3Fleet, copy, security_failure, signing, user, usual_user},
};

/// The key for MD5 in RFC 3414 section A.3.1.
const KEY: u128 = 0x526f5eed9fcce26f8964c2930787d82b;

/// A message as nested values, to change it and sign it again without the library.
struct Parts {
    global: Vec<(u8, Vec<u8>)>,
    usm: Vec<(u8, Vec<u8>)>,
    data: (u8, Vec<u8>),
    after_data: Vec<u8>,
}

fn split(mut bytes: &[u8]) -> Vec<(u8, Vec<u8>)> {
    let mut values = Vec::new();
    while let [tag, rest @ ..] = bytes {
        let (len, rest) = match rest {
            [0x81, len, rest @ ..] => (usize::from(*len), rest),
            [0x82, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]).into(), rest),
            _ => (usize::from(rest[0]), &rest[1..]),
        };
        values.push((*tag, rest[..len].to_vec()));
        bytes = &rest[len..];
    }
    values
}

/// With long lengths everywhere, as some agents write them.
fn join(values: &[(u8, Vec<u8>)]) -> Vec<u8> {
    let one = |(tag, it): &(u8, Vec<u8>)| {
        [&[*tag, 0x82][..], &(it.len() as u16).to_be_bytes(), it].concat()
    };
    values.iter().flat_map(one).collect()
}

impl Parts {
    const FLAGS: usize = 2;
    const DIGEST: usize = 4;
    const SALT: usize = 5;

    fn of(message: &[u8]) -> Self {
        let [_, global, usm, data] = split(&split(message)[0].1).try_into().unwrap();
        Self {
            global: split(&global.1),
            usm: split(&split(&usm.1)[0].1),
            data,
            after_data: Vec::new(),
        }
    }

    fn bytes(&self) -> Vec<u8> {
        let usm = join(&[(0x30, join(&self.usm))]);
        let fields = [(2, vec![3]), (0x30, join(&self.global)), (4, usm), self.data.clone()];
        join(&[(0x30, [join(&fields), self.after_data.clone()].concat())])
    }

    fn signed(mut self) -> Vec<u8> {
        self.usm[Self::DIGEST].1.fill(0);
        let mac = Hmac::<md5::Md5>::new_from_slice(&KEY.to_be_bytes()).unwrap();
        let digest = mac.chain_update(self.bytes()).finalize();
        let field = &mut self.usm[Self::DIGEST].1;
        *field = digest.as_bytes()[..field.len()].to_vec();
        self.bytes()
    }
}

fn resigning(fleet: &V3Fleet, change: fn(&mut Parts)) {
    fleet.agent(0).edit = Box::new(move |reply| {
        let mut parts = Parts::of(&reply);
        change(&mut parts);
        vec![parts.signed()]
    });
}

#[track_caller]
fn assert_refused(fleet: &mut V3Fleet, expected: SecurityFailure) {
    let outcome = fleet.poll(0);
    assert_eq!((security_failure(&outcome), outcome.status()), (expected, Status::Error));
    assert_eq!(outcome.snapshot.values().count(), 0);
    assert_eq!(fleet.network.engine.stats().unauthentic, 3);
}

/// Polls with and without a change to the reply, which must be read both times and counted once.
#[track_caller]
fn assert_tolerated(user: &User, change: fn(&mut Parts), oddity: Oddity) {
    let mut fleet = fleet_of(user, 1);
    fleet.refusals_before_success(0);
    assert_eq!(fleet.network.engine.stats().oddity(oddity), 0);
    resigning(&fleet, change);
    assert_eq!(fleet.refusals_before_success(0), []);
    assert_eq!(fleet.network.engine.stats().oddity(oddity), 1);
}

#[test]
fn padding_after_the_scoped_pdu_is_ignored_and_counted() {
    for user in [user(Md5, PrivProtocol::Aes128), user(Md5, PrivProtocol::Des)] {
        assert_tolerated(&user, |parts| parts.data.1.extend([0xa5; 16]), Oddity::TrailingBytes);
    }
    for user in [signing(Md5), usual_user()] {
        assert_tolerated(&user, |parts| parts.after_data = vec![7; 7], Oddity::TrailingBytes);
    }
}

#[test]
fn reserved_flags_are_ignored_and_counted() {
    let set: fn(&mut Parts) = |parts| parts.global[Parts::FLAGS].1[0] |= 0xf8;
    assert_tolerated(&usual_user(), set, Oddity::ReservedFlags);
}

#[test]
fn a_broken_pdu_under_the_right_key_is_malformed() {
    let mut fleet = discovered_fleet();
    // In CFB mode, flipping a ciphertext bit flips the same plaintext bit, here in the PDU's tag.
    // The tag follows the headers of the scoped PDU and of the two context fields, and the engine
    // id.
    resigning(&fleet, |parts| parts.data.1[3 * 2 + ENGINE.len() / 2] ^= 0x10);
    let failure = fleet.poll(0).failure;
    assert!(
        matches!(failure, Some(Failure::Malformed(DecodeError::UnknownPdu(0xb2)))),
        "{failure:?}"
    );
}

#[test]
fn a_change_to_any_bit_is_refused_and_does_not_keep_the_true_reply_out() {
    fn each_bit_changed(reply: Vec<u8>) -> Vec<Vec<u8>> {
        let mut changed = vec![reply.clone(); 8 * reply.len()];
        changed.iter_mut().enumerate().for_each(|(bit, reply)| reply[bit / 8] ^= 1 << (bit % 8));
        changed
    }
    for user in [usual_user(), signing(Md5)] {
        let mut fleet = fleet_of(&user, 1);
        fleet.refusals_before_success(0);
        fleet.agent(0).edit = Box::new(each_bit_changed);
        assert_eq!(fleet.poll(0).snapshot.values().count(), 0);
        let stats = fleet.network.engine.stats();
        assert_eq!((stats.replies, stats.reports, stats.timeouts), (1, 1, 3));

        fleet.agent(0).edit =
            Box::new(|reply| [each_bit_changed(reply.clone()), vec![reply]].concat());
        assert_eq!(fleet.refusals_before_success(0), []);
    }
}

#[test]
fn a_changed_byte_is_named_as_the_cause() {
    let mut fleet = discovered_fleet();
    fleet.agent(0).edit = Box::new(|mut reply| {
        *reply.last_mut().unwrap() ^= 1;
        vec![reply]
    });
    assert_refused(&mut fleet, SecurityFailure::Unauthentic);
}

#[test]
fn a_digest_that_is_right_but_short_is_refused() {
    let shortenings: [fn(&mut Parts); 2] =
        [|it| it.usm[Parts::DIGEST].1.truncate(1), |it| it.usm[Parts::DIGEST].1.clear()];
    for shorten in shortenings {
        let mut fleet = discovered_fleet();
        resigning(&fleet, shorten);
        assert_refused(&mut fleet, SecurityFailure::Unauthentic);
    }
}

#[test]
fn a_reply_for_another_user_with_the_same_password_is_refused() {
    let mut fleet = discovered_fleet();
    fleet.agent(0).restamp = |envelope| envelope.user = b"guest";
    assert_refused(&mut fleet, SecurityFailure::Misdirected);
}

#[test]
fn an_unsigned_reply_for_another_user_or_engine_is_refused() {
    let others: [fn(&mut Envelope<'_>); 2] =
        [|it| it.user = b"guest", |it| it.engine = EngineId::random()];
    for restamp in others {
        let mut fleet = fleet_of(&User::new("noc").unwrap(), 1);
        fleet.agent(0).restamp = restamp;
        assert_refused(&mut fleet, SecurityFailure::Misdirected);
    }
}

#[test]
fn a_reply_from_another_context_is_refused() {
    for (asked, answered) in [("blue", "red"), ("blue", ""), ("", "red")] {
        let mut fleet = fleet_of(&usual_user().with_context(asked).unwrap(), 1);
        let keys = usual_user().localize(&ENGINE.parse().unwrap());
        fleet.agent(0).edit = Box::new(move |reply| {
            let (mut scratch, mut buffer) = (Vec::new(), [0; 200]);
            let opened = Sealed::parse(&reply).unwrap().open(&keys, &mut scratch).unwrap();
            let context = Context { name: answered.as_bytes(), ..opened.context };
            let (encoder, pdu) = (copy(&opened.message, &mut buffer), opened.message.header.pdu);
            vec![encoder.seal(&opened.envelope, &keys, context, pdu).unwrap().to_vec()]
        });
        assert_refused(&mut fleet, SecurityFailure::Misdirected);
    }
}

#[test]
fn a_signed_reply_that_cannot_be_decrypted_is_refused() {
    let faults: [fn(&mut Parts); 3] =
        [|it| it.usm[Parts::SALT].1.truncate(7), |it| it.data.1.push(0), |it| it.data.1.clear()];
    for fault in faults {
        let mut fleet = fleet_of(&user(Md5, PrivProtocol::Des), 1);
        resigning(&fleet, fault);
        assert_refused(&mut fleet, SecurityFailure::Undecryptable);
    }
}

#[test]
fn a_reply_from_before_the_time_window_is_refused() {
    let too_old: [fn(&mut Envelope<'_>); 2] =
        [|it| it.time.seconds -= 151, |it| it.time.boots -= 1];
    for restamp in too_old {
        let mut fleet = discovered_fleet();
        fleet.agent(0).restamp = restamp;
        assert_refused(&mut fleet, SecurityFailure::Replayed);
    }
    let mut fleet = discovered_fleet();
    fleet.agent(0).restamp = |envelope| envelope.time.seconds -= 150;
    assert_eq!(fleet.refusals_before_success(0), []);
}

#[test]
fn an_earlier_polls_reply_is_a_stray() {
    let mut fleet = discovered_fleet();
    let mut first = None;
    fleet.agent(0).edit = Box::new(move |reply| vec![first.get_or_insert(reply).clone()]);
    assert_eq!(fleet.refusals_before_success(0), []);
    assert!(matches!(fleet.poll(0).failure, Some(Failure::Timeout { tries: 3, .. })));
    assert_eq!(fleet.network.engine.stats().strays, 3);
}

#[test]
fn a_reply_at_a_lower_level_is_refused() {
    let lower: [fn(&mut Envelope<'_>); 2] =
        [|it| it.level = Level::AuthNoPriv, |it| it.level = Level::NoAuthNoPriv];
    for (user, restamp) in
        [(usual_user(), lower[0]), (usual_user(), lower[1]), (signing(Md5), lower[1])]
    {
        let mut fleet = fleet_of(&user, 1);
        fleet.agent(0).restamp = restamp;
        assert_refused(&mut fleet, SecurityFailure::OtherLevel);
    }
}

#[test]
fn a_reply_in_v2c_is_refused() {
    let mut fleet = discovered_fleet();
    let keys = usual_user().localize(&ENGINE.parse().unwrap());
    fleet.agent(0).edit = Box::new(move |reply| {
        let mut scratch = Vec::new();
        let message = Sealed::parse(&reply).unwrap().open(&keys, &mut scratch).unwrap().message;
        let header = Header { version: Version::V2c, ..message.header };
        vec![copy(&message, &mut [0; 200]).finish(&header).unwrap().to_vec()]
    });
    assert_refused(&mut fleet, SecurityFailure::OtherLevel);
}

/// Sends a Report of this counter, at this level and with a far later time, in place of the next
/// response.
fn report_once(fleet: &V3Fleet, counter: &'static str, level: Level) {
    let mut keys = Some(usual_user().localize(&ENGINE.parse().unwrap()));
    fleet.agent(0).edit = Box::new(move |reply| {
        let Some(keys) = keys.take() else { return vec![reply] };
        let mut envelope = Envelope { level, ..Sealed::parse(&reply).unwrap().envelope };
        envelope.time.boots += 1000;
        let mut buffer = [0; 200];
        let mut encoder = Encoder::new(&mut buffer);
        encoder.push(oid(counter).as_oid(), Value::Counter32(1)).unwrap();
        let report = encoder.seal(&envelope, &keys, Default::default(), Pdu::Report(envelope.id));
        vec![report.unwrap().to_vec()]
    });
}

#[test]
fn one_unsigned_report_changes_neither_the_clock_nor_the_engine() {
    for counter in ["1.3.6.1.6.3.15.1.1.2.0", "1.3.6.1.6.3.15.1.1.4.0", "1.3.6.1.6.3.15.1.1.5"] {
        let mut fleet = discovered_fleet();
        report_once(&fleet, counter, Level::NoAuthNoPriv);
        assert_eq!(fleet.poll(0).status(), Status::Ok);
        assert_eq!(fleet.agent(0).log, [Ok(()); 2]);
    }
}

#[test]
fn a_signed_report_ends_the_poll_with_its_cause() {
    let unknown_pdu_handlers = "1.3.6.1.6.3.11.2.1.3.0";
    for (counter, expected) in [
        ("1.3.6.1.6.3.12.1.5.0", SecurityFailure::UnknownContext),
        (unknown_pdu_handlers, SecurityFailure::Reported(oid(unknown_pdu_handlers))),
    ] {
        let mut fleet = discovered_fleet();
        report_once(&fleet, counter, Level::AuthPriv);
        let outcome = fleet.poll(0);
        assert_eq!((security_failure(&outcome), outcome.requests), (expected, 1));
    }
}

#[test]
fn a_reply_that_is_cut_short_is_malformed() {
    let mut fleet = discovered_fleet();
    fleet.agent(0).edit = Box::new(|reply| vec![reply[..40].to_vec()]);
    assert_eq!(fleet.poll(0).status(), Status::Malformed);
}

#[test]
fn no_salt_is_used_twice_and_no_name_is_sent_in_the_clear() {
    let (mut salts, system) = (HashSet::new(), oid("1.3.6.1.2.1.1"));
    // Two pollers, each with devices that have the same keys and time, and with retries.
    for _ in 0..2 {
        let mut fleet = fleet_of(&usual_user(), 3);
        for device in 0..3 {
            fleet.agent(device).edit = Box::new(|_| Vec::new());
            fleet.poll(device);
            for request in &fleet.agent(device).requests[1..] {
                assert!(salts.insert(Parts::of(request).usm[Parts::SALT].1.clone()));
                assert!(!request.windows(system.as_ber().len()).any(|it| it == system.as_ber()));
            }
        }
    }
    assert_eq!(salts.len(), 2 * 3 * 3);
}
