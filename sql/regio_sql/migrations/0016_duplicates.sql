-- Deleted rows left their cells with too few rows in the HNSW index. Fill each cell up to 8 again;
-- from now on the trigger `refill_cell` does.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['acpvs', 'photo_codes', 'region_codes'] LOOP
        EXECUTE format(
            'CREATE INDEX ON %1$I (cell) WHERE NOT in_graph;
            UPDATE %1$I SET in_graph = true WHERE NOT in_graph AND (tableoid, ctid) IN (
                SELECT tableoid, ctid FROM (
                    SELECT tableoid, ctid, in_graph, row_number() OVER (
                        PARTITION BY collection_id, cell ORDER BY in_graph DESC, image_id
                    ) FROM %1$I
                    WHERE (collection_id, cell) IN (SELECT collection_id, cell FROM %1$I WHERE NOT in_graph)
                ) numbered WHERE row_number <= 8 AND NOT in_graph
            )', name);
    END LOOP;
END $$;

-- SubSecTimeOriginal was not stored. The next scan reads it from the files that may be a burst.
UPDATE regio_store.images SET outdated = root IS NOT NULL, embedded = NULL
WHERE (collection_id, camera, taken) IN (
    SELECT collection_id, camera, taken FROM regio_store.images
    GROUP BY collection_id, camera, taken HAVING count(DISTINCT pixel_hash) > 1
);
