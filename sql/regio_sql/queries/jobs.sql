-- Ingestion state other than photos: roots, jobs and failed files.

-- name: select_roots
SELECT name, location, exclusions FROM roots WHERE collection_id = {collection_id} ORDER BY name

-- name: add_root
INSERT INTO roots (collection_id, name, location) VALUES ({collection_id}, %(name)s, %(location)s)

-- name: move_root
-- Clears the file signatures (`stamp`) of the root, because they identify the old device.
WITH unstamped AS (
    UPDATE images SET stamp = '' WHERE collection_id = {collection_id} AND root = %(name)s
)
UPDATE roots SET location = %(location)s WHERE collection_id = {collection_id} AND name = %(name)s

-- name: update_exclusions
UPDATE roots SET exclusions = %(exclusions)s WHERE collection_id = {collection_id} AND name = %(name)s

-- name: stored_file_columns
id, key, path, size, version, stamp, content_hash, outdated

-- name: select_needed_files
-- For each file to upload, a row per stored file of the same size, or a row of nulls if there is none.
SELECT f.key AS needed, same.*
FROM unnest(%(keys)b::text[], %(versions)b::text[], %(sizes)b::bigint[])
    WITH ORDINALITY AS f (key, version, size, place)
LEFT JOIN images i ON i.collection_id = {collection_id} AND i.key = f.key AND NOT i.missing
LEFT JOIN LATERAL (
    SELECT {stored_file_columns} FROM files s
    WHERE i.id IS NULL AND s.collection_id = {collection_id} AND s.size = f.size
        AND s.root IS NOT NULL
    ORDER BY s.version = f.version DESC LIMIT 20
) same ON true
WHERE i.version IS DISTINCT FROM f.version OR f.version = ''
ORDER BY f.place

-- name: is_collection_empty
SELECT NOT EXISTS (SELECT FROM images WHERE collection_id = {collection_id})

-- name: count_existing_files
SELECT (
    SELECT count(*) FROM images WHERE collection_id = {collection_id} AND content_hash = %(hash)s
) + count(*) FROM images
WHERE collection_id = {collection_id} AND key = %(key)s AND NOT missing

-- name: is_on_page
-- Keys that start with `prefix` and are >= `key`. The upper bound, `prefix` followed by the highest
-- code point, ends the index scan.
collection_id = {collection_id} AND root IS NOT NULL
AND key >= %(key)s AND key <= %(prefix)s::text || repeat(chr(1114111), 4) AND key ^@ %(prefix)s

-- name: select_file_page
SELECT {stored_file_columns} FROM all_files
WHERE {is_on_page} AND missing = %(missing)s AND (key > %(key)s OR id > %(id)s)
ORDER BY key, id LIMIT %(count)s

-- name: select_failed_file_page
SELECT 0 AS id, key, (
    SELECT r.location || substr(key, length(r.name) + 1) FROM roots r
    WHERE (r.collection_id, r.name) = (f.collection_id, f.root)
) AS path
FROM failures f WHERE {is_on_page} AND (key > %(key)s OR %(id)s < 0) ORDER BY key LIMIT %(count)s

-- name: start_job
WITH old AS (DELETE FROM jobs WHERE collection_id = {collection_id} AND updated < now() - interval '30 days')
INSERT INTO jobs (collection_id, description, expected)
VALUES ({collection_id}, %(description)s, %(expected)s) RETURNING id

-- name: update_job_progress
UPDATE jobs SET done = done + %(done)s, failed = failed + %(failed)s, state = %(state)s, updated = now()
WHERE id = %(id)s

-- name: delete_job
DELETE FROM jobs WHERE id = %(id)s

-- name: select_jobs
-- A running stream updates its job every few seconds, so one without an update for 30 seconds has lost
-- its server. A finished job that processed no file is listed only if it is the latest.
SELECT id, description, expected, done, failed, started,
    CASE WHEN state = 'running' AND updated < now() - interval '30 seconds' THEN 'interrupted'
        ELSE state END AS state
FROM jobs WHERE collection_id = {collection_id} AND (state <> 'finished' OR done + failed > 0
    OR id = (SELECT max(id) FROM jobs WHERE collection_id = {collection_id}))
ORDER BY id DESC LIMIT 5

-- name: record_failure
-- Returns whether the key had a failure before this statement.
INSERT INTO failures (collection_id, key, root, reason)
VALUES ({collection_id}, %(key)s, %(root)s, %(reason)s)
ON CONFLICT (collection_id, key) DO UPDATE SET reason = excluded.reason, failed_at = now()
RETURNING EXISTS (SELECT FROM failures WHERE collection_id = {collection_id} AND key = %(key)s)

-- name: clear_failures
DELETE FROM failures WHERE collection_id = {collection_id} AND key = ANY(%(keys)s)

-- name: select_failures
SELECT f.key, r.location || substr(f.key, length(r.name) + 1) AS path, f.reason
FROM failures f LEFT JOIN roots r ON (r.collection_id, r.name) = (f.collection_id, f.root)
WHERE f.collection_id = {collection_id} ORDER BY f.failed_at DESC, f.key LIMIT 100

-- name: select_data_directory
SELECT current_setting('data_directory')
