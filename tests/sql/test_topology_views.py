import itertools

import numpy as np
import pytest
from psycopg.rows import namedtuple_row

from regio_indexer.describe.colours import COLOUR_NAMES, FRACTION_SCALE
from regio_indexer.describe.geometry import (
    BORDER_LENGTH_SCALE,
    COORDINATE_SCALE,
    CORRELATION_SCALE,
    STD_SCALE,
    measure_regions,
)
from regio_indexer.describe.topology import has_region
from regio_server.search.spatial.relations import RELATION_FUNCTIONS
from tests.synthetic_photos import generate_photo
from tests.synthetic_regions import classify_relation, parse_pyramid

# Contains all eight topological relations.
PYRAMID = parse_pyramid(
    "aaaaabbbbe accaabbbbe aaadaffffe aaaaafdfge hhhhhfffge", "ac b d e f g h", "acb d efg h"
)


@pytest.fixture
def execute_query(sql):
    return lambda query, *values: sql.cursor(row_factory=namedtuple_row).execute(query, values)


@pytest.fixture
def stored_geometry(photos, sql):
    """(image id, geometry) of a photo whose stored geometry is replaced by that of `PYRAMID`."""
    photos.upload({"drawn": generate_photo("street", 0)})
    (image,) = photos.images()
    pixels = np.random.default_rng(0).integers(0, 256, (*PYRAMID.leaves.shape, 3), np.uint8)
    geometry = measure_regions(PYRAMID, pixels)
    sql.execute(
        "UPDATE regio_store.analyses SET region_count = %s, regions = %s, borders = %s,"
        " descriptors = '' WHERE image_id = %s",
        [len(geometry.regions), geometry.regions.tobytes(), geometry.borders.tobytes(), image.id],
    )
    yield image.id, geometry
    sql.execute("DELETE FROM regio_store.images WHERE id = %s", [image.id])


def test_regions_view_matches_geometry(stored_geometry, execute_query):
    image_id, geometry = stored_geometry
    rows = execute_query(
        "SELECT * FROM regio.regions WHERE image_id = %s ORDER BY region_id", image_id
    )
    for row, region in zip(rows, geometry.regions, strict=True):
        assert (row.key, row.region_id) == ("drawn", region["number"])
        assert row.parent_id == (None if region["parent"] == 255 else region["parent"])
        assert [row.first_level, row.last_level] == PYRAMID.level_ranges[row.region_id].tolist()
        assert row.in_partition == region["counted"]
        coordinates = [row.area, row.x0, row.y0, row.x1, row.y1, row.centre_x, row.centre_y]
        assert coordinates == pytest.approx(
            np.r_[region["area"], region["box"], region["centre"]] / COORDINATE_SCALE
        )
        assert [row.spread_x, row.spread_y] == pytest.approx(region["spread"] / STD_SCALE)
        assert row.slant == pytest.approx(region["slant"] / CORRELATION_SCALE)
        assert row.fourier == pytest.approx(region["fourier"] / FRACTION_SCALE)
        assert row.mean_colour == "#" + region["mean"].tobytes().hex()
        assert row.colour == COLOUR_NAMES[region["colours"].argmax()]
        shares = [row.colours.get(name, 0) for name in COLOUR_NAMES]
        assert shares == pytest.approx(region["colours"] / FRACTION_SCALE, abs=1e-3)


def test_neighbours_view_matches_borders(stored_geometry, execute_query):
    image_id, geometry = stored_geometry
    rows = execute_query("SELECT * FROM regio.neighbours WHERE image_id = %s", image_id).fetchall()
    lengths = {(a, b): length / BORDER_LENGTH_SCALE for a, b, length in geometry.borders.tolist()}
    lengths |= {(b, a): length for (a, b), length in lengths.items()}
    assert {(row.region_id, row.neighbour_id): row.border_length for row in rows} == lengths
    for row in rows:
        shared_levels = [
            level
            for level in range(3)
            if PYRAMID.select_level(level)[[row.region_id, row.neighbour_id]].all()
        ]
        assert (row.first_level, row.last_level) == (shared_levels[0], shared_levels[-1])
        assert row.in_partition == (PYRAMID.partition_level in shared_levels)


def test_relations_view_matches_search_relations(stored_geometry, execute_query):
    image_id, geometry = stored_geometry
    regions = geometry.regions
    query = "SELECT * FROM regio.relations WHERE image_id = %s ORDER BY region_a, region_b"
    rows = execute_query(query, image_id).fetchall()
    assert len({row.topology for row in rows}) == 8
    for row, pair in zip(rows, itertools.permutations(range(len(regions)), 2), strict=True):
        a, b = regions[[pair[0]]], regions[[pair[1]]]
        assert row.topology == classify_relation(regions, *pair)
        assert (row.kin, row.touching) == (
            has_region(a["sharing"], b),
            has_region(a["neighbours"], b),
        )
        for name in ("left of", "right of", "above", "below", "near", "inside"):
            degree = getattr(row, name.replace(" ", "_"))
            assert degree == pytest.approx(RELATION_FUNCTIONS[name](a, b)[0], abs=1e-5)


def test_analyst_can_query_label_relations(trained_collection, sql, execute_query):
    sql.execute("SET ROLE regio_analyst")
    query = """
        SELECT DISTINCT key FROM regio.label_relations
        WHERE collection = %s AND label_a = %s AND label_b = %s AND above > 0.7 AND touching
    """
    streets = {(image.key,) for image in trained_collection.images() if "/street/" in image.key}
    assert set(execute_query(query, trained_collection.name, "sky", "grass")) == streets
    assert not execute_query(query, trained_collection.name, "grass", "sky").fetchall()
    for view in ("regions", "neighbours", "relations"):
        assert execute_query(
            f"SELECT * FROM regio.{view} WHERE collection = %s LIMIT 1", trained_collection.name
        ).fetchall()
