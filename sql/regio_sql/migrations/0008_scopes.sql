-- Tokens get scopes, and a failure to relabel is kept for whoever waits.

ALTER TABLE regio_store.tokens
    ADD COLUMN collections text[] NOT NULL DEFAULT '{}',  -- by name; if there are none, all
    ADD COLUMN can_fetch_originals boolean NOT NULL DEFAULT false,
    ADD COLUMN IF NOT EXISTS disabled boolean NOT NULL DEFAULT false;  -- a restore has added it

-- The one in the data folder.
UPDATE regio_store.tokens SET can_fetch_originals = true
WHERE can_write AND name ~ '^owner-[0-9a-f]{8}$';

CREATE TABLE regio_store.relabel_failures (
    collection_id integer PRIMARY KEY REFERENCES regio_store.collections ON DELETE CASCADE,
    reason text NOT NULL,
    attempts bigint NOT NULL DEFAULT 1  -- in a row
);
