"""The conjunction of class scores in recall.sql equals the one that rescoring computes."""

from functools import reduce

import numpy as np
import pytest

from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_server.context.request_context import RequestContext
from regio_server.images.filters import ImageFilter, build_filter_parameters
from regio_server.search.recall import sources
from regio_server.search.score_fusion import conjoin_scores

IMAGE_COUNT = 200


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("class_count", [1, 2, 3, 5])
def test_sql_conjunction_matches_python(app, photos, class_count, is_large):
    generator = np.random.default_rng(class_count)
    scores = generator.uniform(0.35, 1, (class_count, IMAGE_COUNT)).astype(np.float32)
    is_boundary = generator.random(scores.shape) < 0.1
    boundaries = [np.nextafter(np.float32(MATCH_THRESHOLD), np.float32(0)), MATCH_THRESHOLD, 1]
    scores[is_boundary] = generator.choice(boundaries, is_boundary.sum())
    expected = reduce(conjoin_scores, scores.astype(float))
    match_count = int((expected >= MATCH_THRESHOLD).sum())
    assert 10 < match_count < IMAGE_COUNT

    collection = RequestContext(app, "test").load_collection(photos.name)
    with app.database.open_write_transaction(collection.row.id) as session:
        # The temporary table shadows the real one, and needs no images for its foreign keys.
        cursor = session.connection.cursor()
        cursor.execute("CREATE TEMP TABLE class_scores (LIKE class_scores) ON COMMIT DROP")
        cursor.executemany(
            """INSERT INTO class_scores (collection_id, class_id, image_id, score, count)
            VALUES (%s, %s, %s, %s, 1)""",
            [(collection.row.id, *index, float(score)) for index, score in np.ndenumerate(scores)],
        )
        parameters = build_filter_parameters(session, collection.vocabulary, ImageFilter())
        search_filter = sources.SearchFilter(
            session, parameters, sources.MATCHES_FIRST_THRESHOLD + is_large
        )
        classes = [sources.ClassCountConstraint(class_id) for class_id in range(class_count)]
        source = sources.ClassScoreSource(name="", required=classes, counts_matches=True)
        for count in (1, match_count // 2, match_count):
            fetched = source.fetch_candidates(search_filter, count)
            top_scores = np.sort(expected)[::-1][:count]
            assert expected[fetched.ids] == pytest.approx(top_scores, abs=1e-5)
            assert expected[fetched.ids].min() >= MATCH_THRESHOLD
            assert fetched.score_bound == pytest.approx(top_scores[-1], abs=1e-5)
            assert fetched.match_count == match_count
        assert source.fetch_candidates(search_filter, match_count + 1).score_bound == 0
