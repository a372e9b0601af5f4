//! What the gate makes of v3 datagrams, on a virtual clock.

use std::time::{Duration, Instant};

use cablewatch::{
    Message,
    snmp::{
        Encoder, ErrorStatus, Pdu,
        usm::{
            AuthProtocol, Context, EngineId, EngineTime, Envelope, Level, MAX_MESSAGE,
            PrivProtocol, Sealed, User,
        },
    },
    trap::{Gate, Reason, Verdict},
};

use crate::messages::*;

const OURS: u8 = 0xff;
const BOOTS: u32 = 9;

fn engine(number: u8) -> EngineId {
    EngineId::new(&[0x80, 0, 0, 0, 5, number]).unwrap()
}

fn at(boots: u32, seconds: u32) -> EngineTime {
    EngineTime { boots, seconds }
}

/// One user at each level, from the lowest.
fn levels(name: &str, password: &str) -> [User; 3] {
    let plain = User::new(name).unwrap();
    let signing = plain.clone().with_auth(AuthProtocol::Sha256, password).unwrap();
    let private = signing.clone().with_privacy(PrivProtocol::Aes128, "privacy-key").unwrap();
    [plain, signing, private]
}

fn gate(users: &[&User], now: Instant) -> Gate {
    let mut config = config();
    config.credentials.users.extend(users.iter().copied().cloned());
    (config.engine, config.boots, config.senders) = (engine(OURS), BOOTS, 4.try_into().unwrap());
    Gate::new(config, now)
}

fn seal(
    user: &User,
    engine: EngineId,
    time: EngineTime,
    pdu: Pdu<'_>,
    reportable: bool,
) -> Vec<u8> {
    let (level, v2c, mut buffer) = (user.level(), trap(), [0; 500]);
    let envelope = Envelope {
        id: ID,
        max_size: MAX_MESSAGE,
        level,
        reportable,
        engine,
        time,
        user: user.name(),
    };
    let mut encoder = Encoder::new(&mut buffer);
    encoder.push_all(&Message::decode(&v2c).unwrap().varbinds()).unwrap();
    encoder.seal(&envelope, &user.localize(&engine), Context::default(), pdu).unwrap().to_vec()
}

fn trap_of(user: &User, number: u8, time: EngineTime) -> Vec<u8> {
    seal(user, engine(number), time, Pdu::Trap(ID), false)
}

fn inform_of(user: &User, engine: EngineId, time: EngineTime) -> Vec<u8> {
    seal(user, engine, time, Pdu::Inform(ID), true)
}

/// The envelope of the report that a datagram gets.
#[track_caller]
fn report(
    gate: &mut Gate,
    now: Instant,
    datagram: &[u8],
) -> Option<(Reason, EngineId, EngineTime, Level)> {
    let Verdict::Dropped { reason, report, .. } = gate.handle(now, SENDER, datagram) else {
        panic!("accepted");
    };
    let Envelope { engine, time, level, .. } = Sealed::parse(report?).unwrap().envelope;
    Some((reason, engine, time, level))
}

#[test]
fn a_user_is_accepted_at_its_own_level_only() {
    let (users, now) = (levels("noc", "password"), Instant::now());
    for known in &users {
        let mut gate = gate(&[known], now);
        for sender in &users {
            let inform = inform_of(sender, engine(OURS), at(BOOTS, 0));
            for datagram in [trap_of(sender, 1, at(1, 0)), inform] {
                match gate.handle(now, SENDER, &datagram) {
                    Verdict::Accepted { notification, .. } => {
                        assert_eq!(sender, known);
                        assert_eq!(notification.trap, oid(LINK_DOWN));
                        assert_eq!(notification.is_authenticated, *known != users[0]);
                    }
                    Verdict::Dropped { reason: Reason::Unauthentic, .. } => {
                        assert_ne!(sender, known)
                    }
                    other => panic!("{other:?}"),
                }
            }
        }
    }
}

#[test]
fn users_with_the_same_name_are_told_apart_and_unknown_users_get_no_answer() {
    let ([_, first, _], [_, second, _]) =
        (levels("noc", "password-1"), levels("noc", "password-2"));
    let ([_, wrong, _], now) = (levels("noc", "password-3"), Instant::now());
    let stranger = User::new("nod").unwrap();
    let mut gate =
        gate(&[&first, &second, &User::new("a").unwrap(), &User::new("z").unwrap()], now);
    for (user, expected) in [
        (&first, Ok(())),
        (&second, Ok(())),
        (&wrong, Err(Reason::Unauthentic)),
        (&stranger, Err(Reason::UnknownUser)),
    ] {
        assert_eq!(judge(&mut gate, now, SENDER, &trap_of(user, 1, at(1, 0))), expected);
    }
    assert_eq!(gate.stats().reports, 0);
}

#[test]
fn users_that_differ_only_in_privacy_are_told_apart() {
    let ([_, signing, aes], now) = (levels("noc", "password"), Instant::now());
    let [des, rotated, wrong] = [
        (PrivProtocol::Des, "privacy-key"),
        (PrivProtocol::Aes128, "the-next-key"),
        (PrivProtocol::Aes128, "no-such-key"),
    ]
    .map(|(cipher, password)| signing.clone().with_privacy(cipher, password).unwrap());
    let mut gate = gate(&[&signing, &aes, &des, &rotated], now);
    for user in [&aes, &des, &rotated, &signing, &wrong, &aes] {
        let expected = if *user == wrong { Err(Reason::Unauthentic) } else { Ok(()) };
        for datagram in [trap_of(user, 1, at(1, 0)), inform_of(user, engine(OURS), at(BOOTS, 0))] {
            assert_eq!(judge(&mut gate, now, SENDER, &datagram), expected, "{user:?}");
        }
    }
}

#[test]
fn each_user_of_one_name_may_ask_for_the_time_without_encrypting() {
    let (users, now) = (["password-1", "password-2"].map(|it| levels("noc", it)), Instant::now());
    let mut gate = gate(&[&users[0][2], &users[1][2]], now);
    for [_, signing, _] in &users {
        let question = inform_of(signing, engine(OURS), at(0, 0));
        let Verdict::Dropped { reason: Reason::OutOfTime, report: Some(report), .. } =
            gate.handle(now, SENDER, &question)
        else {
            panic!("the time was not told");
        };
        assert!(Sealed::parse(report).unwrap().is_signed_by(signing));
        let timely = inform_of(signing, engine(OURS), at(BOOTS, 0));
        assert_eq!(judge(&mut gate, now, SENDER, &timely), Err(Reason::Unauthentic));
    }
}

#[test]
fn no_changed_byte_passes() {
    let ([.., user], now) = (levels("noc", "password"), Instant::now());
    let mut gate = gate(&[&user], now);
    for original in [trap_of(&user, 1, at(1, 0)), inform_of(&user, engine(OURS), at(BOOTS, 0))] {
        assert_eq!(judge(&mut gate, now, SENDER, &original), Ok(()));
        for position in 0..original.len() {
            let mut changed = original.clone();
            changed[position] ^= 1;
            assert!(judge(&mut gate, now, SENDER, &changed).is_err(), "byte {position}");
        }
    }
}

#[test]
fn a_replayed_trap_is_refused_outside_the_window_from_any_address() {
    let ([_, user, _], start) = (levels("noc", "password"), Instant::now());
    let (mut gate, old) = (gate(&[&user], start), trap_of(&user, 1, at(3, 1000)));
    let mut send = |seconds, from, datagram: &[u8]| {
        judge(&mut gate, start + Duration::from_secs(seconds), from, datagram)
    };
    assert_eq!(send(0, SENDER, &old), Ok(()));
    assert_eq!(send(150, SENDER, &old), Ok(()));
    assert_eq!(send(151, SENDER, &old), Err(Reason::OutOfTime));
    assert_eq!(send(151, [192, 0, 2, 2].into(), &old), Err(Reason::OutOfTime));
    assert_eq!(send(151, SENDER, &trap_of(&user, 1, at(3, 1151))), Ok(()));
    // After a reboot, nothing from before it is recent.
    assert_eq!(send(152, SENDER, &trap_of(&user, 1, at(4, 1))), Ok(()));
    assert_eq!(send(152, SENDER, &trap_of(&user, 1, at(3, 1151))), Err(Reason::OutOfTime));
}

/// An agent that leaves out an integer's leading zero sends 228 as -28.
#[test]
fn a_negative_time_is_refused_and_does_not_set_the_clock() {
    let ([_, user, _], now) = (levels("noc", "password"), Instant::now());
    let (mut gate, negative) = (gate(&[&user], now), (-28_i32).cast_unsigned());
    let (taken, refused) = (Ok(()), Err(Reason::OutOfTime));
    for (time, expected) in [
        (at(1, negative), refused),
        (at(1, 256), taken),
        (at(1, negative), refused),
        (at(negative, 256), refused),
        (at(1, 257), taken),
        (at(1, 100), refused),
    ] {
        assert_eq!(judge(&mut gate, now, SENDER, &trap_of(&user, 1, time)), expected, "{time:?}");
    }
}

#[test]
fn only_authentic_engines_are_cached_and_the_least_recent_is_evicted() {
    let ([_, user, _], [_, forger, _]) = (levels("noc", "password"), levels("noc", "guesswork"));
    let now = Instant::now();
    let mut gate = gate(&[&user], now);
    let mut send = |user, number, time| judge(&mut gate, now, SENDER, &trap_of(user, number, time));
    assert_eq!([1, 2].map(|number| send(&user, number, at(2, 0))), [Ok(()); 2]);
    assert!((1..100).all(|number| send(&forger, number, at(9, 0)).is_err()));
    assert_eq!(send(&user, 2, at(1, 0)), Err(Reason::OutOfTime));
    for number in 3..30 {
        assert_eq!([send(&user, number, at(1, 0)), send(&user, 1, at(2, 0))], [Ok(()); 2]);
    }
    assert_eq!(send(&user, 1, at(1, 0)), Err(Reason::OutOfTime));
    assert_eq!(send(&user, 2, at(1, 0)), Ok(()));
}

#[test]
fn a_trap_marked_as_reportable_is_still_a_trap() {
    let ([.., user], now) = (levels("noc", "password"), Instant::now());
    let datagram = seal(&user, engine(1), at(1, 0), Pdu::Trap(ID), true);
    assert_eq!(judge(&mut gate(&[&user], now), now, SENDER, &datagram), Ok(()));
}

#[test]
fn a_refused_trap_marked_as_reportable_keeps_its_reason_and_gets_no_report() {
    let ([_, signing, private], [_, wrong, _]) =
        (levels("noc", "password"), levels("noc", "guesswork"));
    let (stranger, now) = (User::new("nod").unwrap(), Instant::now());
    let mut gate = gate(&[&signing, &private], now);
    for (user, boots, expected) in [
        (&signing, 2, Ok(())),
        (&signing, 1, Err(Reason::OutOfTime)),
        (&private, 1, Err(Reason::OutOfTime)),
        (&wrong, 2, Err(Reason::Unauthentic)),
        (&stranger, 2, Err(Reason::UnknownUser)),
    ] {
        let datagram = seal(user, engine(1), at(boots, 0), Pdu::Trap(ID), true);
        assert_eq!(judge(&mut gate, now, SENDER, &datagram), expected, "{user:?}");
    }
    assert_eq!(gate.stats().reports, 0);
}

#[test]
fn an_inform_sender_discovers_the_engine_and_time_and_gets_an_encrypted_response() {
    let ([plain, _, user], start) = (levels("noc", "password"), Instant::now());
    let (mut gate, now) = (gate(&[&user], start), start + Duration::from_secs(500));
    let (ours, time) = (engine(OURS), at(BOOTS, 500));
    let probe = seal(&plain, EngineId::EMPTY, at(0, 0), Pdu::Get(ID), true);
    for lost in [probe, inform_of(&user, engine(1), time)] {
        let expected = (Reason::UnknownEngine, ours, time, Level::NoAuthNoPriv);
        assert_eq!(report(&mut gate, now, &lost), Some(expected));
    }
    for stale in [at(BOOTS - 1, 500), at(BOOTS, 349)] {
        let expected = (Reason::OutOfTime, ours, time, Level::AuthNoPriv);
        assert_eq!(report(&mut gate, now, &inform_of(&user, ours, stale)), Some(expected));
    }

    let (inform, mut scratch) = (inform_of(&user, ours, time), Vec::new());
    let Verdict::Accepted { response: Some(response), .. } = gate.handle(now, SENDER, &inform)
    else {
        panic!("no response");
    };
    let opened =
        Sealed::parse(response).unwrap().open(&user.localize(&ours), &mut scratch).unwrap();
    let pdu = Pdu::Response { id: ID, status: ErrorStatus::NO_ERROR, index: 0 };
    assert_eq!((opened.message.header.pdu, opened.message.varbinds().count()), (pdu, 3));
    assert_eq!(opened.envelope.level, Level::AuthPriv);
}

#[test]
fn reports_are_rate_limited_and_a_receiver_without_users_sends_none() {
    let (user, now) = (User::new("noc").unwrap(), Instant::now());
    let probe = seal(&user, EngineId::EMPTY, at(0, 0), Pdu::Get(ID), true);
    for (mut gate, expected) in [(gate(&[&user], now), 200), (gate(&[], now), 0)] {
        assert_eq!((0..1000).filter_map(|_| report(&mut gate, now, &probe)).count(), expected);
        assert_eq!(gate.stats().reports, expected as u64);
    }
}

#[test]
fn an_owned_notification_says_its_user_engine_and_context() {
    let ([_, _, user], now) = (levels("noc", "password"), Instant::now());
    let (mut buffer, v2c) = ([0; 500], trap());
    let envelope = Envelope {
        id: ID,
        max_size: MAX_MESSAGE,
        level: user.level(),
        reportable: false,
        engine: engine(1),
        time: at(1, 1),
        user: user.name(),
    };
    let mut encoder = Encoder::new(&mut buffer);
    encoder.push_all(&Message::decode(&v2c).unwrap().varbinds()).unwrap();
    let context = Context { engine: b"proxied", name: b"vlan-7" };
    let v3 = encoder.seal(&envelope, &user.localize(&engine(1)), context, Pdu::Trap(ID)).unwrap();

    let mut gate = gate(&[&user], now);
    let [v2c, v3] = [&v2c[..], v3].map(|datagram| match gate.handle(now, SENDER, datagram) {
        Verdict::Accepted { notification, .. } => notification.to_buf(),
        dropped => panic!("{dropped:?}"),
    });
    for owned in [&v2c, &v3] {
        assert_eq!(
            (owned.origin, &owned.trap, owned.uptime),
            (SENDER, &oid(LINK_DOWN), Some(4200))
        );
        assert_eq!(owned.values, [(oid(IF_INDEX), cablewatch::ValueBuf::Integer(7))]);
    }
    assert!(v2c.identity.is_none() && !format!("{v2c:?}").contains(COMMUNITY));
    let identity = v3.identity.unwrap();
    assert_eq!((&identity.user[..], identity.engine), (&b"noc"[..], engine(1)));
    assert_eq!(Context { engine: &identity.context_engine, name: &identity.context_name }, context);
}

#[test]
fn every_version_treats_each_pdu_alike() {
    use cablewatch::{
        Version,
        snmp::{Header, TrapV1},
    };

    let (enterprise, now) = (oid("1.3.6.1.4.1.4491"), Instant::now());
    let v1 = TrapV1 {
        enterprise: enterprise.as_oid(),
        agent: [0; 4].into(),
        generic: 2,
        specific: 0,
        uptime: 1,
    };
    let response = Pdu::Response { id: ID, status: ErrorStatus::NO_ERROR, index: 0 };
    let not_one = Err(Reason::NotANotification);
    for (pdu, expected) in [
        (Pdu::TrapV1(v1), Ok(())),
        (Pdu::Trap(ID), Ok(())),
        (Pdu::Get(ID), not_one),
        (response, not_one),
    ] {
        for user in levels("noc", "password") {
            let mut datagrams = vec![seal(&user, engine(OURS), at(BOOTS, 0), pdu, false)];
            datagrams.extend(
                [true, false].map(|reportable| seal(&user, engine(1), at(1, 1), pdu, reportable)),
            );
            datagrams.extend([Version::V1, Version::V2c].map(|version| {
                let (header, usual) =
                    (Header { version, community: COMMUNITY.as_bytes(), pdu }, trap());
                let varbinds = Message::decode(&usual)
                    .unwrap()
                    .varbinds()
                    .flatten()
                    .map(|it| (it.name, it.value));
                header.encode(varbinds, &mut [0; 500]).unwrap().to_vec()
            }));
            let mut gate = gate(&[&user], now);
            let verdicts = datagrams.iter().map(|it| judge(&mut gate, now, SENDER, it));
            assert_eq!(Vec::from_iter(verdicts), [expected; 5], "{pdu:?} for {user:?}");
        }
    }
}

#[test]
fn a_reportable_trap_with_wrong_credentials_is_counted_under_its_cause() {
    let ([_, _, user], now) = (levels("noc", "password"), Instant::now());
    let mut gate = gate(&[&user], now);
    for (name, password, reason) in
        [("noc", "mistyped", Reason::Unauthentic), ("guest", "password", Reason::UnknownUser)]
    {
        let [_, _, sender] = levels(name, password);
        let datagram = seal(&sender, engine(1), at(1, 1), Pdu::Trap(ID), true);
        // It might have been an inform, so its sender still learns our engine id.
        assert_eq!(
            report(&mut gate, now, &datagram).map(|it| (it.0, it.1)),
            Some((reason, engine(OURS)))
        );
    }
}
