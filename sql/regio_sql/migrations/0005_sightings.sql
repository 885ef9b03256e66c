-- The class names that each photo shows most surely, and roughly where: what recalls it for words.
CREATE TABLE regio_store.sightings (
    image_id bigint PRIMARY KEY REFERENCES regio_store.analyses ON DELETE CASCADE,
    collection_id integer NOT NULL,
    tokens integer[] NOT NULL,  -- each a name and a grade of strength
    record bytea NOT NULL  -- sightings.SIGHTINGS
);
-- A search looks up hundreds of tokens, and each would read the whole of a pending list.
CREATE INDEX sightings_tokens ON regio_store.sightings USING gin (tokens) WITH (fastupdate = off);
