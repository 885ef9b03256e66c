"""The table regio.consistency_rules as a curator uses it, against a running server."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import regio
from tests.synthetic_photos import PHOTOS_PER_SCENE, generate_photo, read_labels

INSERT_RULE = (
    "INSERT INTO regio.consistency_rules (collection, class_a, class_b, consistency) "
    "VALUES (%s, %s, %s, %s)"
)


@pytest.fixture
def curator(client):
    with psycopg.connect(client.database_url("curator"), autocommit=True) as connection:
        yield connection


def has_both_labels(regions, a="snow", b="elephant"):
    return {a, b} <= {label for region in regions for label in region}


def fetch_label_records(sql, collection):
    return sql.execute(
        "SELECT key, records, root::text FROM regio.images "
        "JOIN regio_store.labels USING (image_id) JOIN regio_store.acpvs USING (image_id) "
        "WHERE collection = %s ORDER BY key",
        [collection.name],
    ).fetchall()


def test_an_insert_relabels_and_a_delete_restores_exactly(trained_collection, curator, sql):
    before = fetch_label_records(sql, trained_collection)
    assert sum(map(has_both_labels, read_labels(trained_collection).values())) == PHOTOS_PER_SCENE
    curator.execute(INSERT_RULE, [trained_collection.name, "snow", "elephant", 0])
    trained_collection.wait()
    assert not any(map(has_both_labels, read_labels(trained_collection).values()))

    after = trained_collection.annotate(trained_collection.image("album/odd/0.png").id)
    (dropped_label,) = {c.name for r in after.regions for c in r.candidates if c.dropped}
    assert dropped_label not in after.acpv
    assert "album/odd/0.png" not in [hit.key for hit in trained_collection.search(dropped_label)]

    curator.execute(
        "DELETE FROM regio.consistency_rules WHERE collection = %s", [trained_collection.name]
    )
    trained_collection.wait()
    assert fetch_label_records(sql, trained_collection) == before


def test_only_affected_photos_are_rewritten(trained_collection, curator, sql):
    query = (
        "SELECT image_id, revision, candidates @> ARRAY(SELECT class_id FROM regio_store.classes "
        "WHERE collection = %(name)s AND name IN ('snow', 'elephant')) "
        "FROM regio_store.labels JOIN regio.images USING (image_id) WHERE collection = %(name)s"
    )
    before = set(sql.execute(query, {"name": trained_collection.name}))
    curator.execute(INSERT_RULE, [trained_collection.name, "snow", "elephant", 0])
    trained_collection.wait()
    untouched = before & set(sql.execute(query, {"name": trained_collection.name}))
    assert untouched == {row for row in before if not row[2]} != set()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["snow", "unicorn", 0], "no class 'unicorn'"),
        (["snow", "sky", 1.5], "from 0 to 1, not 1.5"),
        (["snow", "sky", float("nan")], "not NaN"),
        (["snow", "Snow", 0], "two different classes"),
    ],
)
def test_invalid_rule_is_rejected_with_specific_message(
    trained_collection, curator, values, message
):
    with pytest.raises(psycopg.IntegrityError, match=message):
        curator.execute(INSERT_RULE, [trained_collection.name, *values])


def test_rule_pair_is_unordered(trained_collection, curator):
    curator.execute(INSERT_RULE, [trained_collection.name, "snow", "elephant", 0])
    with pytest.raises(psycopg.errors.UniqueViolation):
        curator.execute(INSERT_RULE, [trained_collection.name, "Elephant", "snow", 0.5])
    trained_collection.rules.set("elephant", "snow", 0.5)
    assert [(rule.class_a, rule.consistency) for rule in trained_collection.rules] == [
        ("snow", 0.5)
    ]
    trained_collection.rules.remove("elephant", "snow")
    assert list(trained_collection.rules) == []


def test_uncommitted_edit_has_no_effect_and_does_not_block(trained_collection, curator):
    before = read_labels(trained_collection)
    with curator.transaction(force_rollback=True):
        curator.execute(INSERT_RULE, [trained_collection.name, "snow", "elephant", 0])
        assert trained_collection.upload({"new": generate_photo("odd", 77)}).added == 1
    trained_collection.wait()
    assert has_both_labels(read_labels(trained_collection)["new"])
    assert read_labels(trained_collection).items() >= before.items()


def test_copy_update_and_history(trained_collection, curator):
    columns = "regio.consistency_rules (collection, class_a, class_b, consistency)"
    with curator.cursor().copy(f"COPY {columns} FROM STDIN (FORMAT csv)") as copy:
        copy.write(
            f"{trained_collection.name},snow,elephant,0.5\n{trained_collection.name},sky,bus,0.9\n"
        )
    where = "WHERE collection = %s AND (class_a, class_b) = ('snow', 'elephant')"
    curator.execute(
        f"UPDATE regio.consistency_rules SET consistency = 0 {where}", [trained_collection.name]
    )
    trained_collection.wait()
    assert not any(map(has_both_labels, read_labels(trained_collection).values()))
    history = curator.execute(
        f"SELECT old_consistency, new_consistency, changed_by FROM regio.rule_history {where} "
        "ORDER BY change_id",
        [trained_collection.name],
    ).fetchall()
    assert [row[:2] for row in history[-2:]] == [(None, 0.5), (0.5, 0)]
    assert history[-1][2].startswith("regio_curator (")


def test_training_preserves_manual_rules_and_deletions(
    photos, training_directory, curator, request
):
    photos.train(training_directory)
    assert not list(photos.rules)  # the classifier makes no errors that a rule would correct
    request.getfixturevalue("keep_all_rules")
    photos.train(training_directory)
    assert photos.rules.learn()[0] == list(photos.rules)
    first, second, *rest = photos.rules
    assert {rule.origin for rule in (first, second, *rest)} == {"learned"}
    curator.execute(INSERT_RULE, [photos.name, first.class_b, first.class_a, 0.77])
    photos.rules.remove(second.class_a, second.class_b)
    photos.train(training_directory)
    manual = regio.rules.Rule(first.class_b, first.class_a, 0.77, "manual")
    assert set(photos.rules) == {manual, *rest}


def test_edits_concurrent_with_ingestion_match_fresh_index(
    client, trained_collection, training_directory, album_directory, sql
):
    uploads = {f"extra/{index}": generate_photo("odd", 500 + index) for index in range(40)}

    def edit_rule(pair):
        with psycopg.connect(client.database_url("curator"), autocommit=True) as connection:
            while not ingestion.done():
                connection.execute(INSERT_RULE, [trained_collection.name, *pair, 0])
                connection.execute(
                    "DELETE FROM regio.consistency_rules WHERE (collection, class_a) = (%s, %s)",
                    [trained_collection.name, pair[0]],
                )
            connection.execute(INSERT_RULE, [trained_collection.name, *pair, 0.1])

    pairs = [("snow", "elephant"), ("sky", "bus")]
    with ThreadPoolExecutor(3) as pool:
        ingestion = pool.submit(trained_collection.upload, uploads)
        list(pool.map(edit_rule, pairs))
    trained_collection.wait()

    fresh = client.collection(f"{trained_collection.name}-fresh", create=True, profile="classic")
    fresh.train(training_directory)
    fresh.rules.edit(remove=[(rule.class_a, rule.class_b) for rule in fresh.rules])
    fresh.rules.edit(trained_collection.rules)
    fresh.index(album_directory)
    fresh.upload(uploads)
    assert fetch_label_records(sql, trained_collection) == fetch_label_records(sql, fresh)


def test_dry_run_predicts_edit_effect(trained_collection):
    before = read_labels(trained_collection)
    effect = trained_collection.rules.set("snow", "elephant", 0, dry_run=True)
    assert (read_labels(trained_collection), list(trained_collection.rules)) == (before, [])
    trained_collection.rules.set("snow", "elephant", 0)
    after = read_labels(trained_collection)
    changed = [sum(a != b for a, b in zip(before[k], after[k], strict=True)) for k in before]
    assert (effect.labels, effect.photos) == (sum(changed), sum(map(bool, changed)))
    assert effect.photos >= PHOTOS_PER_SCENE


def test_offline_edit_is_applied_at_next_start(
    create_database, tmp_path, training_directory, album_directory
):
    from regio_api.discovery import ServerSettings
    from regio_server.lifecycle.process import run_server

    settings = ServerSettings(str(tmp_path), create_database())
    with run_server(settings, on_demand=False), regio.open(**vars(settings)) as client:
        photos = client.collection(create=True, profile="classic")
        photos.train(training_directory)
        photos.index(album_directory / "odd")
        assert all(map(has_both_labels, read_labels(photos).values()))
    with psycopg.connect(settings.database, autocommit=True) as connection:
        connection.execute("TRUNCATE regio.consistency_rules")
        connection.execute(INSERT_RULE, ["photos", "snow", "elephant", 0])
    with (
        run_server(settings, on_demand=False, search_only=True),
        regio.open(**vars(settings)) as client,
    ):
        assert client.collection().status().pending == PHOTOS_PER_SCENE
    with run_server(settings, on_demand=False), regio.open(**vars(settings)) as client:
        client.collection().wait()
        assert not any(map(has_both_labels, read_labels(client.collection()).values()))
        assert client.collection().status().pending == 0
