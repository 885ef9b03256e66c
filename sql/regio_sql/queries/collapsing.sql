-- name: select_related_files
-- The files that pass the filter and share a pixel hash, or a key without its extension, with one of
-- the files `ids`. Uploads are excluded, because their keys are not file names.
WITH given AS (
    SELECT pixel_hash, regexp_replace(key, '\.[^./]*$', '') AS stem FROM images
    WHERE id = ANY(%(ids)b::bigint[]) AND root IS NOT NULL
), related AS (
    SELECT same.id FROM (SELECT DISTINCT pixel_hash FROM given) g, LATERAL (
        SELECT id FROM images WHERE collection_id = {collection_id} AND pixel_hash = g.pixel_hash
        OFFSET 0
    ) same
    UNION
    SELECT namesake.id FROM given, LATERAL (
        SELECT id FROM images WHERE collection_id = {collection_id} AND NOT missing
            AND key > stem || '.' AND key < stem || '/' AND substr(key, length(stem) + 2) !~ '[./]'
        LIMIT 20
    ) namesake
)
SELECT file.* FROM related, LATERAL (
    SELECT id, key, pixel_hash, width, height, taken FROM images i
    WHERE i.id = related.id AND i.root IS NOT NULL AND {passes_filter} OFFSET 0
) file
