"""Index recall in collections with deleted rows and many identical vectors."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from pgvector import Bit, SparseVector

from regio_indexer.store import maintenance
from regio_server.context.request_context import RequestContext
from regio_server.images.filters import ImageFilter, build_filter_parameters
from regio_server.search import plan
from regio_server.search.recall import budgets, sources
from regio_server.search.recall.candidates import CandidateRetriever
from regio_server.search.recall.stage_log import StageLog
from regio_sql import database as databases
from regio_sql import vector_index
from regio_sql.database import Database
from regio_sql.session import Session
from regio_sql.vector_tables import ACPVS, PHOTO_CODES, REGION_CODES
from tests.servers import run_in_process_server
from tests.synthetic_photos import SCENES, encode_image, render_scene

PHOTO_COUNT, TOP_K = 300, 5


def generate_files(seeds):
    return {
        f"{seed % 2}/{seed}": encode_image(render_scene(list(SCENES)[seed % 3], seed)[0][::2, ::2])
        for seed in seeds
    }


@contextmanager
def force_vacuum():
    fetch_value = Session.fetch_value
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Session,
            "fetch_value",
            lambda session, name, **kwargs: (
                name == "needs_vacuum" or fetch_value(session, name, **kwargs)
            ),
        )
        yield


@contextmanager
def open_search_filter(app, photos, **filters):
    with RequestContext(app, "test").open_read_transaction(photos.name) as (session, collection):
        parameters = build_filter_parameters(session, collection.vocabulary, ImageFilter(**filters))
        yield sources.SearchFilter(session, parameters, 10**6)


@pytest.fixture
def small_budget(monkeypatch):
    """Simulate a large collection: force index scans and rescore a small fraction."""
    rescore = budgets.CandidateBudget.compute_rescore_count
    monkeypatch.setattr(sources, "EXACT_SCAN_RATIO", 0)
    monkeypatch.setattr(
        budgets.CandidateBudget,
        "compute_rescore_count",
        lambda budget, *size: rescore(budget * 0.2, *size),
    )


@pytest.fixture(scope="module")
def churned(app, client, training_directory):
    """A collection in which a third of the photos were deleted, vacuumed and replaced."""
    photos = client.collection("churned", create=True, profile="classic")
    photos.train(training_directory)
    photos.upload(first := generate_files(range(PHOTO_COUNT)))
    photos.remove(*np.random.default_rng(0).permutation(list(first))[: PHOTO_COUNT // 3].tolist())
    with force_vacuum():
        app.database.reindex_and_vacuum(
            RequestContext(app, "test").load_collection(photos.name).row.id
        )
    photos.upload(generate_files(range(PHOTO_COUNT, PHOTO_COUNT + PHOTO_COUNT // 3)))
    photos.wait()
    return photos


def build_example_queries(photos, **options):
    return [{"like": image.id, **options} for image in list(photos.images())[:: PHOTO_COUNT // 6]]


def measure_recall(photos, queries, directory=None):
    is_top_k = []
    for query in queries:
        threshold = photos.search(limit=3 * PHOTO_COUNT, folder=directory, **query)[TOP_K - 1].score
        hits = photos.search(limit=TOP_K, folder=directory, **query)
        assert len(hits) == TOP_K and all(hit.key.startswith(directory or "") for hit in hits)
        is_top_k += [hit.score >= threshold * (1 - 1e-3) for hit in hits]
    return np.mean(is_top_k)


QUERIES = {
    "photo": lambda photos: build_example_queries(photos, method="global"),
    "region": lambda photos: build_example_queries(photos, region=0),
    "name": lambda _: [{"text": name} for name in ("bus", "sky", "snow", "elephant")],
    "arrangement": lambda _: [
        {"where": where}
        for where in ("bus above grass", "sky and not bus", "elephant on sand", "bus or snow")
    ],
}


@pytest.mark.parametrize(("folder", "few"), [(None, 0), ("1", 1), ("1", 1000)])
@pytest.mark.parametrize("kind", QUERIES)
def test_recall_matches_exhaustive_rescoring(churned, small_budget, monkeypatch, kind, folder, few):
    monkeypatch.setattr(sources, "MAX_FILTER_FIRST_COUNT", few)
    assert measure_recall(churned, QUERIES[kind](churned), folder) >= 0.9


def test_default_profile_recall_matches_exhaustive_rescoring(
    tmp_path, create_database, siglip_checkpoint, detector_checkpoint, small_budget, monkeypatch
):
    monkeypatch.setattr(plan, "MIN_PHOTOS_FOR_EXPANSION", 0)
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with run_in_process_server(tmp_path, create_database(), **models) as client:
        photos = client.collection("learned", create=True, classes=["bus", "sky"])
        photos.upload(generate_files(range(PHOTO_COUNT * 2 // 3)))
        photos.look_closer()
        texts = [{"text": text} for text in ("bus", "tram", "a tram at night")]
        for queries in (
            build_example_queries(photos),
            build_example_queries(photos, region=0),
            texts,
        ):
            assert measure_recall(photos, queries) >= 0.8
        stages = photos.search("tram", limit=TOP_K, explain=True).stages
    assert {"fetch", "prefilter", "rescore"} <= {stage.name for stage in stages}
    assert sum(stage.photos for stage in stages if stage.name == "rescore") < PHOTO_COUNT * 2 // 3


def test_matches_first_strategy_gives_same_spatial_results(churned, monkeypatch):
    for where, limit in (("bus above grass", 5), ("bus and grass", 5), ("bus and sky", 250)):
        monkeypatch.setattr(sources, "MATCHES_FIRST_THRESHOLD", 10**6)
        expected = churned.search(where=where, limit=limit)
        monkeypatch.setattr(sources, "MATCHES_FIRST_THRESHOLD", 1)
        actual = churned.search(where=where, limit=limit)
        assert expected and [hit.id for hit in actual] == [hit.id for hit in expected]
        assert actual.matches == expected.matches


@pytest.mark.parametrize("matches_first", [1, 10**6])
@pytest.mark.parametrize("where", ["small sky", "grass above bus", "bus left of grass"])
def test_rare_arrangement_triggers_further_rescoring(churned, monkeypatch, where, matches_first):
    expected = churned.search(where=where, limit=3 * PHOTO_COUNT)[:TOP_K]
    monkeypatch.setattr(sources, "MATCHES_FIRST_THRESHOLD", matches_first)
    monkeypatch.setattr(budgets.CandidateBudget, "compute_rescore_count", lambda *_: 16)
    actual = churned.search(where=where, limit=TOP_K, explain=True)
    assert [hit.score for hit in actual] == [hit.score for hit in expected]
    assert [stage.name for stage in actual.stages].count("rescore") > 1


CODE = np.zeros(96, np.uint8)
SOURCES = {
    "acpvs_{}_hnsw": sources.make_acpv_source({1: 1.0}, budgets.PAGE_ONLY),
    "photo_codes_{}_hnsw": sources.make_photo_source(CODE, budgets.PAGE_ONLY),
    "region_codes_{}_hnsw": sources.make_region_source(CODE, budgets.PAGE_ONLY),
}


@pytest.mark.parametrize("folder", ["", "1"])
@pytest.mark.parametrize("index", SOURCES)
def test_each_vector_source_uses_its_index(app, churned, monkeypatch, index, folder):
    monkeypatch.setattr(sources, "MAX_FILTER_FIRST_COUNT", 1)
    with open_search_filter(app, churned, directory=folder) as search_filter:

        def count_scans():
            query = "SELECT pg_stat_get_xact_numscans(%s::regclass)"
            name = index.format(search_filter.session.collection_id)
            return search_filter.session.connection.execute(query, [name]).fetchone()

        before = count_scans()
        assert CandidateRetriever(search_filter, set(), StageLog()).retrieve_candidates(
            [SOURCES[index]], 20
        )
        assert count_scans() > before


def test_neighbour_expansion_returns_unseen_similar_photos(app, churned, small_budget):
    street = churned.search("bus", limit=200, min_score=0.5)
    with open_search_filter(app, churned) as search_filter:
        search_filter.photo_count = PHOTO_COUNT
        retriever = CandidateRetriever(search_filter, {street[1].id}, StageLog())
        first, second = (retriever.expand_neighbours([street[0].id], None) for _ in range(2))
    assert first and set(first) <= {hit.id for hit in street} - {street[1].id}
    assert not second


def test_duplicate_and_exhausted_sources_are_queried_once(app, churned, monkeypatch):
    def build_sources():
        return [
            sources.make_photo_source(CODE.copy(), budgets.PAGE_ONLY),
            replace(sources.build_colour_source(np.eye(11)[0]), budget=budgets.PAGE_ONLY),
            sources.ClassScoreSource(
                name="class 1", required=[sources.ClassCountConstraint(1)], budget=budgets.PAGE_ONLY
            ),
        ]

    def record_query(session, name, **parameters):
        if session.connection is search_filter.session.connection:  # not a background thread's
            query_names.append(name)
        return select_columns(session, name, **parameters)

    query_names, select_columns, stages = [], Session.fetch_columns, StageLog()
    with open_search_filter(app, churned) as search_filter:
        search_filter.photo_count = PHOTO_COUNT
        expected = CandidateRetriever(search_filter, set(), StageLog()).retrieve_candidates(
            build_sources(), 20
        )
        monkeypatch.setattr(Session, "fetch_columns", record_query)
        retriever = CandidateRetriever(search_filter, set(), stages)
        assert retriever.retrieve_candidates(build_sources() + build_sources(), 20) == expected
        assert query_names == ["search_exact", "search_exact_colours", "select_top_by_class"]
        assert len(stages) == 3
        assert (
            len(expected + retriever.retrieve_candidates(build_sources(), 20, depth_factor=100))
            == PHOTO_COUNT
        )
        assert retriever.retrieve_candidates(build_sources(), 20, depth_factor=200) == []
        assert len(query_names) == 6


def test_duplicate_clusters_leave_no_vector_unreachable(app, photos, training_directory, sql):
    photos.train(training_directory)
    blank, burst = np.full((24, 32, 3), 255, np.uint8), render_scene("safari", 1)[0][::4, ::4]
    noise = np.random.default_rng(0).integers(0, 3, (120, *burst.shape), np.uint8)
    files = {f"blank/{index}": encode_image(blank) for index in range(120)}
    files |= {
        f"burst/{index}": encode_image(burst // 3 * 3 + offsets)
        for index, offsets in enumerate(noise)
    }
    photos.upload(files | generate_files(range(60)))
    photos.remove(*(f"{group}/{index}" for group in ("blank", "burst") for index in range(20)))
    collection_id = RequestContext(app, "test").load_collection(photos.name).row.id
    for table, column, distance in (
        (ACPVS, "root", "<#>"),
        (PHOTO_CODES, "code", "<~>"),
        (REGION_CODES, "code", "<~>"),
    ):
        name = f"regio_store.{table.table_name}_{collection_id}"
        vectors = sql.execute(f"SELECT DISTINCT {column}::text FROM {name}").fetchall()[::3]
        sql_type = "sparsevec" if table == ACPVS else "bit(768)"
        min_distance_query = (
            f"SELECT min({column} {distance} %s::{sql_type}) FROM {name} WHERE image_id = ANY(%s)"
        )
        all_ids = [image.id for image in photos.images()]
        for _ in range(8):  # HNSW construction is randomized
            sql.execute(f"REINDEX INDEX {name}_hnsw")
            with open_search_filter(app, photos) as search_filter:
                for (text,) in vectors[:25]:
                    vector = (SparseVector if table == ACPVS else Bit).from_text(text)
                    ids = (
                        sources.NearestVectorSource(name="", table=table, vector=vector)
                        .fetch_candidates(search_filter, 20)
                        .ids
                    )
                    actual, expected = (
                        sql.execute(min_distance_query, [text, subset]).fetchone()
                        for subset in (ids, all_ids)
                    )
                    assert actual == expected


def test_statistics_and_size_follow_deletion_and_replacement(app, photos):
    def load_row():
        return RequestContext(app, "test").load_collection(photos.name).row

    photos.upload(generate_files(range(30)))
    initial = load_row()
    photos.remove(*list(generate_files(range(30)))[:15])
    half = load_row()
    photos.upload(
        {
            key: encode_image(render_scene("odd", seed)[0])
            for seed, key in enumerate(generate_files(range(15, 30)))
        }
    )
    assert (
        initial.approximate_image_count,
        half.approximate_image_count,
        load_row().approximate_image_count,
    ) == (30, 15, 15)
    assert len({initial.statistics, half.statistics, load_row().statistics}) == 3
    with RequestContext(app, "test").open_write_transaction(photos.name) as (session, collection):
        maintenance.refresh_statistics(session, collection)
    assert load_row() == collection.row


def test_recall_reflects_correction_and_its_removal(churned, small_budget):
    street = churned.search("bus")[0]
    correction = churned.correct(street.id, street.regions[0].id, "snow")
    assert churned.search("snow", limit=1)[0].id == street.id
    churned.remove_correction(correction)
    assert street.id not in [hit.id for hit in churned.search("snow")]


def test_maintenance_can_be_cancelled(app, churned, sql):
    collection_id = RequestContext(app, "test").load_collection(churned.name).row.id
    database = Database(app.database.url)
    with force_vacuum(), closing(database), ThreadPoolExecutor(1) as pool:
        with sql.transaction():
            sql.execute(f"LOCK regio_store.acpvs_{collection_id} IN ROW EXCLUSIVE MODE")
            future = pool.submit(database.reindex_and_vacuum, collection_id)  # blocks on the lock
            while not wait([future], 0.3).done:
                database.cancel_maintenance()
        assert future.result() is None
        database.reindex_and_vacuum(collection_id)
    assert sql.execute("SELECT count(*) FROM pg_index WHERE NOT indisvalid").fetchone() == (0,)


def test_collection_can_be_deleted_during_index_rebuild(app, client, sql):
    photos = client.collection("doomed", create=True, profile="classic")
    photos.upload(generate_files(range(6)))
    collection_id = RequestContext(app, "test").load_collection(photos.name).row.id
    waiting_query = (
        "SELECT FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'"
    )
    with ThreadPoolExecutor(1) as pool, app.database.open_read_transaction() as old:
        old.connection.execute("SELECT 1")  # the rebuild waits for this snapshot
        with force_vacuum():
            future = pool.submit(app.database.reindex_and_vacuum, collection_id)
            while not sql.execute(waiting_query).rowcount:
                assert not wait([future], 0.05).done
        client.delete_collection(photos.name)
    assert future.result() is None
    assert not sql.execute("SELECT FROM regio.images WHERE collection = 'doomed'").rowcount


def test_index_rebuild_does_not_block_writers(app, client, sql):
    photos = client.collection("rebuilding", create=True, profile="classic")
    photos.upload(first := generate_files(range(6)))
    collection_id = RequestContext(app, "test").load_collection(photos.name).row.id
    with sql.transaction():  # the lock that REINDEX CONCURRENTLY holds
        sql.execute(f"LOCK regio_store.photo_codes_{collection_id} IN SHARE UPDATE EXCLUSIVE MODE")
        assert photos.remove(*list(first)[:3], timeout=20) == 3
    assert RequestContext(app, "test").load_collection(photos.name).row.approximate_image_count == 3


@pytest.mark.parametrize(
    ("deletions", "rebuilds"), [(0, [1, 1, 1]), (1, [2, 1, 1]), (3, [2, 2, 2]), (10, [3, 3, 3])]
)
def test_index_is_rebuilt_again_after_concurrent_deletes(
    app, client, sql, monkeypatch, deletions, rebuilds
):
    photos = client.collection(f"dying-{deletions}", create=True, profile="classic")
    photos.upload(generate_files(range(12)))
    to_delete, rebuild_counts = list(photos.images())[:deletions], Counter()
    execute_on_index = vector_index._execute_on_index

    def rebuild_and_delete(session, statement, index):
        execute_on_index(session, statement, index)
        rebuild_counts[index] += 1
        if to_delete:
            sql.execute("DELETE FROM regio_store.images WHERE id = %s", [to_delete.pop().id])
            sql.execute("SELECT pg_stat_force_next_flush()")
            sql.execute("SELECT")

    monkeypatch.setattr(vector_index, "MAX_DEAD_ROWS", 0)
    monkeypatch.setattr(vector_index, "_execute_on_index", rebuild_and_delete)
    with app.database.open_unpooled_connection() as connection:
        databases._configure_connection(connection)
        collection_id = RequestContext(app, "test").load_collection(photos.name).row.id
        vector_index.rebuild_indexes(Session(connection, collection_id))
    assert list(rebuild_counts.values()) == rebuilds
