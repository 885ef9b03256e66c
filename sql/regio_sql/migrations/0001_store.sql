-- The private tables. Schema regio, which people use, is built on them by views.sql.

CREATE SCHEMA regio;
COMMENT ON SCHEMA regio IS 'Regio''s public tables, views and functions';

CREATE TABLE regio_store.collections (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE CHECK (length(name) BETWEEN 1 AND 100),
    version text NOT NULL,
    statistics bytea,  -- float32, from Profile.calibrate
    calibrated_on bigint NOT NULL DEFAULT 0,  -- photos in the collection at that time
    labelled_revision bigint NOT NULL DEFAULT 0,
    last_slot smallint NOT NULL DEFAULT 0,
    UNIQUE (id, name)
);

-- Apart from collections, because an open edit in psql locks this row and must not stop the server.
CREATE TABLE regio_store.revisions (
    collection_id integer PRIMARY KEY REFERENCES regio_store.collections ON DELETE CASCADE,
    revision bigint NOT NULL DEFAULT 0,
    classes_revision bigint NOT NULL DEFAULT 0,  -- the last one that concerns every photo
    raised_by text  -- the transaction that raised it last
);

CREATE TABLE regio_store.classes (
    collection_id integer NOT NULL,
    collection text NOT NULL,
    slot smallint NOT NULL CHECK (slot > 0),  -- its place in the ACPV, never reused; 0 is unlabelled
    name text NOT NULL CHECK (length(name) BETWEEN 1 AND 100),
    synonyms text[] NOT NULL DEFAULT '{}',
    parent text,
    model bytea,
    PRIMARY KEY (collection_id, slot),
    UNIQUE (collection, name),
    FOREIGN KEY (collection_id, collection) REFERENCES regio_store.collections (id, name)
        ON DELETE CASCADE
);
CREATE UNIQUE INDEX ON regio_store.classes (collection, lower(name));

-- Which classes each training mask showed, for learning rules.
CREATE TABLE regio_store.training_masks (
    collection_id integer REFERENCES regio_store.collections ON DELETE CASCADE,
    pixel_hash bytea,
    slots smallint[] NOT NULL,
    PRIMARY KEY (collection_id, pixel_hash)
);

CREATE TABLE regio_store.roots (
    collection_id integer REFERENCES regio_store.collections ON DELETE CASCADE,
    name text CHECK (name <> '' AND name NOT LIKE '%/%'),
    location text NOT NULL,
    PRIMARY KEY (collection_id, name),
    UNIQUE (collection_id, location)
);

CREATE TABLE regio_store.images (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL REFERENCES regio_store.collections ON DELETE CASCADE,
    key text COLLATE "C" NOT NULL CHECK (key <> ''),
    root text CHECK (starts_with(key, root || '/')),
    version text NOT NULL,
    size bigint NOT NULL,
    content_hash bytea NOT NULL,
    pixel_hash bytea NOT NULL,
    width integer NOT NULL CHECK (width > 0),
    height integer NOT NULL CHECK (height > 0),
    taken timestamp,
    camera text,
    metadata jsonb NOT NULL CHECK (jsonb_typeof(metadata) = 'object'),
    indexed_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (collection_id, key),
    UNIQUE (collection_id, id),
    FOREIGN KEY (collection_id, root) REFERENCES regio_store.roots
);
CREATE INDEX ON regio_store.images (collection_id, content_hash);
CREATE INDEX ON regio_store.images (collection_id, size);
CREATE INDEX ON regio_store.images (collection_id, taken);
CREATE INDEX ON regio_store.images USING gin (metadata jsonb_path_ops);

-- A photo's regions are one row of packed records, because a search reads all of them for hundreds
-- of photos. The layouts are the NumPy types in regio_indexer; views unpack them for people.
CREATE TABLE regio_store.analyses (
    image_id bigint PRIMARY KEY REFERENCES regio_store.images ON DELETE CASCADE,
    region_count smallint NOT NULL CHECK (region_count BETWEEN 1 AND 64),
    partition_level smallint NOT NULL,
    regions bytea NOT NULL CHECK (length(regions) % region_count = 0),  -- geometry.REGION
    descriptors bytea NOT NULL CHECK (length(descriptors) % region_count = 0),
    overall bytea NOT NULL,
    borders bytea NOT NULL,  -- geometry.BORDER
    leaves bytea NOT NULL  -- a PNG of each cell's finest region
);

CREATE TABLE regio_store.previews (
    image_id bigint PRIMARY KEY REFERENCES regio_store.analyses ON DELETE CASCADE,
    jpeg bytea NOT NULL
);

-- Compressing these gains little, and would slow every search.
ALTER TABLE regio_store.analyses
    ALTER regions SET STORAGE EXTERNAL, ALTER descriptors SET STORAGE EXTERNAL,
    ALTER overall SET STORAGE EXTERNAL, ALTER leaves SET STORAGE EXTERNAL;
ALTER TABLE regio_store.previews ALTER jpeg SET STORAGE EXTERNAL;

CREATE TABLE regio_store.labels (
    image_id bigint PRIMARY KEY REFERENCES regio_store.analyses ON DELETE CASCADE,
    collection_id integer NOT NULL,
    revision bigint NOT NULL,
    records bytea NOT NULL,  -- reduce.LABELS, one a region
    slots smallint[] NOT NULL,  -- the classes that label some region
    candidates smallint[] NOT NULL  -- the classes that a rule could act on
);
CREATE INDEX ON regio_store.labels (collection_id, image_id);
CREATE INDEX ON regio_store.labels USING gin (slots);

CREATE TABLE regio_store.corrections (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL,
    image_id bigint NOT NULL REFERENCES regio_store.images ON DELETE CASCADE,
    pixel_hash bytea NOT NULL,  -- it applies while the photo's is the same
    outline bytea NOT NULL,  -- a PNG mask
    slot smallint,  -- null: none of the classes
    taught bytea,  -- the region's descriptor, if it teaches the class
    made_by text NOT NULL,
    made_at timestamptz NOT NULL DEFAULT now(),
    FOREIGN KEY (collection_id, slot) REFERENCES regio_store.classes ON DELETE CASCADE
);
CREATE INDEX ON regio_store.corrections (image_id);
CREATE INDEX ON regio_store.corrections (collection_id, slot);

-- What recall searches. Each collection has its own partitions, and so its own HNSW indexes.
CREATE TABLE regio_store.acpvs (
    collection_id integer NOT NULL,
    image_id bigint NOT NULL REFERENCES regio_store.analyses ON DELETE CASCADE,
    root sparsevec(32768) NOT NULL,  -- the square root: Hellinger = sqrt(1 - inner product)
    PRIMARY KEY (image_id, collection_id)
) PARTITION BY LIST (collection_id);

CREATE TABLE regio_store.photo_keys (
    collection_id integer NOT NULL,
    image_id bigint NOT NULL REFERENCES regio_store.analyses ON DELETE CASCADE,
    key bit(768) NOT NULL,
    colours vector(11) NOT NULL,  -- the square root of each basic colour's share
    PRIMARY KEY (image_id, collection_id)
) PARTITION BY LIST (collection_id);

CREATE TABLE regio_store.region_keys (
    collection_id integer NOT NULL,
    image_id bigint NOT NULL REFERENCES regio_store.analyses ON DELETE CASCADE,
    key bit(768) NOT NULL
) PARTITION BY LIST (collection_id);
CREATE INDEX ON regio_store.region_keys (image_id);

CREATE TABLE regio_store.jobs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL REFERENCES regio_store.collections ON DELETE CASCADE,
    description text NOT NULL,
    state text NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'finished', 'interrupted')),
    expected bigint NOT NULL,
    done bigint NOT NULL DEFAULT 0,
    failed bigint NOT NULL DEFAULT 0,
    started timestamptz NOT NULL DEFAULT now(),
    updated timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON regio_store.jobs (collection_id, id);

CREATE TABLE regio_store.failures (
    collection_id integer REFERENCES regio_store.collections ON DELETE CASCADE,
    key text COLLATE "C",
    root text,
    reason text NOT NULL,
    failed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (collection_id, key)
);

CREATE TABLE regio_store.tokens (
    name text PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,  -- SHA-256 of the secret
    can_write boolean NOT NULL,
    revoked boolean NOT NULL DEFAULT false
);
