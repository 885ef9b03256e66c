-- Public views and functions for analysts. All counts are of the partition level.

CREATE VIEW regio.collections AS
SELECT c.name AS collection, split_part(c.version, ':', 1) AS profile, c.version, r.revision,
    c.labelled_revision
FROM regio_store.collections c JOIN regio_store.revisions r ON r.collection_id = c.id;
COMMENT ON VIEW regio.collections IS 'One row a collection.';
COMMENT ON COLUMN regio.collections.revision IS 'Rises with each edit of rules or classes.';
COMMENT ON COLUMN regio.collections.labelled_revision IS
    'Equal to revision once the server has relabelled every affected photo.';

CREATE VIEW regio.classes AS
SELECT collection, name, synonyms, parent, model IS NOT NULL AS trained FROM regio_store.classes;
COMMENT ON VIEW regio.classes IS 'The classes that regions are labelled with.';

CREATE VIEW regio.images AS
SELECT c.name AS collection, f.id AS image_id, f.key, f.path, f.width, f.height, f.size AS bytes,
    f.taken, f.camera, f.metadata, f.indexed_at
FROM regio_store.files f JOIN regio_store.collections c ON c.id = f.collection_id;
COMMENT ON VIEW regio.images IS 'One row a photo.';
COMMENT ON COLUMN regio.images.path IS 'Null for an upload.';
COMMENT ON COLUMN regio.images.width IS 'Of the upright photo, in pixels.';
COMMENT ON COLUMN regio.images.taken IS 'The camera''s local time.';
COMMENT ON COLUMN regio.images.metadata IS 'The JSON object that came with an upload.';

CREATE VIEW regio.corrections AS
SELECT i.collection, c.id AS correction_id, i.image_id, i.key, k.name AS label,
    c.taught IS NOT NULL AS teaches, c.pixel_hash <> s.pixel_hash AS orphaned, c.made_by, c.made_at
FROM regio_store.corrections c
JOIN regio.images i USING (image_id)
JOIN regio_store.images s ON s.id = c.image_id
LEFT JOIN regio_store.classes k ON (k.collection_id, k.slot) = (c.collection_id, c.slot);
COMMENT ON VIEW regio.corrections IS 'Labels that people have set.';
COMMENT ON COLUMN regio.corrections.label IS 'Null for "none of the classes".';
COMMENT ON COLUMN regio.corrections.orphaned IS 'The photo has other pixels now, so it does not apply.';

-- A sparsevec's text is {index:value,...}/width, with indexes from 1.
CREATE VIEW regio_store.shares AS
SELECT f.*, split_part(entry, ':', 1)::integer - 1 AS slot,
    split_part(entry, ':', 2)::double precision ^ 2 AS share
FROM regio_store.named_files f JOIN regio_store.acpvs a USING (collection_id, image_id),
string_to_table(btrim(split_part(a.root::text, '/', 1), '{}'), ',') entry;

CREATE VIEW regio.acpvs AS
SELECT s.collection, s.image_id, s.key, c.name AS label, s.share
FROM regio_store.shares s LEFT JOIN regio_store.classes c USING (collection_id, slot);
COMMENT ON VIEW regio.acpvs IS
    'Annotation class probability vectors: one row for each class that a photo has. Its shares sum to 1.';
COMMENT ON COLUMN regio.acpvs.label IS 'Null for the unlabelled regions.';
COMMENT ON COLUMN regio.acpvs.share IS 'The class''s share of the photo''s regions (not of its area).';

CREATE VIEW regio.class_frequency AS
SELECT collection, label, images, regions, total / images AS mean_area, total / photos AS area
FROM (
    SELECT collection, label, count(*) AS images, sum(regions)::bigint AS regions, sum(area) AS total
    FROM (
        SELECT collection, label, count(*) AS regions, sum(area * weight) AS area
        FROM regio.annotations GROUP BY collection, label, image_id
    ) each_photo
    GROUP BY collection, label
) each_class
JOIN (SELECT collection, count(*) AS photos FROM regio.images GROUP BY 1) sizes USING (collection);
COMMENT ON VIEW regio.class_frequency IS 'How often each class occurs, and how large it is.';
COMMENT ON COLUMN regio.class_frequency.mean_area IS 'Its mean share of the photos that have it.';
COMMENT ON COLUMN regio.class_frequency.area IS 'Its share of all the collection''s photos together.';

CREATE VIEW regio.class_cooccurrence AS
SELECT p.collection, least(k.name, l.name) AS label_a, greatest(k.name, l.name) AS label_b, p.images
FROM (
    SELECT collection, collection_id, a AS slot_a, b AS slot_b, count(*) AS images
    FROM (
        SELECT collection, collection_id, array_agg(slot) AS slots FROM regio_store.shares
        GROUP BY collection, collection_id, image_id
    ) photo, unnest(slots) a, unnest(slots) b
    WHERE a < b GROUP BY 1, 2, 3, 4
) p
JOIN regio_store.classes k ON (k.collection_id, k.slot) = (p.collection_id, p.slot_a)
JOIN regio_store.classes l ON (l.collection_id, l.slot) = (p.collection_id, p.slot_b);
COMMENT ON VIEW regio.class_cooccurrence IS
    'How many photos have both of two classes. Each pair is listed once, with label_a < label_b.';

CREATE VIEW regio.ambiguous_regions AS
SELECT a.collection, a.image_id, a.key, a.path, a.region_id, a.label, a.probability,
    b.name AS runner_up, next.probability AS runner_up_probability,
    a.probability - next.probability AS margin, a.area
FROM regio_store.label_records a
CROSS JOIN LATERAL (
    SELECT regio_store.u16(a.labels, 2) AS slot, regio_store.fraction(a.labels, 8) AS probability
) next
JOIN regio_store.classes b ON (b.collection_id, b.slot) = (a.collection_id, next.slot)
WHERE NOT a.every_level AND a.rank = 1 AND next.probability >= a.probability / 2;
COMMENT ON VIEW regio.ambiguous_regions IS
    'Labelled regions whose second class is at least half as probable as the first: the ones to check.';

CREATE VIEW regio.rule_effects AS
SELECT r.collection, r.class_a, r.class_b, r.consistency, r.origin,
    coalesce(e.lowered, 0) AS candidates_lowered, coalesce(e.dropped, 0) AS labels_dropped,
    coalesce(e.images, 0) AS images
FROM regio.consistency_rules r
JOIN regio_store.classes a ON (a.collection, a.name) = (r.collection, r.class_a)
JOIN regio_store.classes b ON (b.collection, b.name) = (r.collection, r.class_b)
LEFT JOIN (
    SELECT collection, least(slot, against) AS low, greatest(slot, against) AS high,
        count(*) AS lowered, count(*) FILTER (WHERE dropped) AS dropped,
        count(DISTINCT image_id) FILTER (WHERE dropped) AS images
    FROM regio_store.candidate_records WHERE NOT every_level AND against > 0 GROUP BY 1, 2, 3
) e ON (e.collection, e.low, e.high)
    = (r.collection, least(a.slot, b.slot), greatest(a.slot, b.slot));
COMMENT ON VIEW regio.rule_effects IS 'What each rule does to the stored photos.';
COMMENT ON COLUMN regio.rule_effects.candidates_lowered IS 'Class probabilities that it lowered.';
COMMENT ON COLUMN regio.rule_effects.labels_dropped IS 'Of those, the ones that would else be labels.';
COMMENT ON COLUMN regio.rule_effects.images IS 'Photos in which it dropped a label.';

-- Between unit vectors, sqrt(1 - inner product) is the Euclidean distance over sqrt(2), which is
-- exactly 0 for equal ones.
CREATE FUNCTION regio.hellinger(image_a bigint, image_b bigint) RETURNS double precision
LANGUAGE sql STABLE STRICT PARALLEL SAFE SECURITY DEFINER
RETURN (
    SELECT least((a.root <-> b.root) / sqrt(2), 1)
    FROM regio_store.acpvs a JOIN regio_store.acpvs b USING (collection_id)
    WHERE a.image_id = image_a AND b.image_id = image_b
);
COMMENT ON FUNCTION regio.hellinger IS
    'The Hellinger distance, from 0 to 1, between the ACPVs of two photos of one collection; else null.';

CREATE FUNCTION regio_store.nearest_acpvs(owner integer, probe sparsevec, how_many integer)
RETURNS SETOF bigint LANGUAGE sql STABLE SET enable_sort = off
BEGIN ATOMIC
    SELECT image_id FROM regio_store.acpvs WHERE collection_id = owner
    ORDER BY root <#> probe LIMIT how_many;
END;

CREATE FUNCTION regio.nearest_by_acpv(to_image bigint, how_many integer DEFAULT 20)
RETURNS TABLE (image_id bigint, key text, path text, distance double precision)
LANGUAGE plpgsql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own regio_store.acpvs := (SELECT a FROM regio_store.acpvs a WHERE a.image_id = to_image);
    near bigint[];
BEGIN
    IF own.image_id IS NULL THEN
        RAISE no_data_found USING MESSAGE = format('there is no photo with the id %s', to_image);
    END IF;
    -- Or the scan would stop at 40 rows. These last until the transaction ends.
    PERFORM set_config('hnsw.iterative_scan', 'relaxed_order', true),
        set_config('hnsw.ef_search', '200', true);
    near := ARRAY(SELECT regio_store.nearest_acpvs(own.collection_id, own.root, how_many + 200));
    IF cardinality(near) <= how_many THEN  -- the graph did not reach enough of them
        near := ARRAY(SELECT i.id FROM regio_store.images i WHERE i.collection_id = own.collection_id);
    END IF;
    RETURN QUERY
    SELECT f.id, f.key COLLATE "default", f.path, regio.hellinger(to_image, f.id)
    FROM regio_store.files f WHERE f.id = ANY(near) AND f.id <> to_image ORDER BY 4, 1 LIMIT how_many;
END $$;
COMMENT ON FUNCTION regio.nearest_by_acpv IS
    'The other photos of a photo''s collection that are nearest to it by Hellinger distance, nearest first.';
