-- What people wrote about a photo, and where its date came from.
ALTER TABLE regio_store.images
    ADD title text,
    ADD caption text,
    ADD keywords text[] NOT NULL DEFAULT '{}',
    ADD rating smallint CHECK (rating BETWEEN -1 AND 5),
    ADD taken_source text,
    ADD embedded jsonb,  -- the notes inside the file alone; null until it has been read for them
    -- For searching, with case and accents folded away by notes/folding.py.
    ADD folded_keywords text[] NOT NULL DEFAULT '{}',
    ADD folded_name text NOT NULL DEFAULT '',  -- without its suffix
    ADD words tsvector NOT NULL DEFAULT '';

-- Files are read once more at their next scan. An upload is not, so its name is roughly folded here.
UPDATE regio_store.images i
SET outdated = root IS NOT NULL, taken_source = CASE WHEN taken IS NOT NULL THEN 'exif' END,
    folded_name = btrim(regexp_replace(regexp_replace(name, '\.[a-z][a-z0-9]{1,3}$', ''), '[[:punct:] ]+', ' ', 'g')),
    words = to_tsvector('english', regexp_replace(name, '[[:punct:]]+', ' ', 'g'))
FROM (
    SELECT id, regexp_replace(
        regexp_replace(lower(normalize(substring(key, '[^/]*$'), NFKD) COLLATE "default"), '[\u0300-\u036f]', '', 'g'),
        '\d+', ' \& ', 'g') AS name
    FROM regio_store.images
) named
WHERE named.id = i.id;

-- A search would otherwise read the whole of each pending list.
CREATE INDEX ON regio_store.images USING gin (words) WITH (fastupdate = off);
CREATE INDEX ON regio_store.images USING gin (folded_keywords) WITH (fastupdate = off);
CREATE INDEX ON regio_store.images (collection_id, folded_name);
CREATE INDEX ON regio_store.images (collection_id, rating) WHERE rating IS NOT NULL;

-- For listing a collection's folders, and for finding a decomposed key by its composed form.
CREATE INDEX ON regio_store.images (collection_id, substring(key, '.*/')) WHERE NOT missing;
CREATE INDEX ON regio_store.images (collection_id, normalize(key)) WHERE key IS NOT NORMALIZED;
