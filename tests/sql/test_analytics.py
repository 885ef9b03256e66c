"""The public views and functions, queried with the analyst role."""

import re
from collections import Counter
from itertools import combinations
from math import sqrt
from pathlib import Path

import psycopg
import pytest

from regio_api.v1.collections_pb2 import SummariseRequest
from tests.synthetic_photos import PHOTOS_PER_SCENE, SCENES, generate_photo, read_labels

DOCS = Path(__file__).parents[2] / "docs" / "sql.md"


@pytest.fixture
def fetch_rows(client, trained_collection):
    with psycopg.connect(client.database_url(), autocommit=True) as connection:
        yield lambda query, *parameters: connection.execute(
            query, [trained_collection.name, *parameters]
        ).fetchall()


def test_annotations_view_matches_partition_labels(trained_collection, fetch_rows):
    rows = fetch_rows(
        "SELECT key, region_id, label, probability, area, x0, y0, x1, y1 FROM regio.annotations "
        "WHERE collection = %s ORDER BY image_id, region_id, rank"
    )
    assert rows == [
        (annotation.image.key, region.id, label.name, label.probability, region.area, *region.box)
        for annotation in trained_collection.annotations()
        for region in annotation.regions
        for label in region.candidates[: len(region.labels)]
    ]
    total_areas = fetch_rows(
        "SELECT sum(area * weight) FROM regio.annotations WHERE collection = %s GROUP BY image_id"
    )
    assert [total for (total,) in total_areas] == pytest.approx(
        [1] * PHOTOS_PER_SCENE * len(SCENES), abs=1e-3
    )


def test_counts_are_not_duplicated_across_levels(trained_collection, fetch_rows):
    photo_labels = [
        sorted({label for region in regions for label in region})
        for regions in read_labels(trained_collection).values()
    ]
    assert dict(
        fetch_rows("SELECT label, images FROM regio.class_frequency WHERE collection = %s")
    ) == Counter(label for labels in photo_labels for label in labels)
    pairs = fetch_rows(
        "SELECT label_a, label_b, images FROM regio.class_cooccurrence WHERE collection = %s"
    )
    assert {(a, b): count for a, b, count in pairs} == Counter(
        pair for labels in photo_labels for pair in combinations(labels, 2)
    )
    ((area,),) = fetch_rows("SELECT sum(area) FROM regio.class_frequency WHERE collection = %s")
    assert area == pytest.approx(1, abs=1e-3)


def test_a_parent_includes_its_descendants_in_every_column(client, trained_collection, fetch_rows):
    columns = "label, images, regions, area, mean_area"
    frequency_query = f"SELECT {columns} FROM regio.class_frequency WHERE collection = %s"
    before = {label: values for label, *values in fetch_rows(frequency_query)}
    trained_collection.classes.add("plant", synonyms=["vegetation"], parent="nature")
    trained_collection.classes.add("grass", parent="Vegetation")
    trained_collection.classes.add("sand", parent="grass")
    ancestors = fetch_rows(
        "SELECT ancestor FROM regio.class_ancestors WHERE collection = %s AND label = 'sand'"
    )
    assert sorted(ancestors) == [("grass",), ("nature",), ("plant",), ("sand",)]

    after = {label: values for label, *values in fetch_rows(frequency_query)}
    images, regions, area, _ = (a + b for a, b in zip(before["grass"], before["sand"], strict=True))
    total_area = area * PHOTOS_PER_SCENE * len(SCENES)
    assert after["plant"] == pytest.approx([images, regions, area, total_area / images])
    assert (after["grass"], after["sand"]) == (
        pytest.approx(after["plant"]),
        pytest.approx(before["sand"]),
    )

    summary = client._connection.call_unary(
        client._connection.collections.Summarise,
        SummariseRequest(collection=trained_collection.name),
    )
    assert {row.label: (row.images, row.area) for row in summary.frequencies} == {
        label: pytest.approx((values[0], values[2])) for label, values in after.items()
    }
    documented_query = re.search(r"```sql\n([^`]*class_ancestors[^`]*)```", DOCS.read_text())[1]
    shares = [share for _, share in fetch_rows(documented_query.replace("'photos'", "%s"))]
    assert (len(shares), sum(shares)) == (images, pytest.approx(total_area))


def test_acpv_view_and_hellinger_distances(trained_collection, fetch_rows):
    acpvs = {
        annotation.image.id: annotation.acpv
        for annotation in trained_collection.annotations(masks=False)
    }
    first = min(acpvs)
    shares = fetch_rows(
        "SELECT label, share FROM regio.acpvs WHERE collection = %s AND image_id = %s", first
    )
    assert dict(shares) == pytest.approx(acpvs[first])

    def compute_distance(other):
        overlap = sum(sqrt(s * acpvs[other].get(label, 0)) for label, s in acpvs[first].items())
        return sqrt(max(1 - overlap, 0))

    nearest = fetch_rows(
        "SELECT image_id, distance, regio.hellinger(image_id, image_id) "
        "FROM (SELECT %s::text) c, regio.nearest_by_acpv(%s, 100)",
        first,
    )
    assert {row[0] for row in nearest} == acpvs.keys() - {first}
    assert [row[1] for row in nearest] == pytest.approx(
        sorted(compute_distance(row[0]) for row in nearest), abs=1e-4
    )
    assert {row[2] for row in nearest} == {0}


def test_rule_effects_view_matches_dry_run(trained_collection, fetch_rows):
    effect = trained_collection.rules.set("snow", "elephant", 0, dry_run=True)
    trained_collection.rules.set("snow", "elephant", 0)
    assert fetch_rows(
        "SELECT labels_dropped, images FROM regio.rule_effects WHERE collection = %s"
    ) == [(effect.labels, effect.photos)]


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        ("analyst", "DELETE FROM regio.consistency_rules"),
        ("analyst", "SELECT * FROM regio_store.tokens"),
        ("curator", "SELECT * FROM regio_store.tokens"),
        ("curator", "DELETE FROM regio.classes"),
        ("curator", "DELETE FROM regio_store.rule_changes"),
    ],
)
def test_roles_have_least_privilege(client, role, statement):
    with (
        psycopg.connect(client.database_url(role)) as connection,
        pytest.raises(psycopg.errors.InsufficientPrivilege),
    ):
        connection.execute(statement)


def test_every_public_view_is_commented_and_documented(sql):
    views = sql.execute(
        "SELECT relname, obj_description(oid, 'pg_class') FROM pg_class "
        "WHERE relnamespace = 'regio'::regnamespace AND relkind IN ('v', 'r')"
    ).fetchall()
    assert [name for name, comment in views if not comment] == []
    assert [name for name, _ in views if f"`{name}`" not in DOCS.read_text()] == []


def test_documented_queries_return_rows(client, trained_collection):
    trained_collection.upload({"mine": generate_photo("street", 1)}, {"mine": {"album": "Rome"}})
    trained_collection.rules.set("snow", "elephant", 0)
    questions = DOCS.read_text().partition("## Ten questions")[2]
    queries = re.findall(r"```sql\n(.*?)```", questions, re.DOTALL)
    assert len(queries) == 10
    with psycopg.connect(client.database_url()) as connection:
        answers = [
            connection.execute(query.replace("'photos'", f"'{trained_collection.name}'")).fetchall()
            for query in queries
        ]
    ambiguous_index = next(
        index for index, query in enumerate(queries) if "ambiguous_regions" in query
    )
    assert [
        index for index, rows in enumerate(answers) if not rows and index != ambiguous_index
    ] == []
