-- Times are milliseconds since 1970, and durations are milliseconds.
-- Every server gets this whole schema. On a coordinator, `db init` then replaces the tables and views
-- that have a `part` with partitioned tables whose partitions lie on the shards.

CREATE TABLE meta (
    version  integer NOT NULL,
    id       text NOT NULL,
    -- On a shard, the id of its coordinator.
    shard_of text
);
INSERT INTO meta VALUES (0, gen_random_uuid(), NULL);

CREATE TABLE overview (
    id            integer PRIMARY KEY CHECK (id = 1),
    max_age       bigint NOT NULL,
    interval      bigint NOT NULL,
    last_attempt  bigint,
    generation    bigint NOT NULL,
    -- The most by which a point of history is later than the start of its slice.
    history_reach bigint NOT NULL DEFAULT 0
);
INSERT INTO overview VALUES (1, 30000, 20000, NULL, 0);

CREATE TABLE profile (
    name       text PRIMARY KEY,
    definition text NOT NULL
);

-- The highest token under which each partition has been claimed.
CREATE TABLE fence (
    part  smallint PRIMARY KEY,
    token bigint NOT NULL
);
INSERT INTO fence SELECT generate_series(0, 255), 0;

CREATE TABLE device (
    key        bigint NOT NULL,
    part       smallint NOT NULL,
    paused     boolean NOT NULL,
    offline    boolean NOT NULL,
    id         text NOT NULL,
    address    text NOT NULL,
    group_name text,
    node       text,
    profile    text NOT NULL,
    tags       text,
    PRIMARY KEY (key, part)
);
CREATE INDEX device_by_group ON device (group_name, key) WHERE group_name IS NOT NULL;
CREATE INDEX device_by_node ON device (node, key) WHERE node IS NOT NULL;

-- Each poll rewrites a row of these two tables. No index covers what changes, and a page has room for
-- a second version of each row, so updates are heap-only and pages are pruned without a vacuum.
CREATE TABLE state (
    key                 bigint NOT NULL,
    part                smallint NOT NULL,
    status              smallint NOT NULL,
    attempted_at        bigint,
    collected_at        bigint,
    min_snr             double precision,
    min_power           double precision,
    max_power           double precision,
    min_tx_power        double precision,
    max_tx_power        double precision,
    min_ofdma_power     double precision,
    max_ofdma_power     double precision,
    uncorrectable_rate  double precision,
    uncorrectable_ratio double precision,
    error               text,
    PRIMARY KEY (key, part)
) WITH (fillfactor = 20);

-- Records are packed already, so they are not compressed, and stay in the row while they fit a page.
CREATE TABLE record (
    key   bigint NOT NULL,
    part  smallint NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (key, part)
) WITH (fillfactor = 50, toast_tuple_target = 8160);
ALTER TABLE record ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE history (
    slice  bigint NOT NULL,
    key    bigint NOT NULL,
    at     bigint NOT NULL,
    part   smallint NOT NULL,
    status smallint NOT NULL,
    id     text NOT NULL,
    bytes  bytea NOT NULL,
    PRIMARY KEY (slice, key, part)
) PARTITION BY RANGE (slice);
ALTER TABLE history ALTER bytes SET STORAGE EXTERNAL;
CREATE INDEX history_by_device ON history (key, at);

-- The partitions of history. Each is called history_START, and holds the slices before `finish`.
CREATE TABLE era (
    start  bigint PRIMARY KEY,
    finish bigint NOT NULL
);

-- Readers go through these views, so that a shard does its own joins. A subquery that is not selected
-- is not run.
CREATE VIEW device_view AS
SELECT d.part, d.key, id, address, group_name, node, profile, tags, tags::jsonb AS tag_map,
       paused, offline, status, attempted_at, collected_at, error,
       min_snr, min_power, max_power, min_tx_power, max_tx_power, min_ofdma_power, max_ofdma_power,
       uncorrectable_rate, uncorrectable_ratio,
       (SELECT bytes FROM record r WHERE r.key = d.key AND r.part = d.part) AS bytes,
       (SELECT CASE WHEN length(bytes) <= 16384 THEN bytes ELSE decode('00', 'hex') END
        FROM record r WHERE r.key = d.key AND r.part = d.part) AS small_bytes
FROM device d JOIN state s ON s.key = d.key;

CREATE VIEW history_view AS
SELECT h.*, (SELECT address FROM device d WHERE d.key = h.key AND d.id = h.id) AS address
FROM history h;

-- These two are functions so that each is one statement: no client can freeze while it holds their locks.

-- Makes sure that a slice has a partition. A new one is at most twice as wide as the one before, since
-- the width that is asked for is a guess while the fleet is still being found.
CREATE FUNCTION cover(slice bigint, step bigint, widest bigint) RETURNS void
LANGUAGE plpgsql SET search_path = cablewatch AS $$
DECLARE
    child text := 'history_' || slice;
    bound bigint;
BEGIN
    IF EXISTS (SELECT FROM era WHERE start <= slice AND slice < finish) THEN RETURN; END IF;
    LOCK TABLE era IN EXCLUSIVE MODE;
    IF EXISTS (SELECT FROM era WHERE start <= slice AND slice < finish) THEN RETURN; END IF;
    bound := least(
        slice + widest,
        slice + coalesce(
            (SELECT 2 * (finish - start) FROM era WHERE start < slice ORDER BY start DESC LIMIT 1),
            step),
        (SELECT min(start) FROM era WHERE start > slice));
    -- Unlike PARTITION OF, attaching blocks neither readers nor writers.
    EXECUTE format(
        'CREATE TABLE %I (LIKE history INCLUDING STORAGE) WITH (toast_tuple_target = 8160)', child);
    EXECUTE format(
        'ALTER TABLE history ATTACH PARTITION %I FOR VALUES FROM (%s) TO (%s)', child, slice, bound);
    INSERT INTO era VALUES (slice, bound);
END $$;

-- Drops the partitions that end by `horizon`, and the oldest of those that exceed `max_size` together.
-- Returns the size of the rest.
CREATE FUNCTION expire(horizon bigint, max_size bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path = cablewatch SET lock_timeout = '250ms' AS $$
DECLARE
    one   pg_catalog.record;
    total bigint := 0;
    kept  bigint := 0;
BEGIN
    FOR one IN SELECT start, finish, 'history_' || start AS child FROM era ORDER BY start DESC LOOP
        total := total + coalesce(pg_total_relation_size(to_regclass(one.child)), 0);
        IF one.finish > horizon AND total <= max_size THEN
            kept := total;
        ELSE
            DELETE FROM era WHERE start = one.start;
            IF FOUND THEN EXECUTE format('DROP TABLE IF EXISTS %I', one.child); END IF;
        END IF;
    END LOOP;
    RETURN kept;
END $$;

