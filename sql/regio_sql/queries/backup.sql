-- Restoring a backup. begin_restore and end_restore run in psql, around the statements of pg_restore.

-- name: select_pgvector_objects
-- The extension's quoted schema, and the unqualified names of its types, functions and operators.
SELECT e.extnamespace::regnamespace::text AS schema, array_agg(DISTINCT objects.name::text) AS names
FROM pg_extension e
JOIN pg_depend d ON d.refclassid = e.tableoid AND d.refobjid = e.oid AND d.deptype = 'e'
JOIN (
    SELECT tableoid, oid, typname FROM pg_type
    UNION ALL SELECT tableoid, oid, proname FROM pg_proc
    UNION ALL SELECT tableoid, oid, oprname FROM pg_operator
    UNION ALL SELECT tableoid, oid, opcname FROM pg_opclass
) objects (classid, objid, name) USING (classid, objid)
WHERE e.extname = 'vector'
GROUP BY e.extnamespace

-- name: begin_restore
SET client_min_messages = warning;
BEGIN;
LOCK regio_store.collections;
DO $$ BEGIN
    IF EXISTS (SELECT FROM regio_store.collections) THEN
        RAISE 'this store has collections already; restore into a new data folder or database';
    END IF;
END $$;
DROP SCHEMA regio, regio_store CASCADE;

-- name: end_restore
-- Disable tokens, since any may have been revoked after the backup. An older format lacks `disabled`.
ALTER TABLE regio_store.tokens ADD COLUMN IF NOT EXISTS disabled boolean NOT NULL DEFAULT false;
UPDATE regio_store.tokens SET disabled = NOT revoked;
COMMIT;

-- name: analyse_store
ANALYZE
