-- Each CMTS's last walk. `generation` rises whenever its modems may have changed.
CREATE TABLE cmts (
    name         text PRIMARY KEY,
    generation   bigint NOT NULL,
    started_at   bigint,
    ended_at     bigint,
    completed_at bigint,
    error        text,
    modems       bigint NOT NULL,
    online       bigint NOT NULL
);

-- Every walk rewrites the rows of these two, and half-empty pages let it leave the indexes alone.

-- The discovered inventory. A modem that has moved has a row under each of its CMTSes.
CREATE TABLE cmts_modem (
    cmts       text NOT NULL,
    key        bigint NOT NULL,
    mac        bytea NOT NULL,
    state      bigint NOT NULL,
    ipv4       bytea,
    ipv6       bytea,
    mac_domain text,
    node       text,
    since      bigint NOT NULL,
    listed_at  bigint NOT NULL,
    online_at  bigint,
    PRIMARY KEY (cmts, key)
) WITH (fillfactor = 50);
CREATE INDEX cmts_modem_by_key ON cmts_modem (key);
CREATE INDEX cmts_modem_by_node ON cmts_modem (node);

-- How the CMTS receives each online modem. `channels` is JSON.
CREATE TABLE cmts_upstream (
    cmts      text NOT NULL,
    key       bigint NOT NULL,
    walked_at bigint NOT NULL,
    max_age   bigint NOT NULL,
    uptime    bigint,
    session   bigint NOT NULL,
    channels  text NOT NULL,
    PRIMARY KEY (cmts, key)
) WITH (fillfactor = 50);
