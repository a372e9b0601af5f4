//! The names of the standard traps.

use std::sync::LazyLock;

use cablewatch::OidBuf;

/// SNMPv1's generic traps, with the OIDs under snmpTraps that RFC 3584 section 3.1 gives them.
static NAMES: LazyLock<Vec<(&str, OidBuf)>> = LazyLock::new(|| {
    let names = [
        "coldStart",
        "warmStart",
        "linkDown",
        "linkUp",
        "authenticationFailure",
        "egpNeighborLoss",
    ];
    let oid = |arc| OidBuf::from_arcs([1, 3, 6, 1, 6, 3, 1, 1, 5, arc]).ok();
    names.into_iter().zip((1..).map_while(oid)).collect()
});

/// Parses a standard trap's name, such as `coldStart`, or a dotted OID.
pub fn trap_named(text: &str) -> Option<OidBuf> {
    let known = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    known.map(|(_, oid)| oid.clone()).or_else(|| text.parse().ok())
}

pub(super) fn name_of(trap: &OidBuf) -> Option<&'static str> {
    NAMES.iter().find(|(_, oid)| oid == trap).map(|&(name, _)| name)
}
