-- A photo whose file has gone is kept, hidden, and another may take its key meanwhile.
ALTER TABLE regio_store.images
    ADD missing boolean NOT NULL DEFAULT false,
    ADD stamp text NOT NULL DEFAULT '',  -- the client's own: the file's ctime and drive
    ADD outdated boolean NOT NULL DEFAULT false,  -- its file is wanted again, even if unchanged
    DROP CONSTRAINT images_collection_id_key_key;
CREATE UNIQUE INDEX images_key ON regio_store.images (collection_id, key) WHERE NOT missing;
CREATE INDEX images_missing ON regio_store.images (collection_id, key) WHERE missing;

-- A correction applies to every photo of its collection that has its pixels.
CREATE INDEX ON regio_store.images (collection_id, pixel_hash);
CREATE INDEX ON regio_store.corrections (collection_id, pixel_hash);
UPDATE regio_store.revisions SET revision = revision + 1, classes_revision = revision + 1
WHERE collection_id IN (
    SELECT collection_id
    FROM regio_store.corrections c JOIN regio_store.images i USING (collection_id, pixel_hash)
    WHERE i.id <> c.image_id
);
