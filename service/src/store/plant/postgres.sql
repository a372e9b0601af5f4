-- One round samples every group and node. `start` is its time, rounded down to the step, and `size` counts
-- its samples' bytes.
CREATE TABLE plant_round (
    start bigint PRIMARY KEY,
    at    bigint NOT NULL,
    size  bigint NOT NULL
);

-- `group_name` is empty for a node without a group, and `node` is empty for a whole group.
CREATE TABLE plant_sample (
    start      bigint NOT NULL,
    group_name text NOT NULL,
    node       text NOT NULL,
    devices    bigint NOT NULL,
    offline    bigint NOT NULL,
    stale      bigint NOT NULL,
    unpolled   bigint NOT NULL,
    levels     bytea NOT NULL,
    PRIMARY KEY (start, group_name, node)
);
