-- Times are milliseconds since 1970, and durations are milliseconds.

CREATE TABLE overview (
    id           INTEGER PRIMARY KEY CHECK (id = 1),
    max_age      INTEGER NOT NULL,
    interval     INTEGER NOT NULL,
    last_attempt INTEGER,
    generation   INTEGER NOT NULL
) STRICT;
INSERT INTO overview VALUES (1, 30000, 20000, NULL, 0);

CREATE TABLE profile (
    name       TEXT PRIMARY KEY,
    definition TEXT NOT NULL
) STRICT;

-- A device is split three ways: what only the inventory changes, what is counted and filtered,
-- and its values.
CREATE TABLE device (
    key        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL,
    address    TEXT NOT NULL,
    group_name TEXT,
    node       TEXT,
    profile    TEXT NOT NULL,
    tags       TEXT,
    paused     INTEGER NOT NULL,
    offline    INTEGER NOT NULL,
    part       INTEGER GENERATED ALWAYS AS (key & 255) VIRTUAL
) STRICT;
CREATE INDEX device_by_group ON device (group_name) WHERE group_name IS NOT NULL;
CREATE INDEX device_by_node ON device (node) WHERE node IS NOT NULL;

CREATE TABLE state (
    key                 INTEGER PRIMARY KEY,
    status              INTEGER NOT NULL,
    attempted_at        INTEGER,
    collected_at        INTEGER,
    error               TEXT,
    min_snr             REAL,
    min_power           REAL,
    max_power           REAL,
    min_tx_power        REAL,
    max_tx_power        REAL,
    min_ofdma_power     REAL,
    max_ofdma_power     REAL,
    uncorrectable_rate  REAL,
    uncorrectable_ratio REAL,
    part                INTEGER GENERATED ALWAYS AS (key & 255) VIRTUAL
) STRICT;

CREATE TABLE record (
    key   INTEGER PRIMARY KEY,
    bytes BLOB NOT NULL,
    part  INTEGER GENERATED ALWAYS AS (key & 255) VIRTUAL
) STRICT;

CREATE VIEW device_view AS
SELECT d.part, d.key, id, address, group_name, node, profile, tags, paused, offline,
       status, attempted_at, collected_at, error,
       min_snr, min_power, max_power, min_tx_power, max_tx_power, min_ofdma_power, max_ofdma_power,
       uncorrectable_rate, uncorrectable_ratio,
       (SELECT bytes FROM record WHERE key = d.key) AS bytes
FROM device d JOIN state s ON s.key = d.key;

CREATE TABLE slice (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    start   INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    size    INTEGER NOT NULL,
    expired INTEGER NOT NULL
) STRICT;

CREATE TABLE history (
    slice  INTEGER NOT NULL,
    key    INTEGER NOT NULL,
    id     TEXT NOT NULL,
    at     INTEGER NOT NULL,
    status INTEGER NOT NULL,
    bytes  BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX history_by_slice ON history (slice, key);
