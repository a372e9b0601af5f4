//! SNMPv3: discovery, clocks, restarts and errors.

use cablewatch::{
    Fetch, Plan, User, Version,
    poll::{Failure, SecurityFailure, Status},
    snmp::usm::{
        AuthProtocol::{self, Md5, Sha1},
        PrivProtocol::{self, Aes128, Aes256, Aes256Cisco, Des},
        Refusal::{NotInTimeWindow, UnknownEngine},
    },
};

use crate::{
    harness::{Network, SYS_NAME, modem, oid, unchanged, whole_modem, workload},
    v3_agent::{V3Fleet, security_failure, signing, user, usual_user},
};

pub fn fleet_of(user: &User, devices: usize) -> V3Fleet {
    V3Fleet::new(user, Plan::new([Fetch::Get(oid(SYS_NAME))]), devices)
}

/// One device that has been polled once.
pub fn discovered_fleet() -> V3Fleet {
    let mut fleet = fleet_of(&usual_user(), 1);
    assert_eq!(fleet.refusals_before_success(0), [UnknownEngine]);
    fleet
}

#[test]
fn every_level_and_protocol_reads_what_v2c_does() {
    // Each hash meets two ciphers. The interop tests have every pair.
    let ciphers = PrivProtocol::ALL.iter().cycle();
    let pairs = AuthProtocol::ALL.iter().zip(ciphers.clone().zip(ciphers.skip(3)));
    let private = pairs.flat_map(|(&auth, (&one, &other))| [user(auth, one), user(auth, other)]);
    for user in private.chain([User::new("noc").unwrap(), signing(Sha1)]) {
        let outcome = V3Fleet::new(&user, workload(), 1).poll(0);
        assert_eq!(outcome.status(), Status::Ok, "{user:?}: {:?}", outcome.failure);
        assert!(outcome.snapshot.values().eq(whole_modem().values()), "{user:?}");
    }
}

#[test]
fn only_the_first_poll_discovers() {
    let mut fleet = discovered_fleet();
    assert_eq!(fleet.refusals_before_success(0), []);
    let stats = fleet.network.engine.stats();
    assert_eq!((stats.requests, stats.reports, stats.replies, stats.retries), (3, 1, 2, 0));
}

#[test]
fn replies_fit_a_frame_or_the_agents_own_limit() {
    for (max_size, frame, most_requests) in [(65_507, 1472, 5), (700, 700, 12)] {
        let mut fleet = V3Fleet::new(&usual_user(), workload(), 1);
        fleet.agent(0).max_size = max_size;
        (0..10).for_each(|_| drop(fleet.poll(0)));
        fleet.network.reply_sizes.clear();
        let outcome = fleet.poll(0);
        assert!(outcome.snapshot.values().eq(whole_modem().values()));
        assert!(outcome.requests <= most_requests, "{}", outcome.requests);
        let sizes = &fleet.network.reply_sizes;
        assert!(sizes.iter().all(|&size| size <= frame), "{sizes:?}");
    }
}

#[test]
fn requests_name_the_users_context() {
    let mut fleet = fleet_of(&usual_user().with_context("vrf-blue").unwrap(), 1);
    fleet.refusals_before_success(0);
    assert_eq!(fleet.agent(0).contexts, [b"vrf-blue"]);
}

#[test]
fn an_agent_that_omits_its_time_in_discovery_is_asked_once_more() {
    let mut fleet = fleet_of(&usual_user(), 1);
    fleet.agent(0).tells_time_in_discovery = false;
    assert_eq!(fleet.refusals_before_success(0), [UnknownEngine, NotInTimeWindow]);
    assert_eq!(fleet.refusals_before_success(0), []);
}

#[test]
fn an_agent_that_always_reports_not_in_time_window_is_asked_only_once_more() {
    let mut fleet = fleet_of(&usual_user(), 1);
    // At this count of boots an engine refuses everything.
    fleet.agent(0).boots = i32::MAX as u32;
    let outcome = fleet.poll(0);
    assert_eq!(
        (security_failure(&outcome), outcome.requests),
        (SecurityFailure::NotInTimeWindow, 3)
    );
}

#[test]
fn the_agents_clock_runs_on_between_polls() {
    let mut fleet = discovered_fleet();
    for pause in [151, 86_400] {
        fleet.wait(pause);
        assert_eq!(fleet.refusals_before_success(0), []);
    }
}

#[test]
fn a_drifting_clock_is_followed_by_its_responses() {
    for drift in [-100, 100] {
        let mut fleet = discovered_fleet();
        for _ in 0..5 {
            fleet.wait(3600);
            fleet.agent(0).clock_offset += drift;
            assert_eq!(fleet.refusals_before_success(0), []);
        }
    }
}

#[test]
fn a_restart_costs_one_request() {
    let mut fleet = discovered_fleet();
    fleet.agent(0).boots += 1;
    fleet.agent(0).clock_offset = 0;
    assert_eq!(fleet.refusals_before_success(0), [NotInTimeWindow]);
    assert_eq!(fleet.refusals_before_success(0), []);
}

#[test]
fn an_agent_that_forgets_its_boots_is_rediscovered_after_a_second_failure() {
    for boots in [1, 7] {
        let mut fleet = discovered_fleet();
        fleet.agent(0).boots = boots;
        fleet.agent(0).clock_offset = 0;
        assert_eq!(
            fleet.refusals_before_success(0),
            [NotInTimeWindow, NotInTimeWindow, UnknownEngine]
        );
        assert_eq!(fleet.refusals_before_success(0), []);
    }
}

#[test]
fn a_new_engine_id_is_rediscovered_after_a_second_failure_but_not_at_once_again() {
    let mut fleet = discovered_fleet();
    fleet.agent(0).take_new_engine_id();
    assert_eq!(fleet.refusals_before_success(0), [UnknownEngine; 3]);

    fleet.agent(0).take_new_engine_id();
    for _ in 0..4 {
        let outcome = fleet.poll(0);
        assert_eq!(
            (security_failure(&outcome), outcome.requests),
            (SecurityFailure::UnknownEngine, 2)
        );
    }
    fleet.wait(10);
    assert_eq!(fleet.refusals_before_success(0), [UnknownEngine]);
}

#[test]
fn an_agent_that_drops_requests_for_its_old_id_is_rediscovered_after_two_silent_polls() {
    let mut fleet = discovered_fleet();
    fleet.agent(0).take_new_engine_id();
    fleet.agent(0).reports_other_engines = false;
    for _ in 0..2 {
        assert!(matches!(fleet.poll(0).failure, Some(Failure::Timeout { tries: 3, .. })));
    }
    assert_eq!(fleet.refusals_before_success(0), [UnknownEngine]);
}

#[test]
fn agents_that_share_an_engine_id_keep_their_own_clocks() {
    let mut fleet = fleet_of(&usual_user(), 2);
    fleet.agent(1).boots = 2;
    fleet.agent(1).clock_offset = 5;
    for expected in [&[UnknownEngine][..], &[], &[]] {
        assert_eq!(fleet.refusals_before_success(0), expected);
        assert_eq!(fleet.refusals_before_success(1), expected);
    }
}

#[test]
fn changed_credentials_take_effect_at_the_next_poll() {
    let mut fleet = discovered_fleet();
    let right = std::mem::replace(&mut fleet.user, user(Sha1, Aes128));
    assert_eq!(security_failure(&fleet.poll(0)), SecurityFailure::WrongPassword);
    fleet.user = right;
    assert_eq!(fleet.refusals_before_success(0), [UnknownEngine]);
}

#[test]
fn each_mistake_has_its_own_error_and_costs_no_retry() {
    let named = |name| User::new(name).unwrap();
    let wrong_password = named("noc").with_auth(Md5, "pancakes").unwrap();
    for (user, expected) in [
        (named("nobody"), SecurityFailure::UnknownUser),
        (wrong_password, SecurityFailure::WrongPassword),
        (signing(Md5).with_privacy(Aes256, "pancakes").unwrap(), SecurityFailure::WrongPrivacyKey),
        (user(Md5, Des), SecurityFailure::WrongPrivacyKey),
        (user(Md5, Aes256Cisco), SecurityFailure::WrongPrivacyKey),
        (signing(Md5), SecurityFailure::UnsupportedLevel),
    ] {
        let mut fleet = fleet_of(&self::user(Md5, Aes256), 1);
        fleet.user = user;
        for _ in 0..2 {
            let outcome = fleet.poll(0);
            assert_eq!((outcome.status(), outcome.requests), (Status::Error, 2), "{expected}");
            assert_eq!(security_failure(&outcome), expected);
        }
    }
}

#[test]
fn silence_after_discovery_points_to_the_privacy_key() {
    let mut fleet = fleet_of(&usual_user(), 1);
    fleet.agent(0).reports_undecryptable = false;
    fleet.user = user(Md5, Des);
    for _ in 0..2 {
        let outcome = fleet.poll(0);
        assert_eq!(security_failure(&outcome), SecurityFailure::Unanswered);
        assert_eq!(outcome.status(), Status::Timeout);
    }
}

#[test]
fn a_dead_device_costs_only_its_retries_and_leaves_nothing_to_keep() {
    let mut network = Network::new(modem(), unchanged).answered_by(|_, _, _| Vec::new());
    let outcome = network.poll_with(&workload(), |job| {
        (job.target.version, job.target.user) = (Version::V3, Some(usual_user()));
    });
    assert!(matches!(outcome.failure, Some(Failure::Timeout { tries: 3, .. })));
    assert!(outcome.learned.was_silent() && outcome.remote.is_empty());
}

#[test]
fn a_user_and_a_version_that_disagree_send_nothing_and_v2c_keeps_nothing() {
    let mut network = Network::new(modem(), unchanged);
    let outcome = network.poll_with(&workload(), |job| job.target.version = Version::V3);
    assert_eq!(security_failure(&outcome), SecurityFailure::NoUser);
    let outcome = network.poll_with(&workload(), |job| job.target.user = Some(usual_user()));
    assert_eq!(security_failure(&outcome), SecurityFailure::UserWithoutV3);
    assert!(network.requests.is_empty());

    let outcome = network.poll(&workload());
    assert!(outcome.failure.is_none() && outcome.remote.is_empty());
}
