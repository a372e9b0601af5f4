-- `kind` is 0 offline, 1 online, 2 silent, 3 answering or 4 restart. One outage can cause several changes,
-- and `outage` is true only for the first.
CREATE TABLE change (
    at     bigint NOT NULL,
    key    bigint NOT NULL,
    part   smallint NOT NULL,
    kind   smallint NOT NULL,
    outage boolean NOT NULL,
    PRIMARY KEY (at, key, kind)
);
CREATE INDEX change_by_device ON change (key, at);

CREATE VIEW change_view AS
SELECT c.part, at, c.key, kind, outage, id, group_name, node
FROM change c LEFT JOIN device d ON d.key = c.key;

-- A coordinator that has shards already reads these two from them, as `db init` would have set up.
DO $$
DECLARE
    name  text;
    shard pg_catalog.record;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = 'fence'::regclass) THEN RETURN; END IF;
    FOREACH name IN ARRAY ARRAY['change_view', 'change'] LOOP
        EXECUTE format('CREATE TABLE sharded (LIKE %I) PARTITION BY RANGE (part)', name);
        EXECUTE format('DROP %s %I', CASE name WHEN 'change' THEN 'TABLE' ELSE 'VIEW' END, name);
        EXECUTE format('ALTER TABLE sharded RENAME TO %I', name);
        FOR shard IN
            SELECT replace(relname, 'fence', name) AS child, pg_get_expr(relpartbound, c.oid) AS bounds, srvname
            FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
            JOIN pg_foreign_table ON ftrelid = c.oid JOIN pg_foreign_server s ON s.oid = ftserver
            WHERE inhparent = 'fence'::regclass
        LOOP
            EXECUTE format(
                'CREATE FOREIGN TABLE %I PARTITION OF %I %s SERVER %I OPTIONS (schema_name %L, table_name %L)',
                shard.child, name, shard.bounds, shard.srvname, 'cablewatch', name);
        END LOOP;
    END LOOP;
END $$;
