//! Answering one v1 or v2c request on behalf of the device that it is addressed to.

use std::{net::Ipv4Addr, sync::atomic::Ordering::Relaxed, time::Instant};

use super::{fleet::Fleet, listed::DeviceTime, random::mix, request::Request};

/// Answers v1 and v2c requests for the fleet's devices, and simulates loss and dead devices.
pub(super) struct Responder<'a> {
    pub(super) fleet: &'a Fleet,
    pub(super) started: Instant,
    draws: u64,
}

impl<'a> Responder<'a> {
    pub(super) fn new(fleet: &'a Fleet) -> Self {
        Self { fleet, started: Instant::now(), draws: 0 }
    }

    pub(super) fn answer<'b>(
        &mut self,
        now: Instant,
        datagram: &[u8],
        destination: Option<Ipv4Addr>,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let request = Request::parse(datagram)?;
        let device = self.fleet.identify(destination, request.community())?;
        let names = request.names()?;
        self.fleet.record(device, now, request.pdu, &names);
        if self.drops_request() || self.is_dead(device) {
            return None;
        }
        let device_time = DeviceTime::new(device, now - self.started);
        self.fleet.config.agent.respond(&request, &names, device_time, buffer)
    }

    /// Decides pseudo-randomly whether to drop a request, at the configured loss rate.
    pub(super) fn drops_request(&mut self) -> bool {
        self.draws += 1;
        f64::from(mix(0, self.draws) as u32) < self.fleet.config.loss * 2f64.powi(32)
    }

    pub(super) fn is_dead(&self, device: u32) -> bool {
        self.fleet.devices[device as usize].dead.load(Relaxed)
    }
}
