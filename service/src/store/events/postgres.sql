-- Times are milliseconds since 1970.

-- Events form a log, and an id is a position in it: one more than the bytes that came before.
CREATE TABLE event_log (
    id    smallint PRIMARY KEY CHECK (id = 1),
    bytes bigint NOT NULL
);

CREATE TABLE event (
    id            bigint PRIMARY KEY,
    at            bigint NOT NULL,
    device        text COLLATE "C",
    sender        text NOT NULL,
    version       smallint NOT NULL,
    inform        boolean NOT NULL,
    authenticated boolean NOT NULL,
    trap          text COLLATE "C" NOT NULL,
    uptime        bigint,
    varbinds      bytea NOT NULL
);
CREATE INDEX event_by_device ON event (device, id);
CREATE INDEX event_by_trap ON event (trap, id);
CREATE INDEX event_by_time ON event (at);
