-- Classes, and the corrections that reference them.

-- name: select_classes
SELECT class_id, name, synonyms, parent, looks_for, prior, model, object_model, ARRAY(
    SELECT taught FROM corrections t
    WHERE (t.collection_id, t.class_id) = (c.collection_id, c.class_id) AND taught <> '' ORDER BY id
) AS taught, ARRAY(
    SELECT taught FROM corrections t
    WHERE t.collection_id = c.collection_id AND c.class_id = ANY(against) AND taught <> ''
        AND t.class_id IS DISTINCT FROM c.class_id
    ORDER BY id
) AS refuted
FROM classes c WHERE collection_id = {collection_id} ORDER BY class_id

-- name: add_class
WITH taken AS (
    UPDATE collections SET last_class_id = last_class_id + 1 WHERE id = {collection_id}
    RETURNING id, name, last_class_id
)
INSERT INTO classes (collection_id, collection, class_id, name, synonyms, parent, looks_for, prior)
SELECT id, name, last_class_id, %(name)s, %(synonyms)s, %(parent)s, %(looks_for)s::text[], %(prior)s
FROM taken

-- name: update_class
UPDATE classes SET name = %(name)s, synonyms = %(synonyms)s, parent = %(parent)s,
    looks_for = %(looks_for)s::text[]
WHERE collection_id = {collection_id} AND class_id = %(class_id)s AND (name, synonyms, parent, looks_for)
    IS DISTINCT FROM (%(name)s, %(synonyms)s, %(parent)s, %(looks_for)s::text[])

-- name: set_prior
UPDATE classes SET prior = %(prior)s
WHERE collection_id = {collection_id} AND class_id = %(class_id)s AND prior IS DISTINCT FROM %(prior)s::float8

-- name: upsert_estimated_priors
INSERT INTO estimated_priors AS old (collection_id, class_id, prior)
SELECT {collection_id}, * FROM unnest(%(class_ids)s::smallint[], %(priors)s::float8[])
ON CONFLICT (collection_id, class_id) DO UPDATE SET prior = excluded.prior WHERE old.prior <> excluded.prior

-- name: select_estimated_priors
SELECT class_id, prior FROM estimated_priors WHERE collection_id = {collection_id}

-- name: replace_parent
UPDATE classes SET parent = %(new)s
WHERE collection_id = {collection_id} AND lower(parent) = lower(%(old)s)

-- name: set_models
-- A null `model` or `object_model` leaves that column unchanged.
UPDATE classes
SET model = coalesce(%(model)s, model), object_model = coalesce(%(object_model)s, object_model)
WHERE collection_id = {collection_id} AND class_id = %(class_id)s
    AND (model, object_model)
        IS DISTINCT FROM (coalesce(%(model)s, model), coalesce(%(object_model)s, object_model))

-- name: count_manual_edits
SELECT
    (SELECT count(*) FROM ({select_rules}) r WHERE origin = 'manual' AND %(name)s IN (class_a, class_b)) AS rules,
    (SELECT count(*) FROM corrections WHERE collection_id = {collection_id} AND class_id = %(class_id)s) AS corrections

-- name: count_corrections_after
SELECT count(*) FROM corrections WHERE collection_id = {collection_id} AND class_id = %(class_id)s AND id > %(id)s

-- name: delete_class
DELETE FROM classes WHERE collection_id = {collection_id} AND class_id = %(class_id)s

-- name: replace_class_id
WITH masks AS (
    UPDATE training_masks SET class_ids = array_replace(class_ids, %(old)s::smallint, %(new)s::smallint)
    WHERE collection_id = {collection_id}
)
UPDATE corrections SET class_id = CASE class_id WHEN %(old)s THEN %(new)s ELSE class_id END,
    against = array_replace(against, %(old)s::smallint, %(new)s::smallint)
WHERE collection_id = {collection_id} AND (class_id = %(old)s OR %(old)s::smallint = ANY(against))

-- name: upsert_training_mask
INSERT INTO training_masks (collection_id, pixel_hash, class_ids)
VALUES ({collection_id}, %(pixel_hash)s, %(class_ids)s)
ON CONFLICT (collection_id, pixel_hash) DO UPDATE SET class_ids = excluded.class_ids

-- name: add_correction
-- Replaces an earlier correction with the same outline and inherits its `against` class ids, which
-- the model no longer predicts.
WITH earlier AS (
    DELETE FROM corrections c USING images i
    WHERE i.id = %(id)s AND (c.collection_id, c.pixel_hash) = (i.collection_id, i.pixel_hash)
        AND (c.outline, c.is_object) = (%(outline)s, %(is_object)s)
    RETURNING against
)
INSERT INTO corrections (collection_id, image_id, key, pixel_hash, outline, is_object, class_id, taught, against, made_by)
SELECT collection_id, id, key, pixel_hash, %(outline)s, %(is_object)s, %(class_id)s, %(taught)s,
    ARRAY(SELECT unnest(%(against)s::smallint[]) UNION SELECT unnest(against) FROM earlier), %(made_by)s
FROM images WHERE id = %(id)s RETURNING id

-- name: delete_correction
DELETE FROM corrections WHERE collection_id = {collection_id} AND id = %(id)s

-- name: select_corrected_image_ids
-- The ids of all photos that correction `id` applies to.
SELECT i.id FROM corrections c JOIN files i USING (collection_id, pixel_hash)
WHERE collection_id = {collection_id} AND c.id = %(id)s

-- name: select_applicable_corrections
SELECT i.id AS image_id, c.outline, c.is_object, c.class_id
FROM corrections c JOIN images i USING (collection_id, pixel_hash)
WHERE i.id = ANY(%(ids)b::bigint[]) ORDER BY c.id

-- name: select_teaching_corrections
-- The teaching corrections that apply to the photos `ids`, each with one matching image id. An empty
-- `taught` means that the descriptor is pending.
SELECT DISTINCT ON (c.id) c.id, i.id AS image_id, c.outline, c.is_object
FROM corrections c JOIN images i USING (collection_id, pixel_hash)
WHERE i.id = ANY(%(ids)b::bigint[]) AND c.taught IS NOT NULL AND (c.taught = '' OR NOT %(only_pending)s)
ORDER BY c.id, i.id

-- name: clear_taught_descriptors
UPDATE corrections SET taught = '' WHERE collection_id = {collection_id} AND taught IS NOT NULL

-- name: set_taught_descriptor
UPDATE corrections SET taught = %(taught)s WHERE id = %(id)s

-- name: select_corrections
-- If `id` is null, all corrections, each listed with one photo. Otherwise those with the pixel hash
-- of photo `id`, and the orphaned ones listed with it.
SELECT c.id, i.id AS image_id, coalesce(i.key, c.key) AS key, k.name AS label,
    c.taught IS NOT NULL AS teaches, c.orphaned, c.outline
FROM resolved_corrections c
LEFT JOIN images i ON (i.collection_id, i.id) = (c.collection_id, coalesce(%(id)s::bigint, c.listed_image_id))
LEFT JOIN classes k ON (k.collection_id, k.class_id) = (c.collection_id, c.class_id)
WHERE c.collection_id = {collection_id}
    AND (%(id)s::bigint IS NULL OR c.pixel_hash = i.pixel_hash OR c.listed_image_id = i.id)
ORDER BY c.id
