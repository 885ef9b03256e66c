-- name: select_originals
SELECT id, key, path, size, content_hash, turn FROM files
WHERE collection_id = {collection_id} AND id = ANY(%(ids)b::bigint[])
