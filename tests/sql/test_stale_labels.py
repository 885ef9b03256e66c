"""The query for stale labels, against a brute-force version in Python."""

import random
from itertools import combinations

import pytest

from regio_sql.session import compose_query

PAIRS = list(combinations(range(1, 13), 2))


@pytest.fixture
def session(app, trained_collection):
    """A transaction that is rolled back, so the relabeller never sees its changes."""
    with (
        app.database.open_session() as unbound,
        unbound.connection.transaction(force_rollback=True),
    ):
        query = "SELECT id FROM collections WHERE name = %s"
        (collection_id,) = unbound.connection.execute(query, [trained_collection.name]).fetchone()
        yield unbound.bind_collection(collection_id)


def set_history(session, changes, classes_revision, labelled_revision):
    """Set the rule history to `changes`, (revision, class id pair)s, and the revision to 100."""
    execute, collection_id = session.connection.execute, session.collection_id
    execute("DELETE FROM rule_changes WHERE collection_id = %s", [collection_id])
    session.connection.cursor().executemany(
        "INSERT INTO rule_changes (collection_id, revision, class_ids, class_a, class_b, origin,"
        " changed_by) VALUES (%s, %s, %s, '', '', 'manual', '')",
        [(collection_id, revision, list(pair)) for revision, pair in changes],
    )
    execute(
        "UPDATE revisions SET revision = 100, classes_revision = %s WHERE collection_id = %s",
        [classes_revision, collection_id],
    )
    execute(
        "UPDATE collections SET labelled_revision = %s WHERE id = %s",
        [labelled_revision, collection_id],
    )


def test_stale_labels_equal_the_brute_force_result(session):
    rng = random.Random(0)
    image_ids = session.fetch_column("select_id_page", after=0, count=100)
    for _ in range(40):
        changes = [(rng.randint(90, 100), rng.choice(PAIRS)) for _ in range(rng.randint(0, 30))]
        classes_revision, labelled_revision = rng.randint(85, 95), rng.randint(85, 100)
        set_history(session, changes, classes_revision, labelled_revision)
        expected = []
        for image_id in image_ids:
            revision, candidates = rng.randint(88, 100), rng.sample(range(1, 13), rng.randint(0, 6))
            session.connection.execute(
                "UPDATE labels SET revision = %s, candidates = %s WHERE image_id = %s",
                [revision, candidates, image_id],
            )
            has_changed_rule = any(
                changed_at > max(revision, labelled_revision) and set(pair) <= set(candidates)
                for changed_at, pair in changes
            )
            if labelled_revision < 100 and (revision < classes_revision or has_changed_rule):
                expected.append(image_id)
        assert session.fetch_column("select_stale_label_ids", after=0, count=100) == expected
        assert session.fetch_value("count_stale_labels") == len(expected)


def test_changed_rules_are_read_once_and_not_once_per_photo(session):
    set_history(session, [(100, pair) for pair in PAIRS], classes_revision=0, labelled_revision=0)
    query = compose_query("count_stale_labels", session.collection_id, None).as_string()
    plan = session.connection.execute(f"EXPLAIN ANALYZE {query}").fetchall()
    (scan,) = (line for (line,) in plan if " on rule_changes " in line)
    assert "loops=1)" in scan
    assert not any("Join Filter" in line and "candidates" in line for (line,) in plan)
