-- Objects from the closer look, and each photo's one answer for every class.

ALTER TABLE regio_store.collections
    ADD closer_look boolean NOT NULL DEFAULT true,  -- if its profile has one
    ADD detector text,  -- the version of its objects, once it has any
    ADD sample bigint[] NOT NULL DEFAULT '{}';  -- marks of the photos that `statistics` come from
ALTER TABLE regio_store.classes ADD looks_for text[];  -- null: its name and synonyms
ALTER TABLE regio_store.corrections ADD of_object boolean NOT NULL DEFAULT false;

ALTER TABLE regio_store.analyses
    ADD objects bytea NOT NULL DEFAULT '',  -- geometry.REGION
    ADD object_descriptors bytea NOT NULL DEFAULT '',
    ADD detections bytea NOT NULL DEFAULT '',
    ADD looked_closer boolean NOT NULL DEFAULT false,
    ALTER objects SET STORAGE EXTERNAL, ALTER object_descriptors SET STORAGE EXTERNAL,
    ALTER detections SET STORAGE EXTERNAL;
CREATE INDEX ON regio_store.analyses (image_id) WHERE NOT looked_closer;

-- `records` now goes on with one for each object.
ALTER TABLE regio_store.labels
    ADD contents bytea NOT NULL DEFAULT '',  -- contents.CONTENTS
    ADD matches smallint[] NOT NULL DEFAULT '{}',  -- the classes that the photo shows
    ALTER contents SET STORAGE EXTERNAL;
DROP INDEX regio_store.labels_slots_idx;
CREATE INDEX ON regio_store.labels USING gin (matches);

-- The likelier classes of `contents` as rows, to recall and count by. From 0.5 up they are matches.
CREATE TABLE regio_store.class_scores (
    image_id bigint REFERENCES regio_store.labels ON DELETE CASCADE,
    collection_id integer NOT NULL,
    score real NOT NULL,
    slot smallint,
    count smallint NOT NULL,
    PRIMARY KEY (image_id, slot)
);
CREATE INDEX class_scores_best
ON regio_store.class_scores (collection_id, slot, score DESC, image_id) INCLUDE (count);
DROP TABLE regio_store.sightings;

-- Relabelling gives all that to the photos that are stored already.
UPDATE regio_store.revisions SET revision = revision + 1, classes_revision = revision + 1;
UPDATE regio_store.collections SET labelled_revision = 0;

-- Many equal vectors cut an HNSW graph apart, so only a few of each `cell` go into it. See
-- queries/recall.sql. The server builds the graphs again.
ALTER TABLE regio_store.photo_keys RENAME TO photo_codes;
ALTER TABLE regio_store.photo_codes RENAME key TO code;
ALTER TABLE regio_store.region_keys RENAME TO region_codes;
ALTER TABLE regio_store.region_codes RENAME key TO code;

DO $$
DECLARE
    id integer;
BEGIN
    FOR id IN SELECT c.id FROM regio_store.collections c LOOP
        EXECUTE format(
            'DROP INDEX IF EXISTS acpvs_%1$s_hnsw, colours_%1$s_hnsw, photo_keys_%1$s_hnsw, region_keys_%1$s_hnsw;
            ALTER TABLE photo_keys_%1$s RENAME TO photo_codes_%1$s;
            ALTER TABLE region_keys_%1$s RENAME TO region_codes_%1$s', id);
    END LOOP;
END $$;

ALTER TABLE regio_store.acpvs ADD cell integer NOT NULL DEFAULT 0, ADD in_graph boolean NOT NULL DEFAULT true;
ALTER TABLE regio_store.photo_codes ADD cell integer NOT NULL DEFAULT 0, ADD in_graph boolean NOT NULL DEFAULT true;
ALTER TABLE regio_store.region_codes ADD cell integer NOT NULL DEFAULT 0, ADD in_graph boolean NOT NULL DEFAULT true;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['acpvs', 'photo_codes', 'region_codes'] LOOP
        EXECUTE format(
            'ALTER TABLE %1$I ALTER cell TYPE integer USING hashtext((%2$s)::text);
            UPDATE %1$I SET in_graph = false WHERE (tableoid, ctid) IN (
                SELECT tableoid, ctid FROM (
                    SELECT tableoid, ctid, row_number() OVER (PARTITION BY collection_id, cell) FROM %1$I
                ) numbered WHERE row_number > 8
            );
            CREATE INDEX ON %1$I (cell) WHERE in_graph;
            CREATE INDEX ON %1$I (image_id) WHERE NOT in_graph',
            name, CASE name WHEN 'acpvs' THEN 'root' ELSE 'code & repeat(''100000000000'', 64)::bit(768)' END);
    END LOOP;
END $$;
