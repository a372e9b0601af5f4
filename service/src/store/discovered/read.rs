//! Reads the stored CMTSes and their modems.

use std::{collections::HashSet, sync::Arc};

use super::{Channel, Mac, Modem, State, Upstreams};
use crate::{
    store::{Connection, Key, Result, Row, StoreError},
    support::time::Timestamp,
};

pub(super) const MODEM: &str =
    "mac, state, ipv4, ipv6, mac_domain, node, since, listed_at, online_at";
pub(super) const UPSTREAMS: &str = "walked_at, max_age, uptime, session, channels";

/// A CMTS, and how its last walk went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CmtsState {
    pub name: String,
    /// Changes whenever the CMTS's stored modems may have changed.
    pub generation: u64,
    /// Later than `ended_at` while a walk is in progress.
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// When the last complete walk ended.
    pub completed_at: Option<Timestamp>,
    /// Why the last walk was incomplete, if it was.
    pub error: Option<String>,
    pub modems: u32,
    pub online: u32,
}

/// A modem as reported by the CMTS that it is currently on.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub cmts: String,
    pub modem: Modem,
    /// `None` while the modem is offline.
    pub upstreams: Option<Upstreams>,
}

/// Which modems to read. Each variant is served by an index.
#[derive(Clone, Copy, Debug)]
pub enum Among<'a> {
    Keys(&'a [Key]),
    Cmts(&'a str),
    Node(&'a str),
}

/// Every CMTS that has been walked, in the order of their names.
pub fn cmtses(connection: &mut Connection) -> Result<Vec<CmtsState>> {
    let sql = "SELECT name, generation, started_at, ended_at, completed_at, error, modems, online
               FROM cmts ORDER BY name";
    connection.all(sql, &[], |row| {
        Ok(CmtsState {
            name: row.get(0)?,
            generation: row.get(1)?,
            started_at: row.get(2)?,
            ended_at: row.get(3)?,
            completed_at: row.get(4)?,
            error: row.get(5)?,
            modems: row.get(6)?,
            online: row.get(7)?,
        })
    })
}

/// Every modem that one CMTS lists, in key order, including those that have moved to another CMTS.
pub fn modems(connection: &mut Connection, cmts: &str) -> Result<Vec<Modem>> {
    let sql = format!("SELECT key, {MODEM} FROM cmts_modem WHERE cmts = $1 ORDER BY key");
    let mut names = Names::default();
    connection.all(&sql, &[&cmts], |row| modem(row, &mut names))
}

/// One view of each selected modem, in key order. A modem that has moved appears only under its new
/// CMTS and node.
pub fn views(connection: &mut Connection, of: Among<'_>) -> Result<Vec<View>> {
    let sql = |keys: &str| {
        format!(
            "SELECT key, {MODEM}, cmts, {UPSTREAMS}
             FROM cmts_modem LEFT JOIN cmts_upstream USING (cmts, key) WHERE {keys}"
        )
    };
    let mut names = Names::default();
    let view = |row: &Row<'_>| {
        let modem = modem(row, &mut names)?;
        Ok(View { modem, cmts: row.get(10)?, upstreams: upstreams(row, 11)? })
    };
    let mut views = match of {
        Among::Keys(keys) => {
            connection.all(&sql(&format!("key {}", connection.in_list(1))), &[&keys], view)
        }
        Among::Cmts(name) => connection.all(
            &sql("key IN (SELECT key FROM cmts_modem WHERE cmts = $1)"),
            &[&name],
            view,
        ),
        Among::Node(name) => connection.all(
            &sql("key IN (SELECT key FROM cmts_modem WHERE node = $1)"),
            &[&name],
            view,
        ),
    }?;
    views.sort_unstable_by(|a, b| (a.modem.key, &a.cmts).cmp(&(b.modem.key, &b.cmts)));
    Modem::keep_present(&mut views, |view| &view.modem);
    views.retain(|view| match of {
        Among::Keys(_) => true,
        Among::Cmts(name) => view.cmts == name,
        Among::Node(name) => view.modem.node.as_deref() == Some(name),
    });
    Ok(views)
}

/// Visits the upstream channels of each modem of a CMTS, unless they are stale.
pub fn each_upstream(
    connection: &Connection,
    cmts: &str,
    now: Timestamp,
    mut visit: impl FnMut(Key, &[Channel]),
) -> Result<()> {
    let sql = format!("SELECT key, {UPSTREAMS} FROM cmts_upstream WHERE cmts = $1");
    connection.each(&sql, &[&cmts], |row| {
        if let Some(fresh) = upstreams(row, 1)?.filter(|it| !it.is_stale(now)) {
            visit(row.get(0)?, &fresh.channels);
        }
        Ok(())
    })
}

/// Interns the names of nodes and MAC domains, each of which hundreds of modems share.
#[derive(Default)]
struct Names(HashSet<Arc<str>>);

impl Names {
    fn share(&mut self, name: &str) -> Arc<str> {
        self.0.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.0.insert(name.clone());
            name
        })
    }
}

fn modem(row: &Row<'_>, names: &mut Names) -> Result<Modem> {
    let damaged = || StoreError::Damaged("a discovered modem has no MAC".into());
    let bytes = |column| row.get::<Option<&[u8]>>(column).map(Option::unwrap_or_default);
    Ok(Modem {
        key: row.get(0)?,
        mac: Mac::from_bytes(bytes(1)?).ok_or_else(damaged)?,
        state: State(row.get(2)?),
        ipv4: <[u8; 4]>::try_from(bytes(3)?).ok().map(Into::into),
        ipv6: <[u8; 16]>::try_from(bytes(4)?).ok().map(Into::into),
        mac_domain: row.get::<Option<&str>>(5)?.map(|name| names.share(name)),
        node: row.get::<Option<&str>>(6)?.map(|name| names.share(name)),
        since: row.get(7)?,
        listed_at: row.get(8)?,
        online_at: row.get(9)?,
    })
}

/// Reads the [`UPSTREAMS`] columns, starting at column `first`. A row that cannot be decoded is
/// treated as absent, until the next walk replaces it.
pub(super) fn upstreams(row: &Row<'_>, first: usize) -> Result<Option<Upstreams>> {
    let text = row.get::<Option<&str>>(first + 4)?;
    let Some(channels) = text.and_then(Upstreams::decode_channels) else { return Ok(None) };
    Ok(Some(Upstreams {
        at: row.get(first)?,
        max_age: row.get(first + 1)?,
        uptime: row.get(first + 2)?,
        session: row.get(first + 3)?,
        channels,
    }))
}
