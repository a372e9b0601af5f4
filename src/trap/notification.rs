//! A trap or an inform, in one shape for every version.

use std::net::IpAddr;

use super::Reason;
#[cfg(feature = "v3")]
use crate::snmp::usm::{Context, EngineId};
use crate::{
    oid::{Oid, STANDARD_MAX_ARCS, push_arc},
    snmp::{Header, Message, Pdu, TrapV1, Value, Varbinds},
};

/// sysUpTime.0, `1.3.6.1.2.1.1.3.0`.
const UPTIME: Oid<'_> = Oid::trusted(&[0x2b, 6, 1, 2, 1, 1, 3, 0]);
/// snmpTrapOID.0, `1.3.6.1.6.3.1.1.4.1.0`.
const TRAP: Oid<'_> = Oid::trusted(&[0x2b, 6, 1, 6, 3, 1, 1, 4, 1, 0]);
/// snmpTrapAddress.0, `1.3.6.1.6.3.18.1.3.0`.
const ADDRESS: Oid<'_> = Oid::trusted(&[0x2b, 6, 1, 6, 3, 18, 1, 3, 0]);
/// snmpTraps, `1.3.6.1.6.3.1.1.5`, under which the generic traps lie.
const GENERIC: Oid<'_> = Oid::trusted(&[0x2b, 6, 1, 6, 3, 1, 1, 5]);

/// A trap or an inform that was accepted. It borrows its datagram; [`to_buf`](Self::to_buf) makes a
/// copy to keep.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Notification<'a> {
    /// The version, the community (empty in v3) and the PDU as it came.
    pub header: Header<'a>,
    /// The address of the device: the datagram's source address or, if that is a configured relay,
    /// the agent address in the notification when it has one. An IPv4 address is never given in its
    /// IPv4-mapped IPv6 form.
    pub origin: IpAddr,
    /// The value of snmpTrapOID.0, which identifies the event. For a v1 trap it is derived as in
    /// RFC 3584 section 3.1. It has at most 128 arcs.
    pub trap: Oid<'a>,
    /// The sender's sysUpTime, in hundredths of a second.
    pub uptime: Option<u32>,
    /// Whether this is a v3 message with a valid digest.
    pub is_authenticated: bool,
    /// Its user, engine and context, if it came in v3.
    #[cfg(feature = "v3")]
    pub identity: Option<Identity<'a>>,
    varbinds: Varbinds<'a>,
}

/// The user, engine and context of an SNMPv3 notification. Trust them only if it
/// [`is_authenticated`](Notification::is_authenticated).
#[cfg(feature = "v3")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity<'a> {
    /// The user's name.
    pub user: &'a [u8],
    /// The authoritative engine: the sender's for a trap, and the receiver's for an inform.
    pub engine: EngineId,
    /// The context of the notification.
    pub context: Context<'a>,
}

impl<'a> Notification<'a> {
    /// Validates every varbind and builds the notification. `name` is a scratch buffer for the
    /// translated OID of a v1 trap.
    #[inline]
    pub(super) fn read(
        message: &Message<'a>,
        source: IpAddr,
        is_relayed: bool,
        name: &'a mut Vec<u8>,
    ) -> Result<Self, Reason> {
        let (mut trap, mut uptime, mut claimed) = match message.header.pdu {
            Pdu::Trap(_) | Pdu::Inform(_) => (None, None, None),
            Pdu::TrapV1(v1) => (Some(translate(v1, name)?), Some(v1.uptime), Some(v1.agent.into())),
            _ => return Err(Reason::NotANotification),
        };
        // RFC 3416 puts sysUpTime.0 and snmpTrapOID.0 first, but not every agent does, so search
        // them all.
        for varbind in message.varbinds() {
            let varbind = varbind.map_err(|_| Reason::Malformed)?;
            match varbind.value {
                Value::TimeTicks(ticks) if varbind.name == UPTIME => {
                    uptime = uptime.or(Some(ticks))
                }
                Value::Oid(oid) if varbind.name == TRAP => trap = trap.or(Some(oid)),
                Value::IpAddress(address) if varbind.name == ADDRESS => claimed = Some(address),
                _ => {}
            }
        }
        // Enforce the standard's limit of 128 arcs on the trap OID. Some routers exceed it in row
        // indexes, but no trap OID needs to, and a database cannot index arbitrarily long values.
        let trap = trap.filter(|trap| trap.arcs().nth(STANDARD_MAX_ARCS).is_none());
        let claimed = claimed.filter(|address: &IpAddr| is_relayed && !address.is_unspecified());
        Ok(Self {
            header: message.header,
            origin: claimed.map_or(source, |address| address.to_canonical()),
            trap: trap.ok_or(Reason::Malformed)?,
            uptime,
            is_authenticated: false,
            #[cfg(feature = "v3")]
            identity: None,
            varbinds: message.varbinds(),
        })
    }

    /// Whether the sender waits for a response.
    pub fn is_inform(&self) -> bool {
        matches!(self.header.pdu, Pdu::Inform(_))
    }

    /// The names and values in the order sent, without sysUpTime.0 and snmpTrapOID.0.
    pub fn values(&self) -> impl Iterator<Item = (Oid<'a>, Value<'a>)> + use<'a> {
        let varbinds = self.varbinds.clone().flatten().map(|it| (it.name, it.value));
        varbinds.filter(|&(name, _)| name != UPTIME && name != TRAP)
    }
}

fn translate<'a>(trap: TrapV1<'_>, name: &'a mut Vec<u8>) -> Result<Oid<'a>, Reason> {
    let (root, arcs): (_, &[u32]) = match trap.generic {
        generic @ 0..6 => (GENERIC, &[generic as u32 + 1]),
        6 => (trap.enterprise, &[0, trap.specific as u32]),
        _ => return Err(Reason::Malformed),
    };
    name.clear();
    name.extend(root.shortest_bytes());
    arcs.iter().for_each(|&arc| push_arc(name, arc.into()));
    Oid::from_ber(name).map_err(|_| Reason::Malformed)
}
