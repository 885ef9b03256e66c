-- Why a collection's labels are stale. It is stored so that a client waiting on any server can read it.

-- name: record_relabel_failure
INSERT INTO relabel_failures AS old (collection_id, reason)
SELECT id, %(reason)s FROM collections WHERE id = {collection_id}
ON CONFLICT (collection_id) DO UPDATE SET reason = excluded.reason, attempts = old.attempts + 1
RETURNING attempts

-- name: clear_relabel_failure
DELETE FROM relabel_failures WHERE collection_id = {collection_id}

-- name: select_relabel_failure
SELECT f.reason, f.attempts
FROM relabel_failures f JOIN revisions r USING (collection_id) JOIN collections c ON c.id = f.collection_id
WHERE c.id = {collection_id} AND c.labelled_revision < r.revision

-- name: is_upgrading
SELECT EXISTS (
    SELECT FROM collections c JOIN revisions r ON r.collection_id = c.id
    WHERE c.labelled_revision = 0 AND r.revision > 0
        AND NOT EXISTS (SELECT FROM relabel_failures f WHERE f.collection_id = c.id)
)
