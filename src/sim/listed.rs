//! Devices that serve a fixed list of objects. Each value is a constant, or is computed from the
//! device's number and the time.

use std::{io::Write, time::Duration};

use super::{random::mix, reply::Objects};
use crate::{
    oid::{Oid, OidBuf},
    snmp::{Encoder, Value},
};

#[derive(Clone)]
pub(super) struct Object {
    pub(super) name: OidBuf,
    pub(super) content: Content,
}

/// A value, or the rule that gives it for a device and a time.
#[derive(Clone)]
pub(super) enum Content {
    Plain(Value<'static>),
    String(Box<[u8]>),
    Opaque(Box<[u8]>),
    Oid(OidBuf),
    Uptime {
        start: u32,
    },
    /// A counter. Each device counts at its own rate, up to `per_second`.
    Counter {
        start: u64,
        per_second: u32,
        wide: bool,
    },
    /// A constant integer that differs by device, within `spread` of `centre`.
    Level {
        centre: i32,
        spread: u16,
    },
    DeviceName,
    DeviceMac,
}

/// The device and the time for which values are computed.
#[derive(Clone, Copy)]
pub(super) struct DeviceTime {
    pub(super) device: u32,
    pub(super) centiseconds: u64,
}

impl DeviceTime {
    pub(super) fn new(device: u32, elapsed: Duration) -> Self {
        Self { device, centiseconds: (elapsed.as_millis() / 10) as u64 }
    }
}

/// The object list as one device sees it during one request.
pub(super) struct Listed<'a> {
    pub(super) objects: &'a [Object],
    pub(super) device_time: DeviceTime,
}

impl Objects for Listed<'_> {
    fn count(&self) -> usize {
        self.objects.len()
    }

    fn with_name<T>(&self, position: usize, read: impl FnOnce(Oid<'_>) -> T) -> T {
        read(self.objects[position].name.as_oid())
    }

    fn count_through(&self, name: Oid<'_>) -> usize {
        self.objects.partition_point(|object| object.name.as_oid() <= name)
    }

    fn is_counter64(&self, position: usize) -> bool {
        matches!(
            self.objects[position].content,
            Content::Plain(Value::Counter64(_)) | Content::Counter { wide: true, .. }
        )
    }

    #[inline]
    fn push(&self, position: usize, encoder: &mut Encoder<'_>) -> Option<()> {
        let Object { name, content } = &self.objects[position];
        let DeviceTime { device, centiseconds } = self.device_time;
        let own = || mix(device.into(), position as u64) & 0xffff;
        let mut text = [0; 16];
        let value = match *content {
            Content::Plain(value) => value,
            Content::String(ref bytes) => Value::OctetString(bytes),
            Content::Opaque(ref bytes) => Value::Opaque(bytes),
            Content::Oid(ref oid) => Value::Oid(oid.as_oid()),
            Content::Uptime { start } => {
                Value::TimeTicks((u64::from(start) + u64::from(device) + centiseconds) as u32)
            }
            Content::Counter { start, per_second, wide } => {
                // The rate is at least half of `per_second`, so that every counter increases.
                let per_100_seconds = (u64::from(per_second) * 100 * (own() | 0x8000)) >> 16;
                let count = start.wrapping_add(per_100_seconds.wrapping_mul(centiseconds) / 10_000);
                if wide { Value::Counter64(count) } else { Value::Counter32(count as u32) }
            }
            Content::Level { centre, spread } => {
                let offset = (own() * (2 * u64::from(spread) + 1)) >> 16;
                Value::Integer(centre - i32::from(spread) + offset as i32)
            }
            Content::DeviceName => {
                let mut unused = &mut text[..];
                write!(unused, "cm-{device}").ok()?;
                let unused = unused.len();
                Value::OctetString(&text[..text.len() - unused])
            }
            Content::DeviceMac => {
                text[0] = 0x02; // locally administered
                text[2..6].copy_from_slice(&device.to_be_bytes());
                Value::OctetString(&text[..6])
            }
        };
        encoder.push(name.as_oid(), value).ok()
    }
}
