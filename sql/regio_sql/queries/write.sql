-- Storing photos.

-- name: select_images_by_key
SELECT id, key, content_hash, pixel_hash FROM images
WHERE collection_id = {collection_id} AND key = ANY(%(keys)s) AND NOT missing

-- name: select_image_by_content
-- A photo with content hash `hash`, preferring one whose analysis can be reused unchanged.
SELECT id, decoder, orientation, turn, embedded::text FROM images
WHERE collection_id = {collection_id} AND content_hash = %(hash)s
ORDER BY orientation IS NOT DISTINCT FROM %(orientation)s::smallint DESC, decoder DESC,
    embedded IS NULL
LIMIT 1

-- name: count_related_rows
-- Counts the stored photos and orphaned corrections that may match any of the given files.
SELECT (
    SELECT count(*) FROM images
    WHERE collection_id = {collection_id} AND NOT missing AND key = ANY(%(keys)b::text[])
) + (
    SELECT count(*) FROM images WHERE collection_id = {collection_id} AND missing
        AND (content_hash = ANY(%(content_hashes)b::bytea[]) OR pixel_hash = ANY(%(pixel_hashes)b::bytea[]))
) + (
    SELECT count(*) FROM ({select_orphaned_pixel_hashes}) orphaned
)

-- name: select_identity_candidates
-- The stored photos that a file may match: the one with its key, those at the keys `moved_from`, and
-- the missing ones with its content hash or one of `pixel_hashes` (its pixels in any orientation). An
-- upload (null `root`) matches a missing photo only if the key is the same.
(SELECT id, key, root, content_hash, pixel_hash, missing, decoder, orientation, turn FROM images
WHERE collection_id = {collection_id} AND NOT missing
    AND key = ANY(%(moved_from)s::text[] || %(key)s::text))
UNION ALL
(SELECT id, key, root, content_hash, pixel_hash, missing, decoder, orientation, turn FROM images
WHERE collection_id = {collection_id} AND missing
    AND (content_hash = %(content_hash)s OR pixel_hash = ANY(%(pixel_hashes)s::bytea[]))
    AND (%(root)s::text IS NOT NULL OR key = %(key)s)
ORDER BY key = %(key)s DESC, content_hash = %(content_hash)s DESC, id LIMIT 20)

-- name: input_files
-- A JSON array of files, as rows f.
ROWS FROM (json_to_recordset(%(files)s::json) AS (
    key text, root text, version text, stamp text, size bigint, content_hash text, pixel_hash text,
    width integer, height integer, decoder smallint, orientation smallint, turn smallint,
    metadata text, taken timestamp, taken_source text, camera text, title text, caption text,
    keywords text[], rating smallint, embedded text, folded_keywords text[], folded_name text,
    texts text[]
)) WITH ORDINALITY AS f

-- name: file_columns
key, root, version, stamp, taken, taken_source, camera, title, caption, keywords, rating, embedded,
folded_keywords, folded_name, words

-- name: file_values
-- full_text_search.sql reads the weights.
f.key, f.root, f.version, f.stamp, f.taken, f.taken_source, f.camera, nullif(f.title, ''),
nullif(f.caption, ''), f.keywords, nullif(f.rating, 0), f.embedded::jsonb, f.folded_keywords,
f.folded_name,
setweight(to_tsvector('english', f.texts[1]), 'A') || setweight(to_tsvector('english', f.texts[2]), 'B')
    || setweight(to_tsvector('english', f.texts[3]), 'C') || setweight(to_tsvector('english', f.texts[4]), 'D')

-- name: insert_images
INSERT INTO images (collection_id, size, content_hash, pixel_hash, width, height, decoder,
    orientation, turn, metadata, {file_columns})
SELECT {collection_id}, size, decode(content_hash, 'hex'), decode(pixel_hash, 'hex'), width, height,
    decoder, orientation, turn, coalesce(metadata::jsonb, jsonb_build_object()), {file_values}
FROM {input_files} ORDER BY ordinality
RETURNING key, id

-- name: mark_image_missing
UPDATE images SET missing = true WHERE id = %(id)s

-- name: update_file
WITH new (missing, outdated, metadata, {file_columns}) AS (
    SELECT false, false, coalesce(f.metadata::jsonb, old.metadata), {file_values}
    FROM {input_files}, images old WHERE old.id = %(id)s
)
UPDATE images SET (missing, outdated, metadata, {file_columns}) = (TABLE new)
WHERE id = %(id)s AND EXISTS (SELECT missing, outdated, metadata, {file_columns} EXCEPT TABLE new)

-- name: update_upload
UPDATE images SET metadata = coalesce(%(metadata)s::jsonb, metadata),
    version = coalesce(nullif(%(version)s, ''), version)
WHERE id = %(id)s

-- name: update_content
UPDATE images SET size = %(size)s, content_hash = %(content_hash)s, pixel_hash = %(pixel_hash)s,
    width = %(width)s, height = %(height)s,
    decoder = %(decoder)s, orientation = %(orientation)s, turn = %(turn)s, indexed_at = now()
WHERE id = %(id)s

-- name: confirm_file
UPDATE images SET version = %(version)s, stamp = %(stamp)s
WHERE collection_id = {collection_id} AND NOT missing
    AND (id, key, content_hash) = (%(id)s, %(key)s, %(content_hash)s)

-- name: mark_missing
UPDATE images i SET missing = true
FROM unnest(%(ids)b::bigint[], %(keys)b::text[]) AS gone (id, key)
WHERE i.collection_id = {collection_id} AND (i.id, i.key) = (gone.id, gone.key)
    AND i.root IS NOT NULL AND NOT i.missing
RETURNING i.id

-- name: has_pixels
SELECT EXISTS (
    SELECT FROM images WHERE collection_id = {collection_id} AND pixel_hash = %(pixel_hash)s
)

-- name: select_orphaned_pixel_hashes
SELECT DISTINCT pixel_hash FROM resolved_corrections
WHERE collection_id = {collection_id} AND pixel_hash = ANY(%(pixel_hashes)b::bytea[]) AND orphaned

-- name: has_corrections_or_missing_images
SELECT EXISTS (SELECT FROM corrections WHERE collection_id = {collection_id}) OR EXISTS ({select_missing_ids})

-- name: is_transferred
-- A condition on corrections c: a copy of c already exists for pixel hash `new`.
EXISTS (
    SELECT FROM corrections d
    WHERE (d.collection_id, d.pixel_hash, d.made_at) = (c.collection_id, %(new)s, c.made_at)
)

-- name: copy_corrections
INSERT INTO corrections OVERRIDING USER VALUE
SELECT copy.* FROM corrections c, jsonb_populate_record(
    c, jsonb_build_object('image_id', %(id)s::bigint, 'pixel_hash', %(new)s::bytea)
) copy
WHERE c.collection_id = {collection_id} AND c.pixel_hash = %(old)s AND NOT {is_transferred}
ORDER BY c.id
RETURNING id, outline

-- name: move_corrections
WITH doubles AS (
    DELETE FROM corrections c
    WHERE collection_id = {collection_id} AND pixel_hash = %(old)s AND {is_transferred}
)
UPDATE corrections c SET image_id = %(id)s, pixel_hash = %(new)s
WHERE collection_id = {collection_id} AND pixel_hash = %(old)s AND NOT {is_transferred}
RETURNING id, outline

-- name: update_correction_outline
-- A taught region's descriptor becomes pending. A taught object keeps its descriptor until the
-- detection stage has processed the new pixels.
UPDATE corrections SET outline = %(outline)s,
    taught = CASE WHEN taught IS NULL OR is_object THEN taught ELSE '' END
WHERE id = %(id)s

-- name: select_images_to_delete
-- A key selects the non-missing photo with that key or, if there is none, the missing photos with it.
SELECT id, key, missing FROM images WHERE collection_id = {collection_id} AND id = ANY(%(ids)s)
UNION
SELECT id, key, missing FROM images
WHERE collection_id = {collection_id} AND key = ANY(%(keys)s) AND NOT missing
UNION
SELECT id, key, missing FROM images m
WHERE collection_id = {collection_id} AND key = ANY(%(keys)s) AND missing AND NOT EXISTS (
    SELECT FROM images WHERE collection_id = {collection_id} AND key = m.key AND NOT missing
)

-- name: delete_images
-- Their corrections are kept, with the key that they were last listed under.
WITH kept_corrections AS (
    UPDATE corrections c SET key = i.key FROM resolved_corrections p JOIN images i ON i.id = p.listed_image_id
    WHERE p.id = c.id AND p.collection_id = {collection_id} AND i.id = ANY(%(ids)s)
)
DELETE FROM images WHERE collection_id = {collection_id} AND id = ANY(%(ids)s)
