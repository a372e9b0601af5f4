-- A role that could read or write the devices can do the same with the new tables.
DO $$
DECLARE
    given pg_catalog.record;
BEGIN
    FOR given IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl) WHERE oid = 'device'::regclass
    LOOP
        EXECUTE format(
            'GRANT %s ON change, change_view, plant_round, plant_sample TO %s', given.privilege_type, given.role);
    END LOOP;
END $$;
