//! A notification that owns its contents.

use std::net::IpAddr;

use super::Notification;
#[cfg(feature = "v3")]
use crate::snmp::usm::EngineId;
use crate::{
    oid::OidBuf,
    snmp::{Community, ValueBuf, Version},
};

/// A [`Notification`] that can be stored or sent to another thread.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NotificationBuf {
    /// The version of SNMP that it came in.
    pub version: Version,
    /// Its community, which is empty in v3.
    pub community: Community,
    /// See [`Notification::origin`].
    pub origin: IpAddr,
    /// See [`Notification::trap`].
    pub trap: OidBuf,
    /// The sender's sysUpTime, in hundredths of a second.
    pub uptime: Option<u32>,
    /// Whether the sender asked for a response.
    pub is_inform: bool,
    /// Whether this was a v3 message with a valid digest.
    pub is_authenticated: bool,
    /// Its user, engine and context, if it came in v3.
    #[cfg(feature = "v3")]
    pub identity: Option<IdentityBuf>,
    /// The names and values in the order sent, without sysUpTime.0 and snmpTrapOID.0.
    pub values: Vec<(OidBuf, ValueBuf)>,
}

/// An [`Identity`](super::Identity) that owns its bytes.
#[cfg(feature = "v3")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IdentityBuf {
    /// The user's name.
    pub user: Vec<u8>,
    /// The authoritative engine: the sender's for a trap, and the receiver's for an inform.
    pub engine: EngineId,
    /// The contextEngineID of the notification.
    pub context_engine: Vec<u8>,
    /// The contextName, which is empty for the default context.
    pub context_name: Vec<u8>,
}

impl Notification<'_> {
    /// An owned copy.
    pub fn to_buf(&self) -> NotificationBuf {
        NotificationBuf {
            version: self.header.version,
            community: Community::new(self.header.community),
            origin: self.origin,
            trap: self.trap.to_buf(),
            uptime: self.uptime,
            is_inform: self.is_inform(),
            is_authenticated: self.is_authenticated,
            #[cfg(feature = "v3")]
            identity: self.identity.map(|identity| IdentityBuf {
                user: identity.user.to_vec(),
                engine: identity.engine,
                context_engine: identity.context.engine.to_vec(),
                context_name: identity.context.name.to_vec(),
            }),
            values: self.values().map(|(name, value)| (name.to_buf(), value.to_buf())).collect(),
        }
    }
}
