-- A correction outlives its photos, and is deleted with its collection.
-- From this format on, an empty `taught` marks a teaching correction whose descriptor is pending.
ALTER TABLE regio_store.corrections
    ADD key text COLLATE "C",  -- of its last photo; listed when `image_id` is null
    ALTER image_id DROP NOT NULL,
    DROP CONSTRAINT corrections_image_id_fkey,
    ADD FOREIGN KEY (image_id) REFERENCES regio_store.images ON DELETE SET NULL,
    ADD FOREIGN KEY (collection_id) REFERENCES regio_store.collections ON DELETE CASCADE;
UPDATE regio_store.corrections c SET key = i.key FROM regio_store.images i WHERE i.id = c.image_id;
ALTER TABLE regio_store.corrections ALTER key SET NOT NULL;

-- Format 13 orphaned the corrections of a file whose orientation changed. Decoding the file again
-- at the next scan reattaches them.
UPDATE regio_store.images SET outdated = true, embedded = NULL
WHERE root IS NOT NULL AND id IN (
    SELECT image_id FROM regio_store.corrections c WHERE NOT EXISTS (
        SELECT FROM regio_store.images i
        WHERE (i.collection_id, i.pixel_hash) = (c.collection_id, c.pixel_hash)
    )
);
