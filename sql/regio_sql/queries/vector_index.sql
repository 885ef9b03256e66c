-- The queries of vector_index.py. session.compose_query describes the placeholders.

-- name: create_partition
-- Database.reindex_and_vacuum explains why autovacuum is disabled.
CREATE TABLE {partition} (LIKE {table_name}) WITH (autovacuum_enabled = false)

-- name: attach_partition
ALTER TABLE {table_name} ATTACH PARTITION {partition} FOR VALUES IN ({collection_id})

-- name: create_partitions
-- ATTACH PARTITION does not block searches, unlike CREATE TABLE PARTITION OF.
{per_table_create_partition}; LOCK analyses IN SHARE ROW EXCLUSIVE MODE; {per_table_attach_partition}

-- name: code_cell_hash
-- Binary codes that agree in every twelfth bit are treated as nearly equal, and share a cell.
hashtext((code & repeat('100000000000', 64)::bit(768))::text)

-- name: cell_capacity
-- A new row enters the HNSW index if at most this many rows of its cell are indexed already. pgvector
-- stores up to ten equal vectors in one node.
8 - row_number() OVER (PARTITION BY cell)

-- name: add_photo_codes
INSERT INTO {photo_codes} (collection_id, image_id, code, colours, cell, in_graph)
SELECT {collection_id}, id, code, colours, cell,
    (SELECT count(*) FROM {photo_codes} g WHERE g.cell = new.cell AND in_graph) <= {cell_capacity}
FROM (
    SELECT *, {code_cell_hash} AS cell
    FROM unnest(%(ids)b::bigint[], %(codes)b::bit(768)[], %(colours)b::vector[]) AS given (id, code, colours)
    OFFSET 0
) new

-- name: add_region_codes
INSERT INTO {region_codes} (collection_id, image_id, code, cell, in_graph)
SELECT {collection_id}, id, code, cell,
    (SELECT count(*) FROM {region_codes} g WHERE g.cell = new.cell AND in_graph) <= {cell_capacity}
FROM (
    SELECT *, {code_cell_hash} AS cell FROM unnest(%(ids)b::bigint[], %(codes)b::bit(768)[]) AS given (id, code)
    OFFSET 0
) new

-- name: add_acpvs
-- An upsert. An unchanged ACPV is skipped, to avoid a dead row in the HNSW index.
INSERT INTO {acpvs} (collection_id, image_id, root, cell, in_graph)
SELECT {collection_id}, id, root, cell,
    (SELECT count(*) FROM {acpvs} g WHERE g.cell = new.cell AND in_graph) <= {cell_capacity}
FROM (
    SELECT *, hashtext(root::text) AS cell
    FROM unnest(%(ids)b::bigint[], %(root)b::text[]::sparsevec[]) AS given (id, root)
    WHERE root IS DISTINCT FROM (SELECT old.root FROM {acpvs} old WHERE old.image_id = id)
    OFFSET 0
) new
ON CONFLICT (image_id, collection_id) DO UPDATE
SET root = excluded.root, cell = excluded.cell, in_graph = excluded.in_graph

-- name: delete_vectors
DELETE FROM {partition} WHERE image_id = ANY(%(ids)b::bigint[])

-- name: configure_hnsw_scan
SELECT set_config('enable_sort', 'off', true), set_config('enable_seqscan', 'off', true),
    set_config('hnsw.ef_search', %(ef_search)s::text, true)

-- name: select_distances
SELECT image_id, {vector_column} {distance_operator} %(vector)b AS distance FROM {partition} k

-- name: search_hnsw
-- The index is used only for ORDER BY a bare distance with LIMIT. Many equal vectors disconnect the
-- HNSW graph, so only a few rows per cell are indexed, and `include_unindexed` scans the others too.
SELECT image_id FROM (
    ({select_distances} WHERE in_graph AND {filter_subquery} ORDER BY 2 LIMIT %(count)s)
    UNION ALL {select_distances} WHERE NOT in_graph AND %(include_unindexed)s AND {filter_subquery}
) found ORDER BY distance + 0 LIMIT %(count)s

-- name: search_exact
-- `+ 0` prevents the planner from using the HNSW index.
SELECT image_id FROM {partition} k WHERE {candidate_condition}
ORDER BY ({vector_column} {distance_operator} %(vector)b) + 0, image_id LIMIT %(count)s

-- name: from_hnsw_indexes
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
WHERE m.amname = 'hnsw' AND i.indrelid IN ({partition_oids})

-- name: has_indexes
SELECT EXISTS (SELECT {from_hnsw_indexes})

-- name: select_index_names
-- Smallest first. An interrupted rebuild leaves an invalid index.
SELECT c.relname {from_hnsw_indexes} AND i.indisvalid = %(valid)s ORDER BY pg_relation_size(c.oid)

-- name: set_index_build_memory
-- A build is ten times slower once its graph exceeds maintenance_work_mem. It needs about 1 kB per
-- row, and may use up to half of effective_cache_size.
SELECT set_config('maintenance_work_mem', greatest(
    pg_size_bytes(current_setting('maintenance_work_mem')) / 1024,
    least(count(*), pg_size_bytes(current_setting('effective_cache_size')) / 2048)
)::text, %(in_transaction)s) FROM {region_codes}

-- name: disable_parallel_build
SELECT set_config('max_parallel_maintenance_workers', '0', %(in_transaction)s)

-- name: create_index
CREATE INDEX {table_name}_{collection_id}_hnsw ON {partition}
USING hnsw ({vector_column} {operator_class}) {hnsw_options} WHERE in_graph

-- name: create_indexes
{per_table_create_index}

-- name: analyse_codes
-- SKIP_LOCKED, because a reindex locks these tables for minutes, and its vacuum analyses them anyway.
ANALYZE (SKIP_LOCKED) {partitions}

-- name: count_dead_rows
-- The cumulative count of deleted and updated rows.
SELECT coalesce(sum(n_tup_del + n_tup_upd), 0)::bigint FROM pg_stat_user_tables WHERE relid IN ({partition_oids})

-- name: needs_vacuum
-- Also true well before PostgreSQL would force a vacuum to prevent transaction id wraparound.
SELECT bool_or(s.n_dead_tup > 1000 + 0.2 * s.n_live_tup
    OR age(c.relfrozenxid) > 0.8 * current_setting('autovacuum_freeze_max_age')::bigint)
FROM pg_class c JOIN pg_stat_user_tables s ON s.relid = c.oid
WHERE c.oid IN ({partition_oids})

-- name: try_lock_maintenance
-- Excludes concurrent maintenance by another server. The lock is held until the connection closes.
SELECT pg_try_advisory_lock(1919248233, -{collection_id})

-- name: vacuum_codes
VACUUM (FREEZE, ANALYZE) {partitions}
