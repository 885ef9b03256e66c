-- name: select_collections
SELECT c.id, c.name, c.version, c.statistics, c.approximate_image_count, r.revision, r.classes_revision,
    c.labelled_revision, c.closer_look, c.detector
FROM collections c JOIN revisions r ON r.collection_id = c.id
WHERE (%(name)s::text IS NULL OR c.name = %(name)s)
    AND ({collection_id}::integer IS NULL OR c.id = {collection_id})
ORDER BY c.name

-- name: create_collection
WITH made AS (
    INSERT INTO collections (name, version, closer_look) VALUES (%(name)s, %(version)s, %(closer_look)s)
    ON CONFLICT DO NOTHING RETURNING id
)
INSERT INTO revisions (collection_id) SELECT id FROM made RETURNING collection_id

-- name: delete_collection
SET LOCAL regio.origin = 'carried';
DROP TABLE {partitions};
DELETE FROM images WHERE collection_id = {collection_id};
DELETE FROM collections WHERE id = {collection_id}

-- name: analyse_images
ANALYZE (SKIP_LOCKED) images (id, collection_id, key, root, size, content_hash, pixel_hash,
        taken, metadata, missing, rating, folded_keywords, folded_name, words),
    labels (image_id, collection_id, revision, matches), analyses (image_id, detection_done),
    previews (image_id), class_scores

-- name: count_images
SELECT count(*) FROM {acpvs}

-- name: count_matches_by_class
SELECT class_id, count(*) FROM class_scores JOIN classes USING (collection_id, class_id)
WHERE collection_id = {collection_id} AND score >= 0.5::real GROUP BY class_id ORDER BY 2 DESC, class_id

-- name: count_matches_by_pair
SELECT a, b, count(*) FROM (
    SELECT ARRAY(SELECT class_id FROM unnest(matches) class_id WHERE class_id = ANY(%(class_ids)s::smallint[])) AS class_ids
    FROM labels WHERE collection_id = {collection_id} OFFSET 0
) photo, unnest(class_ids) a, unnest(class_ids) b
WHERE a < b GROUP BY a, b ORDER BY 3 DESC, a, b

-- name: has_images
SELECT EXISTS (SELECT FROM {acpvs})

-- name: sample_images
-- Ordering by content_hash is pseudo-random, but the same on every machine.
SELECT id FROM files WHERE collection_id = {collection_id} ORDER BY content_hash LIMIT %(count)s

-- name: select_sample_signatures
-- A photo's signature (`mark`) changes when its descriptors do.
SELECT id, hashtextextended(concat(id, i.pixel_hash, a.detection_done), 0) AS mark
FROM ({sample_images}) s JOIN images i USING (id) JOIN analyses a ON a.image_id = id
ORDER BY i.content_hash, id

-- name: select_stored_sample
SELECT sample FROM collections WHERE id = {collection_id}

-- name: set_statistics
UPDATE collections SET statistics = %(statistics)s, sample = %(sample)s::bigint[],
    approximate_image_count = ({count_images})
WHERE id = {collection_id}

-- name: set_version
-- For a change of model or detector. `object_model` depends on both, so it is always cleared.
-- `model` is cleared only if `version` changes.
WITH forgotten AS (
    UPDATE classes SET object_model = NULL, model = CASE
        WHEN %(version)s = (SELECT version FROM collections WHERE id = {collection_id}) THEN model
    END
    WHERE collection_id = {collection_id} AND coalesce(model, object_model) IS NOT NULL
)
UPDATE collections SET version = %(version)s, detector = NULL, sample = ARRAY[]::bigint[]
WHERE id = {collection_id}

-- name: select_status
SELECT
    ({count_stale_labels}) AS pending,
    ({count_images}) AS images,
    (SELECT count(*) FROM classes WHERE collection_id = {collection_id}) AS classes,
    (SELECT count(*) FROM ({select_rules}) r) AS rules,
    (SELECT count(*) FROM failures WHERE collection_id = {collection_id}) AS failure_count,
    (SELECT count(*) FROM ({select_missing_ids}) m) AS missing,
    (SELECT count(*) FROM resolved_corrections WHERE collection_id = {collection_id} AND orphaned
    ) AS orphaned_corrections
