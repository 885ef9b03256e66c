-- Full-text search in photo metadata. In images.words, the weights A to D mark the words of keywords,
-- title, caption and file name.

-- name: searchable_content
-- The column `content`, as `patterns` expect it: in NFKC, and without zero-width characters.
translate(normalize(content, NFKC), U&'\200B\200C\200D', '')

-- name: matches_all_patterns
(cardinality(%(patterns)s::text[]) = 0 OR {searchable_content} ~ ALL(%(patterns)s::text[]))

-- name: select_text_matches
SELECT id AS image_id, is_keyword OR is_name AS is_whole, ARRAY(
    SELECT field FROM (VALUES
        ('keyword', 'a', is_keyword, array_to_string(keywords, ' ')), ('title', 'b', false, title),
        ('caption', 'c', false, caption), ('name', 'd', is_name, name)
    ) fields (field, weight, is_whole, content)
    WHERE is_whole OR ts_filter(words, ARRAY[weight::"char"]) @@ any_word
        OR (cardinality(%(patterns)s::text[]) > 0 AND {searchable_content} ~ ANY(%(patterns)s::text[]))
) AS fields
FROM (
    SELECT i.id, i.words, i.keywords, i.title, i.caption, name, is_keyword, is_name
    FROM images i, LATERAL (
        SELECT content AS name, i.folded_keywords @> ARRAY[%(keyword)s::text] AS is_keyword,
            coalesce(i.folded_name = %(name)s, false) AND {matches_all_patterns} AS is_name
        FROM (SELECT split_part(i.key, '/', -1) AS content) file_name
    ) whole, LATERAL (
        SELECT concat_ws(' ', array_to_string(i.keywords, ' '), i.title, i.caption, name) AS content
    ) all_fields
    WHERE {passes_filter} AND i.id <> ALL(%(excluded)s::bigint[])
    AND (%(only)s::bigint[] IS NULL OR i.id = ANY(%(only)s::bigint[])) AND (
        i.words @@ plainto_tsquery('english', %(words)s)
        OR i.folded_keywords @> ARRAY[%(keyword)s::text] OR i.folded_name = %(name)s
    ) AND {matches_all_patterns}
    ORDER BY is_keyword OR is_name DESC, coalesce(i.rating, 0) DESC, i.taken DESC NULLS LAST, i.id
    LIMIT %(count)s
) found, websearch_to_tsquery('english', replace(%(whole_words)s, ' ', ' or ')) AS any_word
