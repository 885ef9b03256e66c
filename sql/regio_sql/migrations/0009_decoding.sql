ALTER TABLE regio_store.images
    ADD decoder smallint NOT NULL DEFAULT 0,  -- the DECODER_VERSION that gave its pixels
    ADD orientation smallint CHECK (orientation BETWEEN 1 AND 8),  -- its sidecar's
    ADD turn smallint NOT NULL DEFAULT 1;  -- Photo.turn: what that orientation came to

-- Decoder 0 misread some TIFF, AVIF, HEIC and PNG files.
UPDATE regio_store.images SET outdated = true
WHERE root IS NOT NULL AND key !~* '\.(jpe?g|jpe|jfif|mpo|gif|webp|bmp)$';
