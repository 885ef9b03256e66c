-- .gitignore patterns, relative to the root's location.
ALTER TABLE regio_store.roots ADD exclusions text[] NOT NULL DEFAULT '{}';

-- darktable's internal tags were stored as keywords. The next scan reads those files again.
UPDATE regio_store.images SET outdated = root IS NOT NULL, embedded = NULL
WHERE keywords::text ILIKE '%darktable%' OR embedded ->> 'keywords' ILIKE '%darktable%';
