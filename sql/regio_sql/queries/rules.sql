-- name: collection_name
(SELECT name FROM collections WHERE id = {collection_id})

-- name: select_rules
SELECT class_a, class_b, consistency, origin FROM regio.consistency_rules
WHERE collection = {collection_name} ORDER BY class_a, class_b

-- name: has_rule_changes
-- Whether any rule changed between revisions `a` and `b`, given in either order.
SELECT EXISTS (
    SELECT FROM rule_changes WHERE collection_id = {collection_id}
        AND revision > least(%(a)s, %(b)s) AND revision <= greatest(%(a)s, %(b)s)
)

-- name: set_edit_origin
-- Applies until the transaction ends; see regio_store.edit_origin.
SELECT set_config('regio.origin', %(origin)s, true), set_config('regio.editor', %(editor)s, true)

-- name: set_rule
INSERT INTO regio.consistency_rules AS old (collection, class_a, class_b, consistency, origin)
VALUES ({collection_name}, %(class_a)s, %(class_b)s, %(consistency)s, %(origin)s)
ON CONFLICT (collection, class_a, class_b) DO UPDATE SET consistency = excluded.consistency
WHERE old.consistency <> excluded.consistency AND (old.origin <> 'manual' OR excluded.origin = 'manual')

-- name: delete_rule
DELETE FROM regio.consistency_rules
WHERE collection = {collection_name} AND origin = coalesce(%(origin)s, origin)
    AND (class_a, class_b) IN ((%(class_a)s, %(class_b)s), (%(class_b)s, %(class_a)s))

-- name: select_manually_edited_pairs
SELECT DISTINCT class_ids FROM rule_changes WHERE collection_id = {collection_id} AND origin = 'manual'

-- name: select_training_masks
SELECT class_ids FROM training_masks WHERE collection_id = {collection_id}

-- name: select_sample_labels
SELECT records, regions FROM labels JOIN analyses USING (image_id) WHERE image_id IN ({sample_images})
