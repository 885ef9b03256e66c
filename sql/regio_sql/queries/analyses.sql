-- Writing the data derived from a photo's pixels: its analysis and its labels.

-- name: delete_analyses
DELETE FROM analyses WHERE image_id = ANY(%(ids)s)

-- name: copy_analyses
COPY analyses (image_id, region_count, partition_level, regions, descriptors, global_descriptor, borders, leaves,
    objects, object_descriptors, detections, detection_done)
FROM STDIN (FORMAT BINARY)

-- name: copy_previews
COPY previews (image_id, jpeg) FROM STDIN (FORMAT BINARY)

-- name: update_detections
UPDATE analyses SET descriptors = %(descriptors)b, objects = %(objects)b,
    object_descriptors = %(object_descriptors)b, detections = %(detections)b, detection_done = true
WHERE image_id = %(id)s

-- name: set_labels
INSERT INTO labels (image_id, collection_id, revision, records, contents, class_ids, matches, candidates)
SELECT id, {collection_id}, %(revision)s, records, contents, class_ids::smallint[], matches::smallint[],
    candidates::smallint[]
FROM unnest(
    %(ids)b::bigint[], %(records)b::bytea[], %(contents)b::bytea[], %(class_ids)b::text[],
    %(matches)b::text[], %(candidates)b::text[]
) AS new (id, records, contents, class_ids, matches, candidates)
ON CONFLICT (image_id) DO UPDATE SET revision = excluded.revision, records = excluded.records,
    contents = excluded.contents, class_ids = excluded.class_ids, matches = excluded.matches,
    candidates = excluded.candidates

-- name: input_scores
SELECT id, score.*
FROM unnest(%(ids)b::bigint[], %(scored)b::text[], %(scores)b::text[], %(counts)b::text[])
        AS photo (id, class_ids, scores, counts),
    unnest(class_ids::smallint[], scores::real[], counts::smallint[]) AS score

-- name: add_class_scores
INSERT INTO class_scores (collection_id, image_id, class_id, score, count)
SELECT {collection_id}, * FROM ({input_scores}) new

-- name: set_class_scores
-- Most edits change few scores, so only the changed rows are written.
WITH new (image_id, class_id, score, count) AS (
    {input_scores}
), old AS MATERIALIZED (
    SELECT image_id, class_id, score, count FROM class_scores WHERE image_id = ANY(%(ids)b::bigint[])
), gone AS (
    DELETE FROM class_scores WHERE image_id = ANY(%(ids)b::bigint[])
        AND (image_id, class_id) IN (SELECT image_id, class_id FROM old EXCEPT SELECT image_id, class_id FROM new)
)
INSERT INTO class_scores (collection_id, image_id, class_id, score, count)
SELECT {collection_id}, * FROM (TABLE new EXCEPT TABLE old) changed
ON CONFLICT (image_id, class_id) DO UPDATE SET score = excluded.score, count = excluded.count

-- name: set_labelled_revision
UPDATE collections SET labelled_revision = greatest(labelled_revision, %(revision)s)
WHERE id = {collection_id}

-- name: delete_labels
DELETE FROM labels WHERE image_id = ANY(%(ids)s)
