-- Reading stored photos.

-- name: image_columns
id, key, path, width, height, taken, camera, metadata::text, version, taken_source, title, caption,
keywords, rating, turn <> 1 AS turned_by_sidecar, encode(content_hash, 'hex') AS sha256

-- name: select_images
SELECT {image_columns} FROM files
WHERE collection_id = {collection_id} AND id = ANY(%(ids)b::bigint[])

-- name: select_image_id
SELECT id FROM files WHERE collection_id = {collection_id} AND (id = %(id)s OR key = %(key)s)

-- name: select_id_by_normalised_key
-- Unicode encodes é either precomposed or decomposed, so compare in NFC.
SELECT id FROM files WHERE collection_id = {collection_id}
    AND (key = normalize(%(key)s) OR (key IS NOT NORMALIZED AND normalize(key) = normalize(%(key)s)))

-- name: set_metadata
UPDATE images SET metadata = %(metadata)s::jsonb WHERE id = %(id)s

-- name: passes_filter
-- A condition on images i. The planner drops each clause whose parameter is null. `labels` is a list
-- of sets of class ids. `folders` is a list of key prefixes, all in the range `lowest` to `highest`.
i.collection_id = {collection_id} AND NOT i.missing
AND (%(taken_from)s::timestamp IS NULL OR i.taken >= %(taken_from)s)
AND (%(taken_before)s::timestamp IS NULL OR i.taken < %(taken_before)s)
AND (%(metadata)s::jsonb IS NULL OR i.metadata @> %(metadata)s::jsonb)
AND (%(keywords)s::text[] IS NULL OR i.folded_keywords @> %(keywords)s::text[])
AND (%(min_rating)s::integer IS NULL OR i.rating >= %(min_rating)s)
AND (%(folders)s::text[] IS NULL
    OR (i.key >= %(lowest)s AND i.key < %(highest)s AND i.key ^@ ANY(%(folders)s::text[])))
AND (%(labels)s::text[] IS NULL OR EXISTS (
    SELECT FROM labels l
    WHERE l.image_id = i.id AND l.matches && (%(labels)s::text[])[1]::smallint[] AND NOT EXISTS (
        SELECT FROM unnest(%(labels)s::text[]) AS wanted WHERE NOT l.matches && wanted::smallint[]
    )
))

-- name: count_undated_images
SELECT count(*) FROM images i WHERE {passes_filter} AND i.taken IS NULL

-- name: has_metadata
SELECT EXISTS (
    SELECT FROM images
    WHERE collection_id = {collection_id} AND NOT missing AND metadata @> %(metadata)s::jsonb
)

-- name: select_image_page
SELECT {image_columns} FROM files i WHERE {passes_filter} AND id > %(after)s
ORDER BY id LIMIT %(count)s

-- name: select_filtered_id_page
SELECT id FROM images i
WHERE {passes_filter} AND id > %(after)s AND (%(only)s::bigint[] IS NULL OR id = ANY(%(only)s::bigint[]))
ORDER BY id LIMIT %(count)s

-- name: select_id_page
SELECT id FROM files WHERE collection_id = {collection_id} AND id > %(after)s
ORDER BY id LIMIT %(count)s

-- name: select_all_id_page
-- Includes missing photos.
SELECT id FROM images WHERE collection_id = {collection_id} AND id > %(after)s
ORDER BY id LIMIT %(count)s

-- name: count_all_images
SELECT count(*) FROM images WHERE collection_id = {collection_id}

-- name: select_missing_ids
SELECT id FROM images WHERE collection_id = {collection_id} AND missing

-- name: select_preview
SELECT jpeg FROM previews WHERE image_id = %(id)s

-- name: select_analyses
SELECT a.* FROM analyses a WHERE image_id = ANY(%(ids)b::bigint[])

-- name: select_batch
SELECT image_id, regions, records AS labels,
    CASE WHEN %(contents)s THEN contents ELSE '' END AS contents,
    CASE WHEN %(descriptors)s THEN descriptors ELSE '' END AS descriptors,
    CASE WHEN %(descriptors)s OR %(global_descriptor)s THEN global_descriptor ELSE '' END AS global_descriptor,
    CASE WHEN %(objects)s THEN objects ELSE '' END AS objects,
    CASE WHEN %(objects)s AND %(descriptors)s THEN object_descriptors ELSE '' END AS object_descriptors,
    CASE WHEN %(objects)s AND %(descriptors)s THEN detections ELSE '' END AS detections
FROM analyses JOIN labels USING (image_id)
WHERE image_id = ANY(%(ids)s::bigint[]) AND collection_id = {collection_id}

-- name: select_global_descriptors
SELECT image_id, global_descriptor FROM analyses WHERE image_id = ANY(%(ids)s::bigint[]) ORDER BY image_id

-- name: select_labels
SELECT image_id, records, contents FROM labels WHERE image_id = ANY(%(ids)b::bigint[])

-- name: select_analysis_source
SELECT width, height, pixel_hash, jpeg FROM images JOIN previews ON image_id = id
WHERE id = %(id)s
