-- Labels are stale if, after they were written, the classes changed or a rule between two of their
-- candidate classes changed.

-- name: select_changed_rules
-- A nested JSON object: lower class id, then higher class id, then the last revision of that rule.
SELECT jsonb_object_agg(class_id_a, revisions) FROM (
    SELECT class_id_a, jsonb_object_agg(class_id_b, revision) AS revisions FROM (
        SELECT class_ids[1] AS class_id_a, class_ids[2] AS class_id_b, max(revision) AS revision FROM rule_changes
        WHERE collection_id = {collection_id}
            AND revision > (SELECT labelled_revision FROM collections WHERE id = {collection_id})
        GROUP BY 1, 2
    ) by_pair GROUP BY class_id_a
) by_class_id

-- name: select_stale_labels
-- The changed rules are read once. Each photo's candidate pairs are looked up in them, so the cost per
-- photo is bounded by its candidate count, however many rules have changed.
WITH changed_rules AS MATERIALIZED ({select_changed_rules})
SELECT image_id FROM labels l
WHERE collection_id = {collection_id}
    AND (SELECT labelled_revision < revision FROM collections JOIN revisions ON id = collection_id
        WHERE id = {collection_id})
    AND l.revision < (SELECT revision FROM revisions WHERE collection_id = {collection_id})
    AND (
        l.revision < (SELECT classes_revision FROM revisions WHERE collection_id = {collection_id})
        OR (TABLE changed_rules) ?| l.candidates::text[] AND EXISTS (
            SELECT FROM unnest(l.candidates::text[]) class_id_a, unnest(l.candidates::text[]) class_id_b
            WHERE (TABLE changed_rules) ? class_id_a
                AND ((TABLE changed_rules) #> ARRAY[class_id_a, class_id_b])::bigint > l.revision
        )
    )

-- name: select_stale_label_ids
SELECT image_id FROM ({select_stale_labels}) stale WHERE image_id > %(after)s
ORDER BY image_id LIMIT %(count)s

-- name: count_stale_labels
SELECT count(*) FROM ({select_stale_labels}) stale

-- name: sample_stale_labels
SELECT image_id, count(*) OVER () AS stale_count FROM ({select_stale_labels}) stale
ORDER BY hashint8(image_id) LIMIT %(count)s

-- name: select_labels_before_revision
SELECT image_id FROM labels WHERE image_id = ANY(%(ids)b::bigint[]) AND revision < %(revision)s
