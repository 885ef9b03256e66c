-- Regions and their relations, unpacked from geometry.REGION and geometry.BORDER.

-- Whether the 64-bit set at a byte offset of a record holds a region.
CREATE FUNCTION regio_store.has(record bytea, at integer, region integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN get_bit(record, 8 * at + region) = 1;

-- The functions below follow topology.relate and spatial.relations. `a` and `b` are records, and
-- `axis` is 0 for x and 1 for y.
CREATE FUNCTION regio_store.box_start(a bytea, axis integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regio_store.fraction(a, 6 + 2 * axis);

CREATE FUNCTION regio_store.box_length(a bytea, axis integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regio_store.box_start(a, axis + 2) - regio_store.box_start(a, axis);

-- The length that two boxes share along an axis; negative for a gap.
CREATE FUNCTION regio_store.shared(a bytea, b bytea, axis integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(regio_store.box_start(a, axis + 2), regio_store.box_start(b, axis + 2))
    - greatest(regio_store.box_start(a, axis), regio_store.box_start(b, axis));

CREATE FUNCTION regio_store.before(a bytea, b bytea, axis integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest(0, (1 + least(1, greatest(-1,
        (regio_store.box_start(b, axis) + regio_store.box_start(b, axis + 2)
            - regio_store.box_start(a, axis) - regio_store.box_start(a, axis + 2))
        / least(regio_store.box_length(a, axis) + regio_store.box_length(b, axis), 0.4)))) / 2
    - least(1, greatest(0, -regio_store.shared(a, b, 1 - axis) / 0.2)) / 4);

CREATE FUNCTION regio_store.near(a bytea, b bytea) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN regio_store.has(a, 48, get_byte(b, 18)) THEN 1 ELSE 0.8 * exp(
    -sqrt(least(regio_store.shared(a, b, 0), 0) ^ 2 + least(regio_store.shared(a, b, 1), 0) ^ 2) / 0.15
) END;

CREATE FUNCTION regio_store.inside(a bytea, b bytea) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN regio_store.has(b, 72, get_byte(a, 18)) THEN 0
    WHEN regio_store.has(a, 72, get_byte(b, 18)) AND NOT regio_store.has(a, 64, get_byte(b, 18)) THEN 1
    ELSE (greatest(regio_store.shared(a, b, 0), 0) / regio_store.box_length(a, 0)
        * greatest(regio_store.shared(a, b, 1), 0) / regio_store.box_length(a, 1)) ^ 2 / 2
END;

CREATE FUNCTION regio_store.topology(a bytea, b bytea) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (CASE
    WHEN NOT regio_store.has(a, 56, get_byte(b, 18)) THEN ARRAY['disjoint', 'meets']
    WHEN regio_store.has(a, 72, get_byte(b, 18)) AND regio_store.has(b, 72, get_byte(a, 18))
        THEN ARRAY['equals', 'equals']
    WHEN regio_store.has(a, 72, get_byte(b, 18)) THEN ARRAY['inside', 'covered by']
    WHEN regio_store.has(b, 72, get_byte(a, 18)) THEN ARRAY['contains', 'covers']
    ELSE ARRAY['overlaps', 'overlaps']
END)[1 + regio_store.has(a, 64, get_byte(b, 18))::integer];

CREATE FUNCTION regio_store.colours(a bytea) RETURNS TABLE (colour text, place bigint, share float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT name, n, get_byte(a, 18 + n::integer) / 255::float8
    FROM unnest(ARRAY[
        'black', 'grey', 'white', 'red', 'orange', 'yellow', 'green', 'blue', 'purple', 'pink', 'brown'
    ]) WITH ORDINALITY AS names (name, n)
    WHERE get_byte(a, 18 + n::integer) > 0;
END;

CREATE FUNCTION regio_store.relate(a bytea, b bytea) RETURNS TABLE (
    topology text, left_of float8, right_of float8, above float8, below float8, near float8,
    inside float8, touching boolean, kin boolean
) LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT regio_store.topology(a, b), regio_store.before(a, b, 0), regio_store.before(b, a, 0),
        regio_store.before(a, b, 1), regio_store.before(b, a, 1), regio_store.near(a, b),
        regio_store.inside(a, b), regio_store.has(a, 48, get_byte(b, 18)),
        regio_store.has(a, 40, get_byte(b, 18));
END;

CREATE VIEW regio.regions AS
SELECT f.collection, image_id, f.key, f.path, r.region_id, nullif(get_byte(r.record, 0), 255) AS parent_id,
    get_byte(r.record, 1) AS first_level, get_byte(r.record, 2) AS last_level,
    get_byte(r.record, 3) = 1 AS in_partition,
    regio_store.fraction(r.record, 4) AS area,
    regio_store.fraction(r.record, 6) AS x0, regio_store.fraction(r.record, 8) AS y0,
    regio_store.fraction(r.record, 10) AS x1, regio_store.fraction(r.record, 12) AS y1,
    regio_store.fraction(r.record, 14) AS centre_x, regio_store.fraction(r.record, 16) AS centre_y,
    get_byte(r.record, 33) / 510::float8 AS spread_x,
    get_byte(r.record, 34) / 510::float8 AS spread_y,
    ((get_byte(r.record, 35) + 128) % 256 - 128) / 127::float8 AS slant,
    ARRAY(SELECT get_byte(r.record, at) / 255::float8 FROM generate_series(36, 39) at) AS fourier,
    '#' || encode(substr(r.record, 31, 3), 'hex') AS mean_colour,
    (SELECT colour FROM regio_store.colours(r.record) ORDER BY share DESC, place LIMIT 1) AS colour,
    (SELECT jsonb_object_agg(colour, round(share::numeric, 3)) FROM regio_store.colours(r.record)) AS colours
FROM regio_store.named_files f JOIN regio_store.region_records r USING (image_id);
COMMENT ON VIEW regio.regions IS
    'Every region of every pyramid level. Lengths are fractions of the upright photo, from its top left.';
COMMENT ON COLUMN regio.regions.region_id IS 'The region''s number within its photo.';
COMMENT ON COLUMN regio.regions.parent_id IS 'The region that it is merged into; null on the coarsest level.';
COMMENT ON COLUMN regio.regions.first_level IS 'The finest level that the region is on, from 0.';
COMMENT ON COLUMN regio.regions.last_level IS 'The coarsest level that the region is on.';
COMMENT ON COLUMN regio.regions.in_partition IS 'Whether it is on the level that annotations shows.';
COMMENT ON COLUMN regio.regions.area IS 'The region''s share of the photo.';
COMMENT ON COLUMN regio.regions.x0 IS 'x0, y0, x1, y1 is the box round the region.';
COMMENT ON COLUMN regio.regions.centre_x IS 'centre_x, centre_y is the centroid.';
COMMENT ON COLUMN regio.regions.spread_x IS 'spread_x and spread_y are the standard deviations of x and y.';
COMMENT ON COLUMN regio.regions.slant IS 'The correlation of x with y: above 0 when it runs down to the right.';
COMMENT ON COLUMN regio.regions.fourier IS
    'Harmonics 2 to 5 of the distance from centroid to outline: how oblong, triangular, square and five-pointed.';
COMMENT ON COLUMN regio.regions.mean_colour IS 'In sRGB, as #rrggbb.';
COMMENT ON COLUMN regio.regions.colour IS 'The commonest of the eleven basic colours.';
COMMENT ON COLUMN regio.regions.colours IS 'The share of each basic colour that the region has.';

CREATE VIEW regio.neighbours AS
SELECT f.collection, image_id, f.key, f.path, pair.region_id, pair.neighbour_id,
    regio_store.u16(p.borders, at + 2) / 1024::float8 AS border_length,
    greatest(get_byte(p.regions, p.size * pair.region_id + 1),
        get_byte(p.regions, p.size * pair.neighbour_id + 1)) AS first_level,
    least(get_byte(p.regions, p.size * pair.region_id + 2),
        get_byte(p.regions, p.size * pair.neighbour_id + 2)) AS last_level,
    get_byte(p.regions, p.size * pair.region_id + 3)
        * get_byte(p.regions, p.size * pair.neighbour_id + 3) = 1 AS in_partition
FROM regio_store.named_files f JOIN regio_store.analyses a USING (image_id),
LATERAL (
    SELECT a.borders || '' AS borders, a.regions || '' AS regions,
        length(a.regions) / a.region_count AS size OFFSET 0
) p,
generate_series(0, length(p.borders) - 4, 4) at,
LATERAL (VALUES
    (get_byte(p.borders, at), get_byte(p.borders, at + 1)),
    (get_byte(p.borders, at + 1), get_byte(p.borders, at))
) AS pair (region_id, neighbour_id);
COMMENT ON VIEW regio.neighbours IS
    'The adjacency graph of every pyramid level. Each two neighbours are listed both ways round.';
COMMENT ON COLUMN regio.neighbours.border_length IS 'Of the shared border; each side of the photo has length 1.';
COMMENT ON COLUMN regio.neighbours.first_level IS 'The finest level that both are on.';
COMMENT ON COLUMN regio.neighbours.last_level IS 'The coarsest level that both are on.';
COMMENT ON COLUMN regio.neighbours.in_partition IS 'Whether both are on the level that annotations shows.';

CREATE VIEW regio.relations AS
SELECT f.collection, image_id, f.key, f.path, a.region_id AS region_a, b.region_id AS region_b, r.*,
    get_byte(a.record, 3) * get_byte(b.record, 3) = 1 AS in_partition
FROM regio_store.named_files f
JOIN regio_store.region_records a USING (image_id)
JOIN regio_store.region_records b USING (image_id),
regio_store.relate(a.record, b.record) r
WHERE a.region_id <> b.region_id;
COMMENT ON VIEW regio.relations IS
    'How region_a lies to region_b, for each two regions of a photo on any levels. It is worked out when read, up to 4,000 rows a photo, so narrow it by image_id or in_partition.';
COMMENT ON COLUMN regio.relations.topology IS
    'disjoint, meets, overlaps, equals, inside, contains, covers or covered by, between outlines with their holes filled.';
COMMENT ON COLUMN regio.relations.left_of IS
    'left_of, right_of, above and below are 1 when clearly so, at most 1/2 when the boxes'' middles are level, and 0 when clearly the other way round.';
COMMENT ON COLUMN regio.relations.near IS '1 for neighbours, falling towards 0 with the gap between the boxes.';
COMMENT ON COLUMN regio.relations.inside IS '1 when topology is inside; up to 1/2 for lying in the other''s box.';
COMMENT ON COLUMN regio.relations.touching IS 'Whether the two share a border, and no pixels.';
COMMENT ON COLUMN regio.relations.kin IS 'Whether one is a part of the other.';
COMMENT ON COLUMN regio.relations.in_partition IS 'Whether both are on the level that annotations shows.';

CREATE VIEW regio.label_relations AS
SELECT a.collection, a.image_id, a.key, a.path, a.label AS label_a, b.label AS label_b,
    a.region_id AS region_a, b.region_id AS region_b,
    r.topology, r.left_of, r.right_of, r.above, r.below, r.near, r.inside, r.touching
FROM regio_store.label_records a JOIN regio_store.label_records b USING (collection, image_id),
regio_store.relate(a.record, b.record) r
WHERE NOT a.every_level AND NOT b.every_level AND a.region_id <> b.region_id;
COMMENT ON VIEW regio.label_relations IS
    'As relations, for each two labels of the partition level: WHERE label_a = ''boat'' AND label_b = ''water'' AND topology = ''inside''.';
