-- Tokenize stored text as notes/folding.py now does: each letter of a script that is searched by
-- substring is a token, and Hebrew and Arabic vowel marks are ignored. The old tokens stay, because
-- lower() only approximates Python's case folding.
DO $$
DECLARE
    letter constant text := '(?!\d)[\u0780-\u07bf\u0900-\u109f\u1100-\u11ff\u1780-\u17ff\u1900-\u1c7f'
        '\u3005-\u3007\u3040-\ua4cf\ua800-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff]';
    mark constant text := '[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7'
        '\u0610-\u061a\u0640\u064b-\u065f\u0670]';
BEGIN
    UPDATE regio_store.images SET
        folded_keywords = ARRAY(
            SELECT normalize(regexp_replace(normalize(keyword, NFD), mark, '', 'g'))
            FROM unnest(folded_keywords) keyword
        ),
        folded_name = left(btrim(regexp_replace(regexp_replace(
            normalize(regexp_replace(normalize(folded_name, NFD), mark, '', 'g')),
            letter, ' \& ', 'g'), ' +', ' ', 'g')), 255),
        words = words || (
            SELECT vectors[1] || vectors[2] || vectors[3] || vectors[4] FROM (
                SELECT array_agg(setweight(to_tsvector('english', tokens), weight) ORDER BY weight)
                FROM unnest(
                    ARRAY[array_to_string(keywords, ' '), title, caption, substring(key, '[^/]*$')],
                    '{A,B,C,D}'::"char"[]
                ) AS field (content, weight),
                lower(normalize(coalesce(content, ''), NFKD) COLLATE "default") AS decomposed,
                normalize(regexp_replace(decomposed, mark, '', 'g')) AS composed,
                regexp_replace(
                    regexp_replace(composed, letter || '|\d+', ' \& ', 'g'), '[[:punct:]]', ' ', 'g'
                ) AS tokens
            ) fields (vectors)
        )
    WHERE concat(keywords, title, caption, substring(key, '[^/]*$')) ~ '[\u0590-\U0003ffff]';
END $$;
