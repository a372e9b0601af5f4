//! `cablewatch status DEVICE`: how fresh one device is, and when it will next be polled.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use cablewatch::Value;

use crate::{
    store::{
        Detail, Reader, changes,
        next_poll::{self, NextPoll, Wait},
    },
    support::{device_id::DeviceId, time::Timestamp, units::Span},
};

/// How many of the latest changes are listed.
const CHANGES: usize = 5;

/// Exits with 1 if the device is stale.
pub(super) fn print(reader: &mut Reader, id: &DeviceId) -> Result<ExitCode> {
    let device = reader.device(id, Detail::State)?;
    let device = device.with_context(|| format!("no device has the id {:?}", id.to_string()))?;
    let connection = reader.connection()?;
    let now = connection.now()?;
    let NextPoll { at: next, wait } = next_poll::of(connection, &device, now)?;
    let filter = changes::Filter { device: Some(device.key), ..Default::default() };
    let changes = changes::read(connection, &filter, CHANGES)?.rows;

    let seconds = |time: Duration| Span(Duration::from_secs(time.as_secs()));
    let ago = |at: Timestamp| format!("{} ago", seconds(now.since(at)));
    let out = &mut io::stdout().lock();
    // An SNMP string displays with its control characters escaped.
    let mut line = |name: &str, text: String| {
        writeln!(out, "{name:10} {}", Value::OctetString(text.as_bytes()))
    };
    let place = [("group", device.group.as_deref()), ("node", device.node())];
    let place = place.iter().filter_map(|(kind, name)| Some(format!(", {kind} {}", (*name)?)));
    line("device", format!("{} at {}{}", device.id, device.address, String::from_iter(place)))?;
    let freshness = if device.is_stale(now) { "stale" } else { "fresh" };
    let read = device.collected_at.map_or("never read".into(), |at| format!("read {}", ago(at)));
    line("values", format!("{freshness}: {read}, and max_age is {}", Span(device.max_age)))?;
    let error = device.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    line("status", format!("{}{error}", device.status))?;
    line("last poll", device.attempted_at.map_or("none".into(), ago))?;
    let when = next.map_or("none".into(), |at| {
        format!("in {}, at {at}", seconds(at.since(now) + Duration::from_millis(999)))
    });
    line("next poll", format!("{when}{}", wait.map(reason).unwrap_or_default()))?;
    for (position, change) in changes.iter().enumerate() {
        let name = if position == 0 { "changes" } else { "" };
        line(name, format!("{} {}", change.at, change.kind.as_str()))?;
    }
    Ok(if device.is_stale(now) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn reason(wait: Wait) -> &'static str {
    match wait {
        Wait::Paused => {
            "; it is paused, by its group or because discovery has no usable address for it"
        }
        Wait::Offline => "; its CMTS reports it offline",
        Wait::NoWatcher => "; no watcher is polling it",
        Wait::Held => {
            "; it is held, because it may just have been polled by an earlier watcher or under another id"
        }
        Wait::BackedOff => "; it is backed off, because it has not answered several polls in a row",
    }
}
