-- Listing photos by date and by directory.

-- name: select_dated_image_page
SELECT {image_columns} FROM files i
WHERE {passes_filter} AND taken <= %(taken)s AND (taken < %(taken)s OR id < %(id)s)
ORDER BY taken DESC, id DESC LIMIT %(count)s

-- name: select_undated_image_page
SELECT {image_columns} FROM files i WHERE {passes_filter} AND taken IS NULL AND id < %(id)s
ORDER BY id DESC LIMIT %(count)s

-- name: select_newest_ids
-- Dated and undated photos are selected separately, so that the index on `taken` is used.
(SELECT id FROM images i WHERE {passes_filter} AND taken IS NOT NULL AND id <> ALL(%(seen)s::bigint[])
ORDER BY taken DESC, id DESC LIMIT %(count)s)
UNION ALL
(SELECT id FROM images i WHERE {passes_filter} AND taken IS NULL AND id <> ALL(%(seen)s::bigint[])
ORDER BY id DESC LIMIT %(count)s)
LIMIT %(count)s

-- name: count_images_by_month
SELECT coalesce(to_char(start, 'YYYY-MM'), '') AS month, images FROM (
    SELECT date_trunc('month', taken) AS start, count(*) AS images FROM files i
    WHERE {passes_filter} GROUP BY 1
) counted ORDER BY start DESC NULLS LAST

-- name: select_subdirectories
-- `prefix` is a key prefix: empty, or a directory with a trailing slash.
SELECT %(prefix)s || split_part(rest, '/', 1) AS key, count(*) AS images
FROM files i, substr(i.key, length(%(prefix)s::text) + 1) AS rest
WHERE {passes_filter} AND i.key ^@ %(prefix)s AND strpos(rest, '/') > 1
GROUP BY 1 ORDER BY 1 LIMIT %(count)s
