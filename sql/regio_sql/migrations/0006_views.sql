-- One row: the SHA-256 of the views.sql that was applied last.
CREATE TABLE regio_store.applied_views (digest bytea NOT NULL);
INSERT INTO regio_store.applied_views VALUES ('');

-- Format 5's body of this function is tied to private tables. views.sql gives it one that is not.
CREATE OR REPLACE FUNCTION regio.hellinger(image_a bigint, image_b bigint) RETURNS double precision
LANGUAGE sql RETURN NULL::double precision;
