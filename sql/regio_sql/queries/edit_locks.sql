-- The locks that an edit needs and that a user's open transaction may hold. Each query uses NOWAIT,
-- because RequestContext.open_edit_transaction runs it under the collection lock.

-- name: lock_for_edit
-- An edit reads its own revision before it commits, so its triggers cannot be deferred.
LOCK regio.consistency_rules IN ROW EXCLUSIVE MODE NOWAIT;
SELECT FROM revisions WHERE collection_id = {collection_id} FOR UPDATE NOWAIT;
SELECT FROM classes WHERE collection_id = {collection_id} FOR UPDATE NOWAIT;
SELECT FROM regio.consistency_rules WHERE collection = {collection_name} FOR UPDATE NOWAIT;
{disable_deferred_triggers}

-- name: lock_for_correction
-- These do not conflict with an uncommitted INSERT, UPDATE or DELETE of rules or classes.
LOCK regio.consistency_rules IN ACCESS SHARE MODE NOWAIT;
SELECT FROM revisions WHERE collection_id = {collection_id} FOR UPDATE NOWAIT;
SELECT FROM classes WHERE collection_id = {collection_id} FOR KEY SHARE NOWAIT

-- name: disable_deferred_triggers
SET CONSTRAINTS ALL IMMEDIATE
