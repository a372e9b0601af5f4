-- One round samples every group and node. `start` is its time, rounded down to the step, and `size` counts
-- its samples' bytes.
CREATE TABLE plant_round (
    start INTEGER PRIMARY KEY,
    at    INTEGER NOT NULL,
    size  INTEGER NOT NULL
) STRICT;

-- `group_name` is empty for a node without a group, and `node` is empty for a whole group.
CREATE TABLE plant_sample (
    start      INTEGER NOT NULL,
    group_name TEXT NOT NULL,
    node       TEXT NOT NULL,
    devices    INTEGER NOT NULL,
    offline    INTEGER NOT NULL,
    stale      INTEGER NOT NULL,
    unpolled   INTEGER NOT NULL,
    levels     BLOB NOT NULL,
    PRIMARY KEY (start, group_name, node)
) STRICT, WITHOUT ROWID;
