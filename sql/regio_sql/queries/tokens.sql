-- name: add_token
INSERT INTO tokens (name, digest, can_write, can_fetch_originals, collections)
VALUES (%(name)s, %(digest)s, %(write)s, %(originals)s, %(collections)s)
ON CONFLICT DO NOTHING

-- name: token_columns
name, can_write, can_fetch_originals, collections, revoked, disabled

-- name: select_token_by_digest
SELECT {token_columns} FROM tokens WHERE digest = %(digest)s

-- name: select_tokens
SELECT {token_columns} FROM tokens ORDER BY name

-- name: revoke_token
UPDATE tokens SET revoked = true WHERE name = %(name)s

-- name: select_revoked_token_names
SELECT name FROM tokens WHERE revoked

-- name: enable_token
UPDATE tokens SET disabled = false WHERE name = %(name)s RETURNING revoked
