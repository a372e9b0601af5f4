-- Times are milliseconds since 1970.

-- Events form a log, and an id is a position in it: one more than the bytes that came before.
CREATE TABLE event_log (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    bytes INTEGER NOT NULL
) STRICT;

CREATE TABLE event (
    id            INTEGER PRIMARY KEY,
    at            INTEGER NOT NULL,
    device        TEXT,
    sender        TEXT NOT NULL,
    version       INTEGER NOT NULL,
    inform        INTEGER NOT NULL,
    authenticated INTEGER NOT NULL,
    trap          TEXT NOT NULL,
    uptime        INTEGER,
    varbinds      BLOB NOT NULL
) STRICT;
-- Every index ends with the id, without naming it.
CREATE INDEX event_by_device ON event (device);
CREATE INDEX event_by_trap ON event (trap);
CREATE INDEX event_by_time ON event (at);
