-- `kind` is 0 offline, 1 online, 2 silent, 3 answering or 4 restart. One outage can cause several changes,
-- and `outage` is true only for the first.
CREATE TABLE change (
    at     INTEGER NOT NULL,
    key    INTEGER NOT NULL,
    kind   INTEGER NOT NULL,
    outage INTEGER NOT NULL,
    PRIMARY KEY (at, key, kind)
) STRICT, WITHOUT ROWID;
CREATE INDEX change_by_device ON change (key, at);

CREATE VIEW change_view AS
SELECT c.key & 255 AS part, at, c.key, kind, outage, id, group_name, node
FROM change c LEFT JOIN device d ON d.key = c.key;
