//! The cursors of a list of events.
//!
//! An event's id is its position in the log of all events, so the gaps between ids show how many
//! traps others have sent. A consumer with a scope gets cursors that count only its own events.

use super::{Event, EventId};
use crate::{
    store::{Connection, Result, Sql},
    support::time::Timestamp,
};

/// The cursor of the page that follows this event.
pub fn cursor_of(connection: &Connection, event: &Event) -> Result<String> {
    if !connection.is_confidential() {
        return Ok(event.id.to_string());
    }
    let sql = "SELECT count(*) FROM event WHERE at = $1 AND id < $2";
    let earlier: u64 =
        connection
            .one(Sql::Reachable(&|_| sql.into()), &[&event.at, &event.id.0], |row| row.get(0))?;
    Ok(format!("{}.{earlier}", event.at.as_millis()))
}

/// The event that a cursor stands for, or `None` if the text is no cursor.
pub fn event_at(connection: &Connection, cursor: &str) -> Result<Option<EventId>> {
    if !connection.is_confidential() {
        return Ok(cursor.parse().ok());
    }
    let parts = cursor.split_once('.');
    let Some((Ok(at), Ok(earlier))) = parts.map(|(a, b)| (a.parse(), b.parse::<u32>())) else {
        return Ok(None);
    };
    // If that event has expired, or its sender has left the scope, continue from the next one.
    let sql = "SELECT id FROM event WHERE at >= $1 ORDER BY at, id LIMIT 1 OFFSET $2";
    let id = connection.first(
        Sql::Reachable(&|_| sql.into()),
        &[&Timestamp::from_millis(at), &earlier],
        |row| row.get(0),
    )?;
    Ok(Some(EventId(id.unwrap_or(i64::MAX as _))))
}
