-- Times are milliseconds since 1970, and durations are milliseconds.

CREATE TABLE watcher (
    id           INTEGER PRIMARY KEY CHECK (id = 1),
    max_age      INTEGER NOT NULL,
    interval     INTEGER NOT NULL,
    last_attempt INTEGER,
    generation   INTEGER NOT NULL
) STRICT;
INSERT INTO watcher VALUES (1, 30000, 20000, NULL, 0);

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
    profile    TEXT NOT NULL,
    tags       TEXT,
    paused     INTEGER NOT NULL
) STRICT;

CREATE TABLE state (
    key          INTEGER PRIMARY KEY,
    status       INTEGER NOT NULL,
    attempted_at INTEGER,
    collected_at INTEGER,
    error        TEXT
) STRICT;

CREATE TABLE record (
    key   INTEGER PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;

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
