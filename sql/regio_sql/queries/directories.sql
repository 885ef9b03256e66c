-- The directories that occur in keys.

-- name: select_directories
-- The directories that directly contain photos, found by a loose index scan.
WITH RECURSIVE found (folder) AS (
    SELECT '' COLLATE "C"
    UNION ALL
    SELECT (
        SELECT substring(key, '.*/') FROM images
        WHERE collection_id = {collection_id} AND NOT missing AND substring(key, '.*/') > folder
        ORDER BY 1 LIMIT 1
    ) FROM found WHERE folder IS NOT NULL
)
SELECT folder FROM found WHERE folder <> ''

-- name: has_prefix
SELECT key ^@ %(prefix)s FROM images
WHERE collection_id = {collection_id} AND NOT missing AND key >= %(prefix)s ORDER BY key LIMIT 1
