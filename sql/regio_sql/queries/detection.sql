-- The detection stage. A photo is pending until analyses.detection_done is true.

-- name: pending_detections
FROM analyses a JOIN labels l USING (image_id)
WHERE l.collection_id = {collection_id} AND NOT a.detection_done

-- name: count_pending_detections
SELECT count(*) {pending_detections}

-- name: select_pending_detections
SELECT w.image_id, i.pixel_hash, p.jpeg
FROM (SELECT image_id {pending_detections} AND image_id > %(after)s ORDER BY image_id LIMIT %(count)s) w
JOIN images i ON i.id = w.image_id JOIN previews p USING (image_id) ORDER BY w.image_id

-- name: lock_detection_targets
-- For each detection result, by its 0-based index: the pending photos whose pixel hash and global
-- descriptor match its input. Rows are locked in id order, and a row that a concurrent writer has
-- changed so that it no longer matches is skipped.
SELECT a.image_id, look.place - 1
FROM unnest(%(pixel_hashes)b::bytea[], %(global_descriptors)b::bytea[]) WITH ORDINALITY AS look (pixel_hash, global_descriptor, place),
    LATERAL (
        SELECT id FROM images
        WHERE collection_id = {collection_id} AND pixel_hash = look.pixel_hash AND NOT missing OFFSET 0
    ) same
    JOIN analyses a ON a.image_id = same.id
WHERE NOT a.detection_done AND a.global_descriptor = look.global_descriptor
ORDER BY a.image_id FOR NO KEY UPDATE OF a

-- name: set_detector_version
UPDATE collections SET detector = %(detector)s WHERE id = {collection_id} AND detector IS NULL
