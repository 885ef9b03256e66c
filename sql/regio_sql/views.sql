-- Every view, function and trigger. migrate.py applies this file after the migrations whenever a
-- store's format or this text has changed, so editing it needs no migration.
--
-- The private views and functions, in regio_store, are dropped first. They may change freely, and
-- no table, index or migration may use them. A function that reads a view has a string literal body.
--
-- The public ones, in regio, are replaced in place, because users' views and grants depend on them.
-- A public view can only have columns appended. A public function's body is a string literal, so
-- that PostgreSQL records no dependency on private objects.

-- ==== The fields of packed records ====

-- The little-endian unsigned 16-bit integer at byte offset `at` of `record`.
CREATE FUNCTION regio_store.u16(record bytea, at integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN get_byte(record, at) + 256 * get_byte(record, at + 1);

-- The same integer divided by 65535.
CREATE FUNCTION regio_store.fraction(record bytea, at integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regio_store.u16(record, at) / 65535::double precision;

-- The fields of geometry.REGION_DTYPE. `axis` is 0 for x and 1 for y.
CREATE FUNCTION regio_store.parent_id(region bytea) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN nullif(get_byte(region, 0), 255);

CREATE FUNCTION regio_store.first_level(region bytea) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(region, 1);

CREATE FUNCTION regio_store.last_level(region bytea) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(region, 2);

CREATE FUNCTION regio_store.in_partition(region bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(region, 3) = 1;

CREATE FUNCTION regio_store.area(region bytea) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.fraction(region, 4);

CREATE FUNCTION regio_store.box_start(region bytea, axis integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.fraction(region, 6 + 2 * axis);

CREATE FUNCTION regio_store.box_end(region bytea, axis integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.fraction(region, 10 + 2 * axis);

CREATE FUNCTION regio_store.centre(region bytea, axis integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.fraction(region, 14 + 2 * axis);

CREATE FUNCTION regio_store.region_id(region bytea) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(region, 18);

CREATE FUNCTION regio_store.colour_share(region bytea, colour integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(region, 19 + colour) / 255::float8;

CREATE FUNCTION regio_store.mean_colour(region bytea) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN '#' || encode(substr(region, 31, 3), 'hex');

CREATE FUNCTION regio_store.spread(region bytea, axis integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(region, 33 + axis) / 510::float8;

CREATE FUNCTION regio_store.slant(region bytea) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN ((get_byte(region, 35) + 128) % 256 - 128) / 127::float8;

CREATE FUNCTION regio_store.fourier(region bytea, harmonic integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(region, 34 + harmonic) / 255::float8;

-- A region record ends with five 64-bit bitsets of region ids. Test whether the one at byte offset
-- `at` of record `a` contains region `b`.
CREATE FUNCTION regio_store.bitset_contains(a bytea, at integer, b bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_bit(a, 8 * at + regio_store.region_id(b)) = 1;

CREATE FUNCTION regio_store.shares_pixels(a bytea, b bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.bitset_contains(a, 40, b);

CREATE FUNCTION regio_store.shares_border(a bytea, b bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.bitset_contains(a, 48, b);

CREATE FUNCTION regio_store.interiors_meet(a bytea, b bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.bitset_contains(a, 56, b);

CREATE FUNCTION regio_store.outlines_meet(a bytea, b bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.bitset_contains(a, 64, b);

CREATE FUNCTION regio_store.lies_within(a bytea, b bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.bitset_contains(a, 72, b);

-- The fields of geometry.BORDER_DTYPE. `side` is 0 or 1.
CREATE FUNCTION regio_store.border_region(border bytea, side integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(border, side);

CREATE FUNCTION regio_store.border_length(border bytea) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.u16(border, 2) / 1024::float8;

-- The fields of reduction.LABELS_DTYPE. `place` indexes a region's three candidates; 0 is the best.
CREATE FUNCTION regio_store.labels_size() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 29;

CREATE FUNCTION regio_store.candidate_class_id(labels bytea, place integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.u16(labels, 2 * place);

CREATE FUNCTION regio_store.candidate_probability(labels bytea, place integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.fraction(labels, 6 + 2 * place);

CREATE FUNCTION regio_store.candidate_conflict_id(labels bytea, place integer) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN regio_store.u16(labels, 18 + 2 * place);

CREATE FUNCTION regio_store.candidate_dropped(labels bytea, place integer) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(labels, 24 + place) = 1;

CREATE FUNCTION regio_store.label_count(labels bytea) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(labels, 27);

CREATE FUNCTION regio_store.labels_corrected(labels bytea) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN get_byte(labels, 28) = 1;

-- ==== Photos ====

CREATE VIEW regio_store.all_files AS
SELECT i.*, (
    SELECT r.location || substr(i.key, length(r.name) + 1) COLLATE "default"
    FROM regio_store.roots r WHERE (r.collection_id, r.name) = (i.collection_id, i.root)
) AS path
FROM regio_store.images i;

CREATE VIEW regio_store.files AS SELECT * FROM regio_store.all_files WHERE NOT missing;

-- A correction applies to every photo with its pixel hash, and is listed with one: `listed_image_id`.
-- If there is none, it is orphaned, and is listed with the photo that it was made on, if that exists.
CREATE VIEW regio_store.resolved_corrections AS
SELECT c.*, coalesce(best.id, c.image_id) AS listed_image_id, best.id IS NULL AS orphaned
FROM regio_store.corrections c LEFT JOIN LATERAL (
    SELECT id FROM regio_store.images i
    WHERE (i.collection_id, i.pixel_hash) = (c.collection_id, c.pixel_hash)
    ORDER BY missing, id <> c.image_id, id LIMIT 1
) best ON true;

-- Views take `collection` from here, so that a condition on it filters the photos before any record
-- is unpacked.
CREATE VIEW regio_store.collection_files AS
SELECT c.name AS collection, f.id AS image_id, f.key, f.path, c.id AS collection_id
FROM regio_store.files f JOIN regio_store.collections c ON c.id = f.collection_id;

-- One row per region. The OFFSETs make PostgreSQL fetch each packed value, and slice each record, once.
CREATE VIEW regio_store.region_records AS
SELECT a.image_id, r.region_id, r.record
FROM regio_store.analyses a,
LATERAL (SELECT a.regions || '' AS packed, length(a.regions) / a.region_count AS size OFFSET 0) p,
LATERAL (
    SELECT n AS region_id, substr(p.packed, n * p.size + 1, p.size) AS record
    FROM generate_series(0, a.region_count - 1) n OFFSET 0
) r;

-- ==== Recall tables ====

-- Only a few rows of each cell are in the HNSW index. When one is removed, another is indexed instead.
-- Concurrent writers skip each other's rows, so that they neither deadlock nor choose the same one.
CREATE FUNCTION regio_store.refill_cell() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    EXECUTE format(
        'UPDATE %1$s SET in_graph = true WHERE ctid = (
            SELECT ctid FROM %1$s WHERE cell = $1 AND NOT in_graph LIMIT 1 FOR UPDATE SKIP LOCKED
        )', TG_RELID::regclass) USING OLD.cell;
    RETURN NULL;
END $$;

CREATE TRIGGER refill_cell AFTER DELETE OR UPDATE OF cell ON regio_store.acpvs
FOR EACH ROW WHEN (OLD.in_graph) EXECUTE FUNCTION regio_store.refill_cell();
CREATE TRIGGER refill_cell AFTER DELETE ON regio_store.photo_codes
FOR EACH ROW WHEN (OLD.in_graph) EXECUTE FUNCTION regio_store.refill_cell();
CREATE TRIGGER refill_cell AFTER DELETE ON regio_store.region_codes
FOR EACH ROW WHEN (OLD.in_graph) EXECUTE FUNCTION regio_store.refill_cell();

-- ==== Rules, and the revisions that edits increment ====

-- The server sets regio.origin for automatic edits: 'default', 'learned', or 'carried' while rules
-- are updated for a class that is renamed, merged or removed.
CREATE FUNCTION regio_store.edit_origin() RETURNS text LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('regio.origin', true), ''), 'manual');

-- Increment a collection's revision, once per transaction. The row lock makes revisions commit in order.
CREATE FUNCTION regio_store.increment_revision(which integer, affects_all_images boolean) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    this text := pg_current_xact_id() || ' ' || extract(epoch FROM now());
BEGIN
    UPDATE regio_store.revisions SET revision = revision + 1, raised_by = this
    WHERE collection_id = which AND raised_by IS DISTINCT FROM this;
    UPDATE regio_store.revisions SET classes_revision = revision
    WHERE collection_id = which AND affects_all_images AND classes_revision < revision;
    NOTIFY regio_revisions;
    RETURN (SELECT revision FROM regio_store.revisions WHERE collection_id = which);
END $$;

CREATE FUNCTION regio_store.handle_class_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM regio_store.increment_revision(coalesce(NEW.collection_id, OLD.collection_id), true);
    RETURN NULL;
END $$;

CREATE FUNCTION regio_store.assign_rule_revision() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    new_revision bigint := regio_store.increment_revision(NEW.collection_id, false);
BEGIN
    UPDATE regio_store.rule_changes SET revision = new_revision WHERE id = NEW.id;
    RETURN NULL;
END $$;

-- These two are deferred to the commit, so that a user's open transaction does not lock the
-- revision, which the server increments while it holds the collection lock.
CREATE CONSTRAINT TRIGGER increment_revision AFTER INSERT OR UPDATE OR DELETE ON regio_store.classes
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION regio_store.handle_class_change();
CREATE CONSTRAINT TRIGGER assign_revision AFTER INSERT ON regio_store.rule_changes
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION regio_store.assign_rule_revision();

CREATE TRIGGER teach AFTER INSERT ON regio_store.corrections
FOR EACH ROW WHEN (NEW.taught IS NOT NULL) EXECUTE FUNCTION regio_store.handle_class_change();
CREATE TRIGGER reteach AFTER UPDATE ON regio_store.corrections
FOR EACH ROW WHEN (
    NEW.taught IS NOT NULL
    AND (NEW.taught, NEW.class_id, NEW.against) IS DISTINCT FROM (OLD.taught, OLD.class_id, OLD.against)
) EXECUTE FUNCTION regio_store.handle_class_change();
CREATE TRIGGER unteach AFTER DELETE ON regio_store.corrections
FOR EACH ROW WHEN (OLD.taught IS NOT NULL) EXECUTE FUNCTION regio_store.handle_class_change();

CREATE FUNCTION regio_store.resolve_class_name(in_collection text, typed text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    known text := (
        SELECT name FROM regio_store.classes
        WHERE collection = in_collection AND lower(name) = lower(normalize(btrim(typed)))
    );
BEGIN
    IF known IS NOT NULL THEN
        RETURN known;
    ELSIF NOT EXISTS (SELECT FROM regio_store.collections WHERE name = in_collection) THEN
        RAISE foreign_key_violation USING MESSAGE = format('there is no collection %L', in_collection);
    END IF;
    RAISE foreign_key_violation USING
        MESSAGE = format('collection %L has no class %L', in_collection, typed),
        HINT = 'The view regio.classes lists them, and "regio classes add" adds one.';
END $$;

CREATE FUNCTION regio_store.check_rule() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    standing regio.consistency_rules;
BEGIN
    IF regio_store.edit_origin() = 'carried' THEN
        RETURN NEW;
    END IF;
    NEW.origin := regio_store.edit_origin();
    NEW.class_a := regio_store.resolve_class_name(NEW.collection, NEW.class_a);
    NEW.class_b := regio_store.resolve_class_name(NEW.collection, NEW.class_b);
    IF NEW.class_a = NEW.class_b THEN
        RAISE check_violation USING
            MESSAGE = format('a rule needs two different classes, not %L twice', NEW.class_a);
    ELSIF (NEW.consistency BETWEEN 0 AND 1) IS NOT TRUE THEN
        RAISE check_violation USING MESSAGE = format(
            'the consistency of %L and %L must be from 0 to 1, not %s',
            NEW.class_a, NEW.class_b, coalesce(NEW.consistency::text, 'null'));
    END IF;
    IF TG_OP = 'INSERT' THEN
        SELECT * INTO standing FROM regio.consistency_rules r
        WHERE r.collection = NEW.collection
            AND least(r.class_a, r.class_b) = least(NEW.class_a, NEW.class_b)
            AND greatest(r.class_a, r.class_b) = greatest(NEW.class_a, NEW.class_b);
        IF standing.origin <> 'manual' AND NEW.origin = 'manual' THEN
            -- A manual rule replaces an automatic one, which the user may not know of.
            DELETE FROM regio.consistency_rules r WHERE (r.collection, r.class_a, r.class_b)
                = (standing.collection, standing.class_a, standing.class_b);
        ELSIF FOUND THEN
            -- Use the existing rule's class order, so that ON CONFLICT matches its primary key.
            NEW.class_a := standing.class_a;
            NEW.class_b := standing.class_b;
        END IF;
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION regio_store.log_rule(
    rule regio.consistency_rules, was double precision, becomes double precision
) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO regio_store.rule_changes (
        collection_id, revision, class_ids, class_a, class_b, old_consistency, new_consistency,
        origin, changed_by)
    SELECT
        a.collection_id, 0,  -- the trigger assign_revision sets it
        ARRAY[least(a.class_id, b.class_id), greatest(a.class_id, b.class_id)], a.name, b.name, was, becomes,
        regio_store.edit_origin(),
        session_user || coalesce(' (' || nullif(current_setting('regio.editor', true), '') || ')', '')
    FROM regio_store.classes a, regio_store.classes b
    WHERE (a.collection, a.name) = ((rule).collection, (rule).class_a)
        AND (b.collection, b.name) = ((rule).collection, (rule).class_b);
END;

CREATE FUNCTION regio_store.handle_rule_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM regio.consistency_rules;
    ELSIF TG_OP = 'UPDATE' AND regio_store.edit_origin() = 'carried' THEN
        NULL;  -- a class was renamed, and the rule is unchanged
    ELSIF (OLD.collection, OLD.class_a, OLD.class_b) = (NEW.collection, NEW.class_a, NEW.class_b) THEN
        PERFORM regio_store.log_rule(NEW, OLD.consistency, NEW.consistency);
    ELSE
        PERFORM regio_store.log_rule(OLD, OLD.consistency, NULL);
        PERFORM regio_store.log_rule(NEW, NULL, NEW.consistency);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER check_rule BEFORE INSERT OR UPDATE ON regio.consistency_rules
FOR EACH ROW EXECUTE FUNCTION regio_store.check_rule();
CREATE TRIGGER log_change AFTER INSERT OR UPDATE OR DELETE ON regio.consistency_rules
FOR EACH ROW EXECUTE FUNCTION regio_store.handle_rule_change();
CREATE TRIGGER log_truncate BEFORE TRUNCATE ON regio.consistency_rules
FOR EACH STATEMENT EXECUTE FUNCTION regio_store.handle_rule_change();

CREATE OR REPLACE VIEW regio.rule_history AS
SELECT c.name AS collection, h.id AS change_id, h.class_a, h.class_b, h.old_consistency,
    h.new_consistency, h.origin, h.changed_by, h.changed_at
FROM regio_store.rule_changes h JOIN regio_store.collections c ON c.id = h.collection_id;
COMMENT ON VIEW regio.rule_history IS 'Who changed which rule, when, and its old value.';
COMMENT ON COLUMN regio.rule_history.old_consistency IS 'Null when the rule was added.';
COMMENT ON COLUMN regio.rule_history.new_consistency IS 'Null when the rule was deleted.';
COMMENT ON COLUMN regio.rule_history.changed_by IS
    'The database user and, in brackets, the token or local user that acted through Regio.';

-- ==== Labels ====

-- Each region's top three classes, unpacked from reduction.LABELS_DTYPE. The first `kept` are its
-- labels. `record` is the region's geometry. Always filter on `all_levels` or NOT `all_levels` (the
-- partition): no condition is pushed down past an OFFSET, and this one avoids most of the work.
CREATE VIEW regio_store.candidate_records AS
SELECT f.*, all_levels, l.class_ids, r.*, k + 1 AS rank,
    regio_store.candidate_class_id(r.labels, k) AS class_id,
    regio_store.candidate_probability(r.labels, k) AS probability,
    regio_store.candidate_conflict_id(r.labels, k) AS against,
    regio_store.candidate_dropped(r.labels, k) AS dropped,
    regio_store.label_count(r.labels) AS kept,
    regio_store.labels_corrected(r.labels) AS corrected
FROM regio_store.collection_files f JOIN regio_store.labels l USING (collection_id, image_id),
(SELECT true UNION ALL SELECT false) AS scopes (all_levels),
LATERAL (
    SELECT n AS region_id, substr(p.regions, n * p.size + 1, p.size) AS record,
        substr(p.labels, n * regio_store.labels_size() + 1, regio_store.labels_size()) AS labels
    FROM (
        SELECT a.regions || '' AS regions, l.records || '' AS labels, a.region_count,
            length(a.regions) / a.region_count AS size
        FROM regio_store.analyses a WHERE a.image_id = f.image_id OFFSET 0
    ) p, generate_series(0, p.region_count - 1) n
    WHERE all_levels OR regio_store.in_partition(substr(p.regions, n * p.size + 1, p.size))
    OFFSET 0
) r,
(VALUES (0), (1), (2)) AS places (k);

-- `class_ids` lets a condition on the label skip the photos without that class.
CREATE VIEW regio_store.label_records AS
SELECT r.*, c.name AS label, 1::double precision / kept AS weight,
    CASE WHEN corrected THEN 'correction' ELSE 'model' END AS source,
    regio_store.area(record) AS area,
    regio_store.box_start(record, 0) AS x0, regio_store.box_start(record, 1) AS y0,
    regio_store.box_end(record, 0) AS x1, regio_store.box_end(record, 1) AS y1
FROM regio_store.candidate_records r JOIN regio_store.classes c USING (collection_id, class_id)
WHERE r.rank <= r.kept AND c.class_id = ANY(r.class_ids);

CREATE OR REPLACE VIEW regio.all_annotations AS
SELECT collection, image_id, key, path, region_id, label, probability, rank, weight, source,
    area, x0, y0, x1, y1, regio_store.first_level(record) AS first_level,
    regio_store.last_level(record) AS last_level, regio_store.in_partition(record) AS in_partition
FROM regio_store.label_records WHERE all_levels;
COMMENT ON VIEW regio.all_annotations IS
    'As annotations, for the regions of every pyramid level. Levels overlap, so do not sum across them.';
COMMENT ON COLUMN regio.all_annotations.first_level IS 'The finest level that the region is on.';
COMMENT ON COLUMN regio.all_annotations.last_level IS 'The coarsest level that the region is on.';

CREATE OR REPLACE VIEW regio.annotations AS
SELECT collection, image_id, key, path, region_id, label, probability, rank, weight, source,
    area, x0, y0, x1, y1
FROM regio_store.label_records WHERE NOT all_levels;
COMMENT ON VIEW regio.annotations IS
    'One row for each label of each region of the partition level. sum(area * weight) is a share of a photo.';
COMMENT ON COLUMN regio.annotations.region_id IS 'The region''s number within its photo.';
COMMENT ON COLUMN regio.annotations.probability IS 'After the consistency rules.';
COMMENT ON COLUMN regio.annotations.rank IS '1 for the best label, 2 for a second one.';
COMMENT ON COLUMN regio.annotations.weight IS '1, or 1/2 for each of two labels.';
COMMENT ON COLUMN regio.annotations.source IS 'model or correction.';
COMMENT ON COLUMN regio.annotations.area IS 'The region''s share of the photo.';
COMMENT ON COLUMN regio.annotations.x0 IS
    'The box x0, y0, x1, y1 is in fractions of the upright photo, from its top left.';

-- ==== Regions and their relations ====

-- These mirror regio_server.search.spatial.relations. `a` and `b` are region records.
CREATE FUNCTION regio_store.box_length(a bytea, axis integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regio_store.box_end(a, axis) - regio_store.box_start(a, axis);

-- The overlap of two boxes along `axis`; negative for a gap.
CREATE FUNCTION regio_store.shared(a bytea, b bytea, axis integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(regio_store.box_end(a, axis), regio_store.box_end(b, axis))
    - greatest(regio_store.box_start(a, axis), regio_store.box_start(b, axis));

CREATE FUNCTION regio_store.before(a bytea, b bytea, axis integer) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest(0, (1 + least(1, greatest(-1,
        (regio_store.box_start(b, axis) + regio_store.box_end(b, axis)
            - regio_store.box_start(a, axis) - regio_store.box_end(a, axis))
        / least(regio_store.box_length(a, axis) + regio_store.box_length(b, axis), 0.3)))) / 2
    - least(1, greatest(0, -regio_store.shared(a, b, 1 - axis) / 0.15)) / 10);

CREATE FUNCTION regio_store.near(a bytea, b bytea) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN regio_store.shares_border(a, b) THEN 1 ELSE 0.8 * exp(
    -sqrt(least(regio_store.shared(a, b, 0), 0) ^ 2 + least(regio_store.shared(a, b, 1), 0) ^ 2) / 0.15
) END;

CREATE FUNCTION regio_store.inside(a bytea, b bytea) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN regio_store.lies_within(b, a) THEN 0
    WHEN regio_store.lies_within(a, b) AND NOT regio_store.outlines_meet(a, b) THEN 1
    ELSE (greatest(regio_store.shared(a, b, 0), 0) / regio_store.box_length(a, 0)
        * greatest(regio_store.shared(a, b, 1), 0) / regio_store.box_length(a, 1)) ^ 2 / 2
END;

CREATE FUNCTION regio_store.topology(a bytea, b bytea) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (CASE
    WHEN NOT regio_store.interiors_meet(a, b) THEN ARRAY['disjoint', 'meets']
    WHEN regio_store.lies_within(a, b) AND regio_store.lies_within(b, a)
        THEN ARRAY['equals', 'equals']
    WHEN regio_store.lies_within(a, b) THEN ARRAY['inside', 'covered by']
    WHEN regio_store.lies_within(b, a) THEN ARRAY['contains', 'covers']
    ELSE ARRAY['overlaps', 'overlaps']
END)[1 + regio_store.outlines_meet(a, b)::integer];

CREATE FUNCTION regio_store.colours(a bytea) RETURNS TABLE (colour text, place bigint, share float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT name, n, regio_store.colour_share(a, n::integer - 1)
    FROM unnest(ARRAY[
        'black', 'grey', 'white', 'red', 'orange', 'yellow', 'green', 'blue', 'purple', 'pink', 'brown'
    ]) WITH ORDINALITY AS names (name, n)
    WHERE regio_store.colour_share(a, n::integer - 1) > 0;
END;

CREATE FUNCTION regio_store.relate(a bytea, b bytea) RETURNS TABLE (
    topology text, left_of float8, right_of float8, above float8, below float8, near float8,
    inside float8, touching boolean, shares_pixels boolean
) LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT regio_store.topology(a, b), regio_store.before(a, b, 0), regio_store.before(b, a, 0),
        regio_store.before(a, b, 1), regio_store.before(b, a, 1), regio_store.near(a, b),
        regio_store.inside(a, b), regio_store.shares_border(a, b),
        regio_store.shares_pixels(a, b);
END;

CREATE OR REPLACE VIEW regio.regions AS
SELECT f.collection, image_id, f.key, f.path, r.region_id, regio_store.parent_id(r.record) AS parent_id,
    regio_store.first_level(r.record) AS first_level, regio_store.last_level(r.record) AS last_level,
    regio_store.in_partition(r.record) AS in_partition,
    regio_store.area(r.record) AS area,
    regio_store.box_start(r.record, 0) AS x0, regio_store.box_start(r.record, 1) AS y0,
    regio_store.box_end(r.record, 0) AS x1, regio_store.box_end(r.record, 1) AS y1,
    regio_store.centre(r.record, 0) AS centre_x, regio_store.centre(r.record, 1) AS centre_y,
    regio_store.spread(r.record, 0) AS spread_x,
    regio_store.spread(r.record, 1) AS spread_y,
    regio_store.slant(r.record) AS slant,
    ARRAY(SELECT regio_store.fourier(r.record, n) FROM generate_series(2, 5) n) AS fourier,
    regio_store.mean_colour(r.record) AS mean_colour,
    (SELECT colour FROM regio_store.colours(r.record) ORDER BY share DESC, place LIMIT 1) AS colour,
    (SELECT jsonb_object_agg(colour, round(share::numeric, 3)) FROM regio_store.colours(r.record)) AS colours
FROM regio_store.collection_files f JOIN regio_store.region_records r USING (image_id);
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

CREATE OR REPLACE VIEW regio.neighbours AS
SELECT f.collection, image_id, f.key, f.path, pair.region_id, pair.neighbour_id,
    regio_store.border_length(pair.border) AS border_length,
    greatest(regio_store.first_level(own), regio_store.first_level(other)) AS first_level,
    least(regio_store.last_level(own), regio_store.last_level(other)) AS last_level,
    regio_store.in_partition(own) AND regio_store.in_partition(other) AS in_partition
FROM regio_store.collection_files f JOIN regio_store.analyses a USING (image_id),
LATERAL (
    SELECT a.borders || '' AS borders, a.regions || '' AS regions,
        length(a.regions) / a.region_count AS size OFFSET 0
) p,
LATERAL (
    SELECT border, regio_store.border_region(border, side) AS region_id,
        regio_store.border_region(border, 1 - side) AS neighbour_id
    FROM generate_series(1, length(p.borders), 4) at, substr(p.borders, at, 4) border,
        (VALUES (0), (1)) AS sides (side)
) pair,
LATERAL (
    SELECT substr(p.regions, pair.region_id * p.size + 1, p.size) AS own,
        substr(p.regions, pair.neighbour_id * p.size + 1, p.size) AS other
) records;
COMMENT ON VIEW regio.neighbours IS
    'The adjacency graph of every pyramid level. Each two neighbours are listed both ways round.';
COMMENT ON COLUMN regio.neighbours.border_length IS 'Of the shared border; each side of the photo has length 1.';
COMMENT ON COLUMN regio.neighbours.first_level IS 'The finest level that both are on.';
COMMENT ON COLUMN regio.neighbours.last_level IS 'The coarsest level that both are on.';
COMMENT ON COLUMN regio.neighbours.in_partition IS 'Whether both are on the level that annotations shows.';

CREATE OR REPLACE VIEW regio.relations AS
SELECT f.collection, image_id, f.key, f.path, a.region_id AS region_a, b.region_id AS region_b,
    r.topology, r.left_of, r.right_of, r.above, r.below, r.near, r.inside, r.touching,
    r.shares_pixels AS kin,
    regio_store.in_partition(a.record) AND regio_store.in_partition(b.record) AS in_partition
FROM regio_store.collection_files f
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

CREATE OR REPLACE VIEW regio.label_relations AS
SELECT a.collection, a.image_id, a.key, a.path, a.label AS label_a, b.label AS label_b,
    a.region_id AS region_a, b.region_id AS region_b,
    r.topology, r.left_of, r.right_of, r.above, r.below, r.near, r.inside, r.touching
FROM regio_store.label_records a JOIN regio_store.label_records b USING (collection, image_id),
regio_store.relate(a.record, b.record) r
WHERE NOT a.all_levels AND NOT b.all_levels AND a.region_id <> b.region_id;
COMMENT ON VIEW regio.label_relations IS
    'As relations, for each two labels of the partition level: WHERE label_a = ''boat'' AND label_b = ''water'' AND topology = ''inside''.';

-- ==== For analysts ====

CREATE OR REPLACE VIEW regio.collections AS
SELECT c.name AS collection, split_part(c.version, ':', 1) AS profile, c.version, r.revision,
    c.labelled_revision
FROM regio_store.collections c JOIN regio_store.revisions r ON r.collection_id = c.id;
COMMENT ON VIEW regio.collections IS 'One row a collection.';
COMMENT ON COLUMN regio.collections.revision IS 'Rises with each edit of rules or classes.';
COMMENT ON COLUMN regio.collections.labelled_revision IS
    'Equal to revision once the server has relabelled every affected photo.';

CREATE OR REPLACE VIEW regio.classes AS
SELECT collection, name, synonyms, parent, coalesce(model, object_model) IS NOT NULL AS trained,
    coalesce(looks_for, name || synonyms) AS looks_for,
    coalesce(c.prior, (
        SELECT e.prior FROM regio_store.estimated_priors e
        WHERE (e.collection_id, e.class_id) = (c.collection_id, c.class_id)
    )) AS prior
FROM regio_store.classes c;
COMMENT ON VIEW regio.classes IS 'The classes that regions are labelled with.';
COMMENT ON COLUMN regio.classes.looks_for IS
    'The words that the model looks for. A curator may update them; null gives the name and synonyms.';
COMMENT ON COLUMN regio.classes.prior IS
    'The share of photos expected to show it. A curator may update it; null restores the estimate.';

CREATE FUNCTION regio_store.check_prior() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT (NEW.prior > 0 AND NEW.prior < 1) THEN
        RAISE check_violation USING MESSAGE = format(
            'the prior of %L is %s; it must be a share above 0 and below 1, such as 0.02 for 2%%',
            NEW.name, NEW.prior);
    ELSIF (SELECT version LIKE 'classic:%' FROM regio_store.collections WHERE id = NEW.collection_id)
    THEN
        RAISE check_violation USING MESSAGE = format(
            'collection %L has the profile classic, whose classes have no prior', NEW.collection);
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER check_prior BEFORE INSERT OR UPDATE OF prior ON regio_store.classes
FOR EACH ROW WHEN (NEW.prior IS NOT NULL) EXECUTE FUNCTION regio_store.check_prior();

CREATE FUNCTION regio_store.update_class() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (NEW.collection, NEW.name, NEW.synonyms, NEW.parent, NEW.trained)
        IS DISTINCT FROM (OLD.collection, OLD.name, OLD.synonyms, OLD.parent, OLD.trained)
    THEN
        RAISE feature_not_supported USING MESSAGE = 'only looks_for and prior can be changed here',
            HINT = '"regio classes" changes the rest.';
    ELSIF cardinality(NEW.looks_for) NOT BETWEEN 1 AND 30 OR array_ndims(NEW.looks_for) > 1
        OR EXISTS (
            SELECT FROM unnest(NEW.looks_for) word
            WHERE coalesce(length(btrim(word)), 0) NOT BETWEEN 1 AND 100
        )
    THEN
        RAISE check_violation USING MESSAGE = format(
            '%L must look for 1 to 30 words, each of 1 to 100 characters', OLD.name);
    END IF;
    UPDATE regio_store.classes SET looks_for = NEW.looks_for
    WHERE (collection, name) = (OLD.collection, OLD.name)
        AND NEW.looks_for IS DISTINCT FROM OLD.looks_for;
    UPDATE regio_store.classes SET prior = NEW.prior
    WHERE (collection, name) = (OLD.collection, OLD.name)
        AND NEW.prior IS DISTINCT FROM OLD.prior AND NEW.prior IS DISTINCT FROM prior;
    RETURN NEW;
END $$;

CREATE TRIGGER update_class INSTEAD OF UPDATE ON regio.classes
FOR EACH ROW EXECUTE FUNCTION regio_store.update_class();

CREATE OR REPLACE VIEW regio.images AS
SELECT c.name AS collection, f.id AS image_id, f.key, f.path, f.width, f.height, f.size AS bytes,
    f.taken, f.camera, f.metadata, f.indexed_at, f.taken_source, f.title, f.caption, f.keywords,
    f.rating
FROM regio_store.files f JOIN regio_store.collections c ON c.id = f.collection_id;
COMMENT ON VIEW regio.images IS 'One row a photo.';
COMMENT ON COLUMN regio.images.path IS 'Null for an upload.';
COMMENT ON COLUMN regio.images.width IS 'Of the upright photo, in pixels.';
COMMENT ON COLUMN regio.images.taken IS 'The local time when it was taken.';
COMMENT ON COLUMN regio.images.taken_source IS 'sidecar, exif, xmp, iptc, png, raw, takeout or name.';
COMMENT ON COLUMN regio.images.keywords IS 'From the file or its sidecar, like title, caption and rating.';
COMMENT ON COLUMN regio.images.rating IS '1 to 5 stars, or -1 for rejected; null if unrated.';
COMMENT ON COLUMN regio.images.metadata IS 'The JSON object that a program gave it.';

CREATE OR REPLACE VIEW regio.corrections AS
SELECT n.name AS collection, c.id AS correction_id, i.id AS image_id, coalesce(i.key, c.key) AS key,
    k.name AS label, c.taught IS NOT NULL AS teaches, c.orphaned, c.made_by, c.made_at
FROM regio_store.resolved_corrections c
JOIN regio_store.collections n ON n.id = c.collection_id
LEFT JOIN regio_store.images i ON i.id = c.listed_image_id
LEFT JOIN regio_store.classes k ON (k.collection_id, k.class_id) = (c.collection_id, c.class_id)
WHERE i.missing IS NOT TRUE;
COMMENT ON VIEW regio.corrections IS 'Labels that people have set. Each also applies to the copies of its photo.';
COMMENT ON COLUMN regio.corrections.label IS 'Null for "none of the classes".';
COMMENT ON COLUMN regio.corrections.image_id IS 'Null if the photo has been removed.';
COMMENT ON COLUMN regio.corrections.orphaned IS 'No photo has its pixels now, so it does not apply.';

-- A sparsevec's text is {index:value,...}/width, with indexes from 1.
CREATE VIEW regio_store.shares AS
SELECT f.*, split_part(entry, ':', 1)::integer - 1 AS class_id,
    split_part(entry, ':', 2)::double precision ^ 2 AS share
FROM regio_store.collection_files f JOIN regio_store.acpvs a USING (collection_id, image_id),
string_to_table(btrim(split_part(a.root::text, '/', 1), '{}'), ',') entry;

CREATE OR REPLACE VIEW regio.acpvs AS
SELECT s.collection, s.image_id, s.key, c.name AS label, s.share
FROM regio_store.shares s LEFT JOIN regio_store.classes c USING (collection_id, class_id);
COMMENT ON VIEW regio.acpvs IS
    'Annotation class probability vectors: one row for each class that a photo has. Its shares sum to 1.';
COMMENT ON COLUMN regio.acpvs.label IS 'Null for the unlabelled regions.';
COMMENT ON COLUMN regio.acpvs.share IS 'The class''s share of the photo''s regions (not of its area).';

CREATE OR REPLACE VIEW regio.contents AS
SELECT f.collection, image_id, f.key, f.path, c.name AS label, s.score::float8, s.count::integer
FROM regio_store.collection_files f
JOIN regio_store.class_scores s USING (collection_id, image_id)
JOIN regio_store.classes c USING (collection_id, class_id)
WHERE s.score >= 0.5::real;
COMMENT ON VIEW regio.contents IS
    'One row for each class that a photo shows: the matches of a search or a filter by that class.';
COMMENT ON COLUMN regio.contents.label IS 'A class counts those under it.';
COMMENT ON COLUMN regio.contents.score IS 'The probability that the photo shows it, from 0.5 up.';
COMMENT ON COLUMN regio.contents.count IS 'How many it shows; of background, how many separate patches.';

CREATE OR REPLACE VIEW regio.objects AS
SELECT f.collection, image_id, f.key, f.path, regio_store.region_id(o.record) AS object_id,
    c.name AS label, regio_store.candidate_probability(o.labels, 0) AS score,
    CASE WHEN regio_store.labels_corrected(o.labels) THEN 'correction' ELSE 'model' END AS source,
    regio_store.box_start(o.record, 0) AS x0, regio_store.box_start(o.record, 1) AS y0,
    regio_store.box_end(o.record, 0) AS x1, regio_store.box_end(o.record, 1) AS y1
FROM regio_store.collection_files f JOIN regio_store.labels l USING (collection_id, image_id)
CROSS JOIN LATERAL (
    SELECT substr(p.objects, n * p.size + 1, p.size) AS record, labels
    FROM (
        SELECT a.objects || '' AS objects, l.records || '' AS records, a.region_count,
            length(a.regions) / a.region_count AS size
        FROM regio_store.analyses a WHERE a.image_id = f.image_id OFFSET 0
    ) p, generate_series(0, length(p.objects) / p.size - 1) n,
    substr(p.records, (p.region_count + n) * regio_store.labels_size() + 1, regio_store.labels_size()) labels
    WHERE regio_store.label_count(labels) > 0 OFFSET 0
) o
JOIN regio_store.classes c ON c.collection_id = f.collection_id AND c.class_id = ANY(l.matches)
    AND c.class_id = regio_store.candidate_class_id(o.labels, 0);
COMMENT ON VIEW regio.objects IS
    'Whole things that match a class, each under its one best label. A photo has them after its closer look.';
COMMENT ON COLUMN regio.objects.object_id IS 'Its number within its photo, which follows on from the regions''.';
COMMENT ON COLUMN regio.objects.source IS 'model or correction.';
COMMENT ON COLUMN regio.objects.x0 IS
    'The box x0, y0, x1, y1 is in fractions of the upright photo, from its top left.';

-- Mirrors Vocabulary: a parent resolves to a class name, else a synonym, else a word with no class.
CREATE OR REPLACE VIEW regio.class_ancestors AS
WITH RECURSIVE
    words AS (
        SELECT DISTINCT ON (collection, lower(word)) collection, lower(word) AS word, name
        FROM regio_store.classes, unnest(name || synonyms) word
        ORDER BY collection, lower(word), word <> name, class_id DESC
    ),
    parents AS (
        SELECT c.collection, c.name, coalesce(w.name, c.parent) AS parent
        FROM regio_store.classes c
        LEFT JOIN words w ON (w.collection, w.word) = (c.collection, lower(c.parent))
        WHERE c.parent IS NOT NULL
    ),
    closure (collection, label, ancestor) AS (
        SELECT collection, name, name FROM regio_store.classes
        UNION
        SELECT c.collection, c.label, p.parent
        FROM closure c JOIN parents p ON (p.collection, p.name) = (c.collection, c.ancestor)
    )
SELECT collection, label, ancestor FROM closure;
COMMENT ON VIEW regio.class_ancestors IS
    'Each class with itself and with every parent above it. Join on collection and label to aggregate by ancestor.';

CREATE OR REPLACE VIEW regio.class_frequency AS
SELECT collection, label, images, coalesce(regions, 0) AS regions,
    coalesce(total / labelled, 0) AS mean_area, coalesce(total / photos, 0) AS area, count
FROM (
    SELECT c.collection, c.name AS label, count(*) AS images, sum(s.count) AS count
    FROM regio_store.classes c JOIN regio_store.class_scores s USING (collection_id, class_id)
    WHERE s.score >= 0.5::real GROUP BY 1, 2
) matches
LEFT JOIN (
    SELECT collection, label, count(*) AS labelled, sum(regions)::bigint AS regions, sum(area) AS total
    FROM (
        SELECT collection, ancestor AS label, count(DISTINCT region_id) AS regions,
            sum(area * weight) AS area
        FROM regio.annotations JOIN regio.class_ancestors USING (collection, label)
        GROUP BY collection, ancestor, image_id
    ) per_image
    GROUP BY collection, label
) per_class USING (collection, label)
JOIN (SELECT collection, count(*) AS photos FROM regio.images GROUP BY 1) sizes USING (collection);
COMMENT ON VIEW regio.class_frequency IS
    'How often each class occurs, and how large it is. Every column includes its descendants, so do not sum across rows.';
COMMENT ON COLUMN regio.class_frequency.images IS 'The photos that match it, as in contents.';
COMMENT ON COLUMN regio.class_frequency.count IS 'How many of it they show in all.';
COMMENT ON COLUMN regio.class_frequency.regions IS 'The regions with its label or a descendant''s, as in annotations.';
COMMENT ON COLUMN regio.class_frequency.mean_area IS 'Their mean share of the photos that have any.';
COMMENT ON COLUMN regio.class_frequency.area IS 'Their share of all the collection''s photos together.';

CREATE OR REPLACE VIEW regio.class_cooccurrence AS
SELECT p.collection, least(k.name, l.name) AS label_a, greatest(k.name, l.name) AS label_b, p.images
FROM (
    SELECT c.name AS collection, c.id AS collection_id, a AS class_id_a, b AS class_id_b, count(*) AS images
    FROM regio_store.collections c JOIN regio_store.labels photo ON photo.collection_id = c.id,
        unnest(matches) a, unnest(matches) b
    WHERE a < b GROUP BY 1, 2, 3, 4
) p
JOIN regio_store.classes k ON (k.collection_id, k.class_id) = (p.collection_id, p.class_id_a)
JOIN regio_store.classes l ON (l.collection_id, l.class_id) = (p.collection_id, p.class_id_b);
COMMENT ON VIEW regio.class_cooccurrence IS
    'How many photos match both of two classes. Each pair is listed once, with label_a < label_b.';

CREATE OR REPLACE VIEW regio.ambiguous_regions AS
SELECT a.collection, a.image_id, a.key, a.path, a.region_id, a.label, a.probability,
    b.name AS runner_up, next.probability AS runner_up_probability,
    a.probability - next.probability AS margin, a.area
FROM regio_store.label_records a
CROSS JOIN LATERAL (
    SELECT regio_store.candidate_class_id(a.labels, 1) AS class_id,
        regio_store.candidate_probability(a.labels, 1) AS probability
) next
JOIN regio_store.classes b ON (b.collection_id, b.class_id) = (a.collection_id, next.class_id)
WHERE NOT a.all_levels AND a.rank = 1 AND next.probability >= a.probability / 2;
COMMENT ON VIEW regio.ambiguous_regions IS
    'Labelled regions whose second class is at least half as probable as the first: the ones to check.';

CREATE OR REPLACE VIEW regio.rule_effects AS
SELECT r.collection, r.class_a, r.class_b, r.consistency, r.origin,
    coalesce(e.lowered, 0) AS candidates_lowered, coalesce(e.dropped, 0) AS labels_dropped,
    coalesce(e.images, 0) AS images
FROM regio.consistency_rules r
JOIN regio_store.classes a ON (a.collection, a.name) = (r.collection, r.class_a)
JOIN regio_store.classes b ON (b.collection, b.name) = (r.collection, r.class_b)
LEFT JOIN (
    SELECT collection, least(class_id, against) AS low, greatest(class_id, against) AS high,
        count(*) AS lowered, count(*) FILTER (WHERE dropped) AS dropped,
        count(DISTINCT image_id) FILTER (WHERE dropped) AS images
    FROM regio_store.candidate_records WHERE NOT all_levels AND against > 0 GROUP BY 1, 2, 3
) e ON (e.collection, e.low, e.high)
    = (r.collection, least(a.class_id, b.class_id), greatest(a.class_id, b.class_id));
COMMENT ON VIEW regio.rule_effects IS 'What each rule does to the stored photos.';
COMMENT ON COLUMN regio.rule_effects.candidates_lowered IS 'Class probabilities that it lowered.';
COMMENT ON COLUMN regio.rule_effects.labels_dropped IS 'Of those, the ones that would else be labels.';
COMMENT ON COLUMN regio.rule_effects.images IS 'Photos in which it dropped a label.';

-- Between unit vectors, sqrt(1 - inner product) is the Euclidean distance over sqrt(2), which is
-- exactly 0 for equal ones.
CREATE FUNCTION regio_store.hellinger(image_a bigint, image_b bigint) RETURNS double precision
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN (
    SELECT least((a.root <-> b.root) / sqrt(2), 1)
    FROM regio_store.acpvs a JOIN regio_store.acpvs b USING (collection_id)
    WHERE a.image_id = image_a AND b.image_id = image_b
);

CREATE OR REPLACE FUNCTION regio.hellinger(image_a bigint, image_b bigint) RETURNS double precision
LANGUAGE sql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS 'SELECT regio_store.hellinger(image_a, image_b)';
COMMENT ON FUNCTION regio.hellinger IS
    'The Hellinger distance, from 0 to 1, between the ACPVs of two photos of one collection; else null.';

CREATE FUNCTION regio_store.nearest_acpvs(owner integer, probe sparsevec, how_many integer)
RETURNS SETOF bigint LANGUAGE sql STABLE SET enable_sort = off
BEGIN ATOMIC
    (SELECT image_id FROM regio_store.acpvs WHERE collection_id = owner AND in_graph
    ORDER BY root <#> probe LIMIT how_many)
    UNION ALL
    (SELECT image_id FROM regio_store.acpvs WHERE collection_id = owner AND NOT in_graph
    ORDER BY root <#> probe LIMIT how_many);
END;

CREATE OR REPLACE FUNCTION regio.nearest_by_acpv(to_image bigint, how_many integer DEFAULT 20)
RETURNS TABLE (image_id bigint, key text, path text, distance double precision)
LANGUAGE plpgsql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own regio_store.acpvs := (SELECT a FROM regio_store.acpvs a WHERE a.image_id = to_image);
    near bigint[];
BEGIN
    IF own.image_id IS NULL THEN
        RAISE no_data_found USING MESSAGE = format('there is no photo with the id %s', to_image);
    END IF;
    -- Otherwise the HNSW scan stops at 40 rows. These settings last until the transaction ends.
    PERFORM set_config('hnsw.iterative_scan', 'relaxed_order', true),
        set_config('hnsw.ef_search', '200', true);
    near := ARRAY(SELECT regio_store.nearest_acpvs(own.collection_id, own.root, how_many + 200));
    IF cardinality(near) <= how_many THEN  -- the HNSW scan returned too few rows
        near := ARRAY(SELECT i.id FROM regio_store.files i WHERE i.collection_id = own.collection_id);
    END IF;
    RETURN QUERY
    SELECT f.id, f.key COLLATE "default", f.path, regio_store.hellinger(to_image, f.id)
    FROM regio_store.files f WHERE f.id = ANY(near) AND f.id <> to_image ORDER BY 4, 1 LIMIT how_many;
END $$;
COMMENT ON FUNCTION regio.nearest_by_acpv IS
    'The other photos of a photo''s collection that are nearest to it by Hellinger distance, nearest first.';
