-- A prior for each class: the share of photos expected to show it.

ALTER TABLE regio_store.classes ADD prior double precision;  -- null: the estimate from its words

-- For display. They have their own table, so that writing them neither raises the collection's
-- revision nor waits for an open edit of a class.
CREATE TABLE regio_store.estimated_priors (
    collection_id integer,
    slot smallint,
    prior double precision NOT NULL,
    PRIMARY KEY (collection_id, slot),
    FOREIGN KEY (collection_id, slot) REFERENCES regio_store.classes ON DELETE CASCADE
);

-- Default classes that looked for a word with a second meaning, unless they were edited or trained.
UPDATE regio_store.classes c SET looks_for = new_words::text[]
FROM (VALUES
    ('child', 'person', '{child, kid, boy, girl}', '{child}'),
    ('sheep', 'animal', '{sheep, lamb}', '{sheep}'),
    ('seal', 'animal', '{seal}', '{harbor seal, sea lion}'),
    ('chicken', 'bird', '{chicken}', '{hen, rooster}'),
    ('hay', 'plant', '{hay, straw}', '{hay, hay bale}'),
    ('rock', 'landscape', '{rock, stone}', '{rock}'),
    ('bicycle', 'vehicle', '{bicycle, bike}', '{bicycle}'),
    ('painting', '', '{painting, picture frame}', '{painting}'),
    ('pan', 'tableware', '{pan, cooking pot}', '{frying pan, cooking pot}'),
    ('tie', 'clothing', '{tie, necktie}', '{necktie}'),
    ('hat', 'clothing', '{hat, cap}', '{hat, baseball cap}'),
    ('glasses', '', '{glasses, sunglasses}', '{eyeglasses, sunglasses}'),
    ('racket', 'sports equipment', '{racket, tennis racket}', '{tennis racket}'),
    ('drill', 'tool', '{drill}', '{power drill}')
) AS changes (name, parent, old_words, new_words)
WHERE (c.name, coalesce(c.parent, '')) = (changes.name, changes.parent)
    AND coalesce(c.looks_for, c.name || c.synonyms) = old_words::text[]
    AND coalesce(c.model, c.object_model) IS NULL;

-- Relabelling applies the priors and the new calibration to the stored photos.
UPDATE regio_store.revisions SET revision = revision + 1, classes_revision = revision + 1
WHERE collection_id IN (SELECT id FROM regio_store.collections WHERE version LIKE 'learned:%');
UPDATE regio_store.collections SET labelled_revision = 0 WHERE version LIKE 'learned:%';
