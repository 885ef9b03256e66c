-- name: select_training_image_id
-- A stored photo with this content hash or pixel hash, whose detection_done equals `use_detection_stage`.
SELECT i.id FROM images i JOIN analyses a ON a.image_id = i.id
WHERE i.collection_id = {collection_id} AND a.detection_done = %(use_detection_stage)s
    AND (i.pixel_hash = %(pixel_hash)s::bytea
        OR (i.content_hash = %(content_hash)s::bytea AND (i.turn <> 1) = %(is_rotated)s))
ORDER BY i.id LIMIT 1
