//! Updates a CMTS's stored list of modems with the result of a walk. Modems are matched by MAC,
//! never by row number.

use std::{collections::BTreeMap, time::Duration};

use super::{row::Row, walk::Walk};
use crate::{
    config::DiscoverySettings,
    store::{
        Key,
        discovered::{Census, Modem, State, Upstreams},
    },
    support::time::Timestamp,
};

/// Computes a CMTS's new list from the `known` one and a walk that started at `at` and lasted for
/// `took`.
pub fn apply_walk(
    known: Vec<Modem>,
    walk: Walk,
    at: Timestamp,
    took: Duration,
    settings: &DiscoverySettings,
) -> Census {
    let mut known: BTreeMap<_, _> = known.into_iter().map(|it| (it.key, it)).collect();
    let mut update = Census::default();
    // The upstream values reach this age, and turn stale, only if the next walk fails.
    let max_age = settings.interval.0.max(took) * 2 + took;
    // The list is bounded, however many MACs a faulty CMTS makes up. A walk that was cut short must
    // not remove any modem, so it adds new ones only while there is room.
    let most = 2 * settings.max_modems.get() as usize;
    let mut room = if walk.has_all_rows { usize::MAX } else { most.saturating_sub(known.len()) };
    for (key, mut row) in distinct(walk.rows) {
        if !known.contains_key(&key) {
            let Some(left) = room.checked_sub(1) else { continue };
            room = left;
        }
        let (uptime, session, channels) =
            (walk.uptime, row.session, std::mem::take(&mut row.channels));
        let upstreams =
            (!channels.is_empty()).then_some(Upstreams { at, max_age, uptime, session, channels });
        // After a walk that was cut short, an online modem keeps its old upstream values, with
        // their old time.
        if walk.error.is_none() || !row.state.is_online() {
            update.upstreams.insert(key, upstreams);
        }
        update.modems.push(listed(key, row, known.remove(&key), at, walk.has_names));
    }
    // These modems were not in the walk. If a complete walk leaves too many, those that were listed
    // most recently are kept.
    let mut missing = Vec::from_iter(known.into_values());
    missing.sort_by_key(|it| std::cmp::Reverse(it.listed_at));
    for mut modem in missing {
        if walk.has_all_rows {
            let is_gone = modem.state == State::UNLISTED
                && at.since(modem.listed_at.max(modem.since)) >= settings.forget_after.0;
            if is_gone || update.modems.len() >= most {
                update.forgotten.push(modem.key);
                continue;
            }
            modem.since = if modem.state.is_online() { at } else { modem.since };
            modem.state = State::UNLISTED;
            update.upstreams.insert(modem.key, None);
        }
        update.modems.push(modem);
    }
    update.modems.sort_unstable_by_key(|it| it.key);
    update
}

/// Keeps one row for each MAC, preferring an online one. A CMTS may keep a dead row for a modem
/// that has registered again under another row number.
fn distinct(rows: Vec<Row>) -> BTreeMap<Key, Row> {
    let mut distinct = BTreeMap::<_, Row>::new();
    for row in rows {
        let key = row.mac.key();
        if row.state.is_online() || distinct.get(&key).is_none_or(|it| !it.state.is_online()) {
            distinct.insert(key, row);
        }
    }
    distinct
}

fn listed(key: Key, row: Row, old: Option<Modem>, at: Timestamp, has_names: bool) -> Modem {
    let Row { mac, state, ipv4, ipv6, mac_domain, node, .. } = row;
    let (is_online, listed_at) = (state.is_online(), at);
    let online_at = is_online.then_some(at);
    let mut new =
        Modem { key, mac, state, ipv4, ipv6, mac_domain, node, since: at, listed_at, online_at };
    let Some(old) = old else { return new };
    if old.state.is_online() == is_online {
        new.since = old.since;
    }
    // A CMTS blanks most of an offline modem's row. Keep the old values, so that the modem still
    // counts as offline in its node.
    if !is_online {
        (new.ipv4, new.ipv6) = (new.ipv4.or(old.ipv4), new.ipv6.or(old.ipv6));
        new.online_at = old.online_at;
    }
    if !is_online || !has_names {
        (new.mac_domain, new.node) = (new.mac_domain.or(old.mac_domain), new.node.or(old.node));
    }
    new
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::discovered::Mac;

    fn row(number: u8, state: u8) -> Row {
        Row::new(Mac([2, 0, 0, 0, 0, number]), State(state))
    }

    fn after(known: &[Modem], hour: i64, rows: Vec<Row>, has_all_rows: bool) -> Vec<Modem> {
        let walk = Walk { rows, has_all_rows, has_names: has_all_rows, ..Walk::default() };
        let settings =
            DiscoverySettings { max_modems: 2.try_into().unwrap(), ..DiscoverySettings::default() };
        let at = Timestamp::from_millis(hour * 3_600_000);
        let mut modems = apply_walk(known.to_vec(), walk, at, Duration::ZERO, &settings).modems;
        modems.sort_by_key(|it| it.mac);
        modems
    }

    fn states(modems: &[Modem]) -> Vec<(u8, u8)> {
        modems.iter().map(|it| (it.mac.0[5], it.state.0)).collect()
    }

    #[test]
    fn only_whole_walks_unlist_a_modem_and_later_forget_it() {
        let first = after(&[], 0, vec![row(1, 8), row(2, 8)], true);
        let cut = after(&first, 100, vec![row(1, 2)], false);
        assert_eq!(states(&cut), [(1, 2), (2, 8)]);
        let whole = after(&cut, 101, vec![row(1, 8)], true);
        assert_eq!(states(&whole), [(1, 8), (2, 0)]);
        assert_eq!(after(&whole, 124, vec![row(1, 8)], true).len(), 2);
        assert_eq!(after(&whole, 125, vec![row(1, 8)], false).len(), 2);
        assert_eq!(states(&after(&whole, 125, vec![row(1, 8)], true)), [(1, 8)]);
    }

    #[test]
    fn a_node_outlasts_a_blanked_row_and_a_walk_without_names() {
        let first = after(&[], 0, vec![Row { node: Some("n1".into()), ..row(1, 8) }], true);
        let node =
            |state, is_whole| after(&first, 1, vec![row(1, state)], is_whole)[0].node.clone();
        assert_eq!([node(1, true), node(8, false)], [Some("n1".into()), Some("n1".into())]);
        assert_eq!(node(8, true), None);
    }

    #[test]
    fn of_two_rows_for_one_mac_the_online_one_counts() {
        let rows = vec![row(1, 1), row(1, 6), row(2, 8), row(2, 1)];
        assert_eq!(states(&after(&[], 0, rows, true)), [(1, 6), (2, 8)]);
    }

    #[test]
    fn a_cmts_that_makes_up_macs_cannot_grow_its_list() {
        let modems = |is_whole| {
            (0..9).fold(Vec::new(), |known, n| after(&known, n.into(), vec![row(n, 8)], is_whole))
        };
        assert_eq!(states(&modems(true)), [(5, 0), (6, 0), (7, 0), (8, 8)]);
        assert_eq!(states(&modems(false)), [(0, 8), (1, 8), (2, 8), (3, 8)]);
    }

    #[test]
    fn a_walk_cut_short_by_a_lowered_max_modems_removes_nobody() {
        let known = after(&[], 0, (1..=6).map(|number| row(number, 8)).collect(), true);
        let cut = after(&known, 1, vec![row(1, 2), row(7, 8)], false);
        assert_eq!(states(&cut), [(1, 2), (2, 8), (3, 8), (4, 8), (5, 8), (6, 8)]);
    }

    #[test]
    fn a_moved_modem_belongs_where_it_arrived_last() {
        let one = |known: &[Modem], hour, state| after(known, hour, vec![row(1, state)], true);
        let (left, arrived) = (one(&one(&[], 0, 8), 3, 8), one(&[], 2, 8));
        let (unreachable, noticed) = (one(&[], 0, 8), one(&left, 4, 1));
        let (still_there, switched_off) = (one(&arrived, 5, 8), one(&arrived, 5, 1));
        for (new, old) in
            [(&arrived, &left), (&still_there, &noticed), (&switched_off, &unreachable)]
        {
            assert!(new[0].supersedes(&old[0]) && !old[0].supersedes(&new[0]));
        }
    }
}
