//! The settings of a PostgreSQL session, which depend on what the connection is used for.

/// What is turned off in every session, a coordinator's on its shards included.
///
/// Times of polls outrun their statistics, so the planner expects few fresh devices. It would keep
/// those in a list, and go through all of it for each device that it joins them to. For a page of
/// devices, a merge join would read `state` from its first row up to that page.
pub const PLANNER_OFF: [&str; 3] = ["enable_material", "enable_mergejoin", "jit"];

/// Every session's other settings. A coordinator knows nothing of its shards' rows, and would fetch them all
/// to sort them; it also prunes partitions best when it plans for the values at hand.
const SETTINGS: &str = r"
    SET search_path = cablewatch;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '2s';
    SELECT set_config('plan_cache_mode', 'force_custom_plan', false),
           set_config('enable_sort', 'off', false),
           set_config('enable_partitionwise_aggregate', 'on', false)
    FROM pg_foreign_server WHERE srvname = 'cablewatch_shard_0';";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Reading,
    Writing,
    /// Storing polls and devices.
    Batches,
}

impl Purpose {
    /// The statements that set up a session.
    pub fn settings(self) -> String {
        let planner = PLANNER_OFF.map(|name| format!("SET {name} = off;")).concat();
        [&planner, SETTINGS, self.own_settings()].concat()
    }

    fn own_settings(self) -> &'static str {
        match self {
            Self::Reading => "SET default_transaction_read_only = on",
            // A claim that a crash undoes would let two watchers take the same moments.
            Self::Writing => {
                "SELECT set_config('synchronous_commit', 'local', false)
                 WHERE current_setting('synchronous_commit') = 'off'"
            }
            // Batches go by key. Statistics from when the tables were small must not make scans of them.
            Self::Batches => {
                "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
                 SET enable_hashjoin = off"
            }
        }
    }
}
