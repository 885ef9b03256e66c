-- Recall: one query for each candidate source in regio_server/search/recall/sources.py.

-- name: select_filtered_ids
SELECT i.id FROM images i WHERE {passes_filter} LIMIT %(count)s

-- name: filter_subquery
-- A scalar subquery, so that the planner cannot rewrite it as a join that bypasses the index.
(NOT %(filtered)s OR (SELECT true FROM images i WHERE i.id = k.image_id AND {passes_filter}))

-- name: candidate_condition
-- `ids` lists the photos that pass the filter if there are few, and is null otherwise.
(%(ids)b::bigint[] IS NULL OR k.image_id = ANY(%(ids)b::bigint[])) AND {filter_subquery}

-- ==== Recall by stored class scores ====
--
-- Each row is an image id, the total match count and, for a match, its score as in score_fusion.py.

-- name: lacks_excluded_classes
(cardinality(%(excluded)s::smallint[]) = 0 OR NOT EXISTS (
    SELECT FROM class_scores u
    WHERE u.image_id = k.image_id AND u.class_id = ANY(%(excluded)s::smallint[]) AND u.score >= 0.5
))

-- name: class_score_rows
FROM class_scores k
WHERE collection_id = {collection_id} AND class_id = %(class_id)s::smallint AND {candidate_condition} AND {lacks_excluded_classes}

-- name: select_top_by_class
-- Matches are counted only if `counts` is true.
SELECT image_id, (SELECT count(*) {class_score_rows} AND score >= 0.5::real AND %(counts)s), score
{class_score_rows} ORDER BY score DESC, image_id LIMIT %(count)s

-- name: required_class_scores
unnest(%(class_ids)s::smallint[], %(least)s::integer[], %(most)s::integer[]) AS wanted (class_id, fewest, most)
JOIN class_scores USING (class_id)

-- name: log_margin
sum(ln(greatest(2 * score - 1, 1e-6))) AS margin

-- name: conjunction_score
(1 + exp(greatest(margin, -99))) / 2

-- name: class_match_rows
-- A fragment: the caller appends the class id.
FROM class_scores WHERE collection_id = {collection_id} AND score >= 0.5::real AND class_id =

-- name: select_matches_of_classes
-- Only the matches of select_top_by_classes, at a fraction of its cost: only photos with the rarest
-- class are grouped. IS TRUE forces a hashed subplan, where a join might probe the disk.
WITH rarest AS (
    SELECT own FROM unnest(%(class_ids)s::smallint[]) own
    ORDER BY (SELECT count(*) FROM (SELECT {class_match_rows} own LIMIT 40000) some_of_them) LIMIT 1
)
SELECT image_id, count(*) OVER (), {conjunction_score}
FROM (
    SELECT image_id, {log_margin} FROM {required_class_scores}
    WHERE collection_id = {collection_id} AND score >= 0.5::real AND count BETWEEN fewest AND most
        AND (image_id IN (SELECT image_id {class_match_rows} (TABLE rarest))) IS TRUE
    GROUP BY image_id HAVING count(*) = cardinality(%(class_ids)s::smallint[])
) k
WHERE {candidate_condition} AND {lacks_excluded_classes} ORDER BY margin DESC, image_id LIMIT %(count)s

-- name: select_top_by_classes
-- First the photos that match every class within its count range, then the nearest non-matches.
SELECT image_id, count(*) FILTER (WHERE matches) OVER (), matches::integer * {conjunction_score}
FROM (
    SELECT image_id,
        count(*) FILTER (WHERE score >= 0.5 AND count BETWEEN fewest AND most)
            = cardinality(%(class_ids)s::smallint[]) AS matches,
        {log_margin}, sum(ln(score / 0.01)) AS nearness
    FROM {required_class_scores} WHERE collection_id = {collection_id} GROUP BY image_id
) k
WHERE {candidate_condition} AND {lacks_excluded_classes}
ORDER BY matches DESC, CASE WHEN matches THEN margin ELSE nearness END DESC, image_id LIMIT %(count)s

-- name: select_without_classes
SELECT image_id FROM (SELECT i.id AS image_id FROM images i WHERE {passes_filter}) k
WHERE {lacks_excluded_classes} ORDER BY image_id LIMIT %(count)s

-- name: count_class_matches
-- Counts the photos that satisfy any of `constraints`, a JSON array of ClassConstraint.
SELECT count(DISTINCT image_id)
FROM jsonb_to_recordset(%(constraints)s) AS c (wanted jsonb, excluded smallint[]), LATERAL (
    SELECT image_id
    FROM jsonb_to_recordset(c.wanted) AS w (class_id smallint, "least" integer, most integer)
    JOIN class_scores USING (class_id)
    WHERE collection_id = {collection_id} AND score >= 0.5::real AND count BETWEEN w."least" AND most
    GROUP BY image_id HAVING count(*) = jsonb_array_length(c.wanted)
    UNION ALL
    SELECT id FROM images
    WHERE collection_id = {collection_id} AND NOT missing AND jsonb_array_length(c.wanted) = 0
    EXCEPT
    SELECT image_id {class_match_rows} ANY(c.excluded)
) k
WHERE {candidate_condition}

-- ==== Recall by global colour vectors and photo codes ====

-- name: search_exact_colours
-- An exact scan of 11 dimensions is fast, and too many vectors are nearly equal for an HNSW index.
SELECT image_id FROM {photo_codes} k WHERE {candidate_condition}
ORDER BY colours <-> %(vector)b, image_id LIMIT %(count)s

-- name: select_least_colourful
-- The first three of the eleven colours are black, grey and white.
SELECT image_id FROM {photo_codes} k WHERE {candidate_condition}
ORDER BY vector_norm(subvector(colours, 4, 8)), image_id LIMIT %(count)s

-- name: select_photo_codes
SELECT image_id, code::text FROM {photo_codes} WHERE image_id = ANY(%(ids)b::bigint[])
