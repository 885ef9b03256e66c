-- Setting up the schema and a connection. Advisory locks use 1919248233 ("regi") as their first key.

-- name: lock_schema
SELECT pg_advisory_xact_lock(1919248233, 0)

-- name: has_schema
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'regio_store' AND tablename = 'migrations')

-- name: select_schema_version
SELECT max(number) FROM regio_store.migrations

-- name: create_schema
CREATE SCHEMA regio_store;
COMMENT ON SCHEMA regio_store IS 'Private to Regio; its layout may change with any release';
CREATE TABLE regio_store.migrations (
    number integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
)

-- name: record_migration
INSERT INTO regio_store.migrations (number) VALUES (%(number)s)

-- name: select_views_digest
SELECT digest FROM regio_store.applied_views

-- name: set_views_digest
UPDATE regio_store.applied_views SET digest = %(digest)s

-- name: generate_view_stubs
-- Each statement replaces a public view with an empty one that has the same columns and no dependency
-- on private objects.
SELECT format('CREATE OR REPLACE VIEW regio.%%I AS SELECT %%s WHERE false', v.relname, string_agg(
    concat('NULL::', format_type(a.atttypid, a.atttypmod),
        ' COLLATE ' || nullif(a.attcollation, 0)::regcollation, ' AS ', quote_ident(a.attname)),
    ', ' ORDER BY a.attnum))
FROM pg_class v JOIN pg_attribute a ON a.attrelid = v.oid
WHERE v.relnamespace = to_regnamespace('regio') AND v.relname = ANY(%(names)s)
GROUP BY v.relname

-- name: drop_private_views
-- No CASCADE, so that user-created objects that depend on them are never dropped.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
        FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid
        WHERE f.pronamespace = 'regio_store'::regnamespace AND tgparentid = 0
        UNION ALL
        SELECT 'DROP VIEW ' || string_agg(oid::regclass::text, ', ') FROM pg_class
        WHERE relnamespace = 'regio_store'::regnamespace AND relkind = 'v' HAVING count(*) > 0
        UNION ALL
        SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ') FROM pg_proc
        WHERE pronamespace = 'regio_store'::regnamespace HAVING count(*) > 0
    LOOP
        EXECUTE statement;
    END LOOP;
END $$

-- name: select_pgvector_versions
SELECT default_version, installed_version FROM pg_available_extensions WHERE name = 'vector'

-- name: install_pgvector
CREATE EXTENSION vector

-- name: is_replica
SELECT pg_is_in_recovery()

-- name: configure_session
-- Without iterative scans, HNSW silently stops at ef_search rows.
SELECT set_config('search_path', 'regio_store, ' || extnamespace::regnamespace, false)
FROM pg_extension WHERE extname = 'vector';
SET jit = off;
SET max_parallel_workers_per_gather = 0;
SET hnsw.iterative_scan = relaxed_order;
SET hnsw.max_scan_tuples = 100000;
SET hnsw.scan_mem_multiplier = 8

-- name: disable_timeouts
-- A managed database sets these for short queries. Index builds, migrations, advisory locks and LISTEN
-- exceed them, and set_statement_timeout applies each request's deadline. transaction_timeout is new
-- in PostgreSQL 17.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET idle_session_timeout = 0;
SELECT set_config('transaction_timeout', '0', false)
WHERE current_setting('transaction_timeout', true) IS NOT NULL;

-- name: begin_read_transaction
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY

-- name: set_statement_timeout
SELECT set_config('statement_timeout', %(milliseconds)s::text, true)

-- name: set_short_lock_timeout
-- Run before DROP TABLE: while that waits for a reader's lock, it blocks every search.
SET LOCAL lock_timeout = '3s'

-- name: lock_collection
SELECT pg_advisory_xact_lock(1919248233, {collection_id})

-- name: lock_collection_shared
SELECT pg_advisory_xact_lock_shared(1919248233, {collection_id})

-- name: listen_for_revisions
LISTEN regio_revisions

-- name: ping_database
SELECT 1
