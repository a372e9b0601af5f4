-- Each CMTS's last walk. `generation` rises whenever its modems may have changed.
CREATE TABLE cmts (
    name         TEXT PRIMARY KEY,
    generation   INTEGER NOT NULL,
    started_at   INTEGER,
    ended_at     INTEGER,
    completed_at INTEGER,
    error        TEXT,
    modems       INTEGER NOT NULL,
    online       INTEGER NOT NULL
) STRICT;

-- The discovered inventory. A modem that has moved has a row under each of its CMTSes.
CREATE TABLE cmts_modem (
    cmts       TEXT NOT NULL,
    key        INTEGER NOT NULL,
    mac        BLOB NOT NULL,
    state      INTEGER NOT NULL,
    ipv4       BLOB,
    ipv6       BLOB,
    mac_domain TEXT,
    node       TEXT,
    since      INTEGER NOT NULL,
    listed_at  INTEGER NOT NULL,
    online_at  INTEGER,
    PRIMARY KEY (cmts, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX cmts_modem_by_key ON cmts_modem (key);
CREATE INDEX cmts_modem_by_node ON cmts_modem (node);

-- How the CMTS receives each online modem. `channels` is JSON.
CREATE TABLE cmts_upstream (
    cmts      TEXT NOT NULL,
    key       INTEGER NOT NULL,
    walked_at INTEGER NOT NULL,
    max_age   INTEGER NOT NULL,
    uptime    INTEGER,
    session   INTEGER NOT NULL,
    channels  TEXT NOT NULL,
    PRIMARY KEY (cmts, key)
) STRICT;
