//! The `events` fields: traps and informs that the watcher has received.

use async_graphql::{Context, ID, Object, Result};

use super::{
    context::{Abort, QueryContext},
    query_cost::page_size,
    types::{DateTime, PageInfo},
    value::{Value, weight},
};
use crate::{
    show::database::ReadKind,
    store::{Reader, Stretch, events},
    support::{device_id::DeviceId, snmp_version::SnmpVersion},
};

/// The arguments of `Query.events` and `Device.events`.
pub(super) struct EventArgs {
    pub(super) trap: Option<String>,
    pub(super) from: Option<DateTime>,
    pub(super) to: Option<DateTime>,
    pub(super) first: Option<i32>,
    pub(super) after: Option<String>,
}

impl EventArgs {
    pub(super) fn read(
        self,
        context: &Context<'_>,
        device: Option<DeviceId>,
    ) -> Result<EventConnection> {
        QueryContext::resolve(context, |query| {
            let trap = self.trap.as_deref().map(|text| {
                let wrong = "`trap` must be a standard trap's name, such as linkDown, or an OID";
                events::trap_named(text).ok_or_else(|| wrong.to_owned())
            });
            let before = self.after.as_deref().map(|cursor| {
                let read = |reader: &mut Reader| events::event_at(reader.connection()?, cursor);
                let event = query.store.read(ReadKind::Events, read)?;
                event.ok_or_else(|| Abort::not_a_cursor("after"))
            });
            let filter = events::Filter {
                device,
                trap: trap.transpose()?,
                from: self.from.map(|it| it.0),
                to: self.to.map(|it| it.0),
                before: before.transpose()?,
            };
            let limit = page_size(self.first.map(Into::into), &query.limits)?;
            let (page, cursors) = query.store.read(ReadKind::Events, |reader| {
                let connection = reader.connection()?;
                let page = events::read(connection, &filter, limit)?;
                let cursor = |event| events::cursor_of(connection, event);
                let (first, last) = (page.rows.first().map(cursor), page.rows.last().map(cursor));
                Ok((page, [first.transpose()?, last.transpose()?]))
            })?;
            let (Stretch { rows, has_more }, [start_cursor, end_cursor]) = (page, cursors);
            query.count_reads(rows.len());
            query.count_values(rows.len() * weight(context.field()))?;
            let page_info = PageInfo {
                has_previous_page: filter.before.is_some(),
                has_next_page: has_more,
                start_cursor,
                end_cursor,
            };
            Ok(EventConnection { nodes: rows.into_iter().map(Event).collect(), page_info })
        })
    }
}

/// One page of events, the newest first.
#[derive(async_graphql::SimpleObject)]
pub(super) struct EventConnection {
    nodes: Vec<Event>,
    page_info: PageInfo,
}

struct Event(events::Event);

/// A trap or an inform.
#[Object]
impl Event {
    /// When it was received.
    async fn at(&self) -> DateTime {
        DateTime(self.0.at)
    }

    /// The device that sent it. Null unless exactly one device had the sender's address.
    async fn device_id(&self) -> Option<ID> {
        self.0.device.clone().map(ID)
    }

    /// The CMTS that sent it, if the sender is one whose modems are discovered.
    async fn cmts(&self, context: &Context<'_>) -> Result<Option<String>> {
        QueryContext::resolve(context, |query| {
            let sender = query.cmtses()?.iter().find(|it| Some(&it.name) == self.0.device.as_ref());
            Ok(sender.map(|cmts| cmts.name.clone()))
        })
    }

    /// The IP address that it came from.
    async fn sender(&self) -> String {
        self.0.sender.to_string()
    }

    /// SNMP's version: `1`, `2c` or `3`.
    async fn version(&self) -> &str {
        match self.0.version {
            SnmpVersion::V1 => "1",
            SnmpVersion::V2c => "2c",
            SnmpVersion::V3 => "3",
        }
    }

    async fn inform(&self) -> bool {
        self.0.is_inform
    }

    /// Whether it came over SNMPv3 with a valid digest. If not, it may be forged, because anyone
    /// can forge a UDP source address.
    async fn authenticated(&self) -> bool {
        self.0.is_authenticated
    }

    /// The value of snmpTrapOID. An SNMPv1 trap is translated to the equivalent OID.
    async fn oid(&self) -> String {
        self.0.trap.to_string()
    }

    /// The name of a standard trap, such as `linkDown`.
    async fn name(&self) -> Option<&str> {
        self.0.name()
    }

    /// The sender's sysUpTime.
    async fn uptime_seconds(&self) -> Option<f64> {
        self.0.uptime.map(|ticks| f64::from(ticks) / 100.0)
    }

    /// Its variable bindings, in the order sent. Their names come from the built-in MIB objects.
    async fn values(&self, context: &Context<'_>) -> Result<Vec<Value<'_>>> {
        QueryContext::resolve(context, |query| {
            let (names, weight) = (query.store.database.common_names(), weight(context.field()));
            let values = self.0.values().map(|(oid, value)| {
                let value = Value::from_event(oid, value, names.clone(), self.0.at);
                query.count_values(weight * value.size_weight()).map(|()| value)
            });
            values.collect()
        })
    }
}
