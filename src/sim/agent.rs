//! [`Agent`]: the objects of a simulated device, and building its reply to a request.

use std::{fmt, sync::Arc, time::Duration};

use super::{
    listed::{DeviceTime, Listed, Object},
    model::{Computed, Model},
    reply::{ErrorReply, Reply},
    request::Request,
};
use crate::{
    oid::Oid,
    snmp::{Encoder, ErrorStatus, Header, Pdu, Value, Version},
};

/// The objects of a simulated device. One agent serves a whole fleet, and is cheap to clone.
#[derive(Clone)]
pub struct Agent(Backend);

#[derive(Clone)]
enum Backend {
    /// In OID order.
    Listed(Arc<[Object]>),
    Computed(Arc<dyn Model>),
}

impl Agent {
    /// An agent that gets each device's objects from `model`.
    pub fn computed(model: Arc<dyn Model>) -> Self {
        Self(Backend::Computed(model))
    }

    pub(super) fn listing(objects: Vec<Object>) -> Self {
        Self(Backend::Listed(objects.into()))
    }

    /// Answers one datagram into `buffer`, as device number `device` would after running for
    /// `elapsed`.
    ///
    /// This is the simulator without its sockets and clock. It accepts any community, and returns
    /// `None` for anything but a well-formed request. A GETBULK reply is truncated to fit `buffer`.
    pub fn answer<'b>(
        &self,
        datagram: &[u8],
        device: u32,
        elapsed: Duration,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let request = Request::parse(datagram)?;
        self.respond(&request, &request.names()?, DeviceTime::new(device, elapsed), buffer)
    }

    pub(super) fn respond<'b>(
        &self,
        request: &Request<'_>,
        names: &[Oid<'_>],
        device_time: DeviceTime,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let (version, community) = (request.version, request.community().as_bytes());
        let header = |status, index: usize| {
            let pdu = Pdu::Response { id: request.id, status, index: index as u32 };
            Header { version, community, pdu }
        };
        let mut encoder = Encoder::new(buffer).leaving_room_for(community);
        let message = match self.fill(version, request.pdu, names, device_time, &mut encoder)? {
            Ok(()) => encoder.finish(&header(ErrorStatus::NO_ERROR, 0)),
            Err(ErrorReply(status, index)) => {
                let echoed = if (version, status) == (Version::V2c, ErrorStatus::TOO_BIG) {
                    &[]
                } else {
                    names
                };
                header(status, index).encode(echoed.iter().map(|&name| (name, Value::Null)), buffer)
            }
        };
        let len = message.ok()?.len();
        Some(&buffer[..len])
    }

    /// Encodes the varbinds that answer a request. `None` if the device stays silent.
    fn fill(
        &self,
        version: Version,
        pdu: Pdu<'_>,
        names: &[Oid<'_>],
        device_time: DeviceTime,
        encoder: &mut Encoder<'_>,
    ) -> Option<Result<(), ErrorReply>> {
        match &self.0 {
            Backend::Listed(objects) => {
                let objects = &Listed { objects, device_time };
                Some(Reply { objects, version, encoder }.fill(pdu, names))
            }
            Backend::Computed(model) => {
                let mut answer = None;
                model.lend(device_time.device, &mut |mib| {
                    let objects = &Computed::new(mib);
                    let filled =
                        Reply { objects, version, encoder: &mut *encoder }.fill(pdu, names);
                    let is_cut_bulk = filled.is_ok() && objects.gave_any.get();
                    answer = (!objects.hung.get() || is_cut_bulk).then_some(filled);
                });
                answer
            }
        }
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut agent = f.debug_struct("Agent");
        match &self.0 {
            Backend::Listed(objects) => agent.field("objects", &objects.len()).finish(),
            Backend::Computed(_) => agent.finish_non_exhaustive(),
        }
    }
}
