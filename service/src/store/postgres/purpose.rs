//! The settings of a PostgreSQL session, which depend on what the connection is used for.

/// The planner features that are turned off in every session, including a coordinator's sessions on
/// its shards.
///
/// Poll times are always newer than the planner's statistics, so it expects very few fresh devices.
/// With `enable_material`, it would materialize those, and scan them all for each device in a join.
/// With `enable_mergejoin`, a query for one page of devices would read `state` from its first row
/// up to that page.
pub const PLANNER_OFF: [&str; 3] = ["enable_material", "enable_mergejoin", "jit"];

/// The other settings of every session. The last statement applies only on a coordinator. It has no
/// statistics for its shards, and would otherwise fetch all their rows to sort them. It also prunes
/// partitions best when it plans for the actual parameter values.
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
    /// Writing batches of polls and devices.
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
            // Commits must be durable. If a crash undid the claim of a lease, two watchers could
            // make the same polls.
            Self::Writing => {
                "SELECT set_config('synchronous_commit', 'local', false)
                 WHERE current_setting('synchronous_commit') = 'off'"
            }
            // Batches look rows up by key. Statistics that were gathered while the tables were
            // small must not lead the planner to scan them.
            Self::Batches => {
                "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
                 SET enable_hashjoin = off"
            }
        }
    }
}
