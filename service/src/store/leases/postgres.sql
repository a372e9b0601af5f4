-- Times are milliseconds since 1970 on this server's clock, and durations are milliseconds.

CREATE FUNCTION lease_clock() RETURNS bigint LANGUAGE sql VOLATILE
RETURN CAST(floor(extract(epoch FROM clock_timestamp()) * 1000) AS bigint);

CREATE TABLE watcher (
    id         bigint PRIMARY KEY,
    name       text NOT NULL,
    max_age    bigint NOT NULL,
    interval   bigint NOT NULL,
    devices    bigint NOT NULL,
    -- Four bytes for each partition, and when they last changed.
    digest     bytea NOT NULL,
    listed_at  bigint NOT NULL,
    started_at bigint NOT NULL,
    seen_at    bigint NOT NULL,
    expires_at bigint NOT NULL
);

-- Each row is rewritten at every renewal, and the spare room keeps that within its page.
CREATE TABLE partition_lease (
    part        smallint PRIMARY KEY,
    token       bigint NOT NULL DEFAULT 0,
    holder      bigint,
    expires_at  bigint NOT NULL DEFAULT 0,
    -- Earlier moments of the schedule belong to earlier holders.
    next_moment bigint NOT NULL DEFAULT 0,
    -- The last holder's schedule; null if that was not in step with this server's clock.
    max_age     bigint,
    interval    bigint
) WITH (fillfactor = 30);
INSERT INTO partition_lease (part) SELECT generate_series(0, 255);

CREATE TABLE named_lease (
    name       text PRIMARY KEY,
    token      bigint NOT NULL,
    term       bigint NOT NULL,
    expires_at bigint NOT NULL
);
