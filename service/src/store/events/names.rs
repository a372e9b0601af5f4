//! The names of the traps that every agent has.

use std::sync::LazyLock;

use cablewatch::OidBuf;

/// v1's generic traps, as RFC 3584 section 3.1 numbers them under snmpTraps.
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

/// The trap with this name, such as `coldStart`, or with this number.
pub fn trap_named(text: &str) -> Option<OidBuf> {
    let known = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    known.map(|(_, oid)| oid.clone()).or_else(|| text.parse().ok())
}

pub(super) fn name_of(trap: &OidBuf) -> Option<&'static str> {
    NAMES.iter().find(|(_, oid)| oid == trap).map(|&(name, _)| name)
}
