//! Checks that a poll of a discovered modem was answered by that modem.
//!
//! The modem's address may have been given to another device since its CMTS was walked, and that
//! device's values must not be stored as the modem's.

use std::sync::LazyLock;

use cablewatch::{Fetch, OidBuf, SnapshotBuf, Value, poll::Outcome};

use crate::{
    store::{ANOTHER_DEVICE, discovered::Mac},
    support::device_id::DeviceId,
};

/// ifPhysAddress.2. DOCSIS fixes the cable interface's ifIndex at 2, and that interface's MAC is
/// the one that registers with the CMTS.
static CABLE_MAC: LazyLock<OidBuf> =
    LazyLock::new(|| OidBuf::from_arcs([1, 3, 6, 1, 2, 1, 2, 2, 1, 6, 2]).expect("a valid OID"));

/// Why the answers to a poll were thrown away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum MacMismatch {
    #[error("{ANOTHER_DEVICE}{0}, answers at its address")]
    Other(Mac),
    #[error("the device at its address gives no MAC in ifPhysAddress.2; see check_mac")]
    Missing,
}

pub(super) fn fetch() -> Fetch {
    Fetch::Get(CABLE_MAC.clone())
}

/// Discards the outcome's values unless they include the modem's own MAC. Returns no mismatch for a
/// poll that failed before it read the MAC, so that the failure itself is reported.
pub(super) fn verify_mac<T>(modem: &DeviceId, outcome: &mut Outcome<T>) -> Option<MacMismatch> {
    let mac = match outcome.snapshot.as_snapshot().get(CABLE_MAC.as_oid()) {
        Some(Value::OctetString(bytes)) => Mac::from_bytes(bytes),
        _ => None,
    };
    if mac.is_some_and(|mac| mac.id() == *modem) {
        return None;
    }
    outcome.snapshot = SnapshotBuf::default();
    let mismatch =
        mac.map(MacMismatch::Other).or(outcome.failure.is_none().then_some(MacMismatch::Missing));
    mismatch.inspect(|_| metrics::counter!("cablewatch_mac_mismatches_total").increment(1))
}
