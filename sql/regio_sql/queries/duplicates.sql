-- Duplicate detection. Photos with the same pixel hash are exact duplicates.

-- name: searchable_images
SELECT i.* FROM images i
WHERE i.collection_id = {collection_id} AND EXISTS (SELECT FROM labels l WHERE l.image_id = i.id)

-- name: select_distinct_pixel_hashes
SELECT min(id) AS id, pixel_hash FROM ({searchable_images}) i GROUP BY pixel_hash ORDER BY 1

-- name: select_duplicate_candidates
-- For each photo in `ids`, the `count` nearest photos by photo code that have another pixel hash:
-- among the rows in the HNSW index, and among the unindexed rows of its own cell.
SELECT i.id, near.image_id
FROM images i JOIN {photo_codes} own ON own.image_id = i.id, LATERAL (
    (SELECT k.image_id FROM {photo_codes} k
    WHERE k.in_graph AND (SELECT pixel_hash FROM images WHERE id = k.image_id) <> i.pixel_hash
    ORDER BY k.code <~> own.code LIMIT %(count)s)
    UNION ALL
    (SELECT k.image_id FROM (
        SELECT image_id, code <~> own.code AS distance FROM {photo_codes}
        WHERE NOT in_graph AND cell = own.cell ORDER BY distance OFFSET 0
    ) k
    WHERE (SELECT pixel_hash FROM images WHERE id = k.image_id) <> i.pixel_hash
    ORDER BY distance LIMIT %(count)s)
) near
WHERE i.id = ANY(%(ids)b::bigint[])

-- name: select_compared_images
SELECT id, pixel_hash, camera, taken FROM images WHERE id = ANY(%(ids)b::bigint[])

-- name: select_previews
SELECT image_id, jpeg FROM previews WHERE image_id = ANY(%(ids)b::bigint[])

-- name: select_files_to_group
-- The columns after `size` are the fields of Capture.
SELECT id, key, size, pixel_hash, width::bigint * height AS pixel_count, camera, taken,
    (embedded ->> 'subsecond')::double precision AS subsecond,
    embedded IS NOT NULL AS is_metadata_current
FROM ({searchable_images}) i
