import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_indexer.batch import RegionBatch
from regio_indexer.describe.colours import COLOUR_NAMES, FRACTION_SCALE
from regio_indexer.describe.geometry import REGION_DTYPE
from regio_indexer.describe.topology import has_region
from regio_server.search.score_fusion import conjoin_scores
from regio_server.search.spatial import (
    SketchBox,
    WordEvidence,
    build_sketch_query,
    match_arrangement,
    parse_query,
)
from regio_server.search.spatial.relations import RELATION_FUNCTIONS, score_relation
from regio_server.search.spatial.term_scores import score_term
from tests.synthetic_regions import (
    build_batch,
    build_batch_with_objects,
    build_box_regions,
    compute_geometry,
    generate_pyramids,
    parse_pyramid,
)

COLOUR_BY_CLASS = {"dog": "brown", "cat": "black", "sofa": "green", "orange": "yellow"}
LEFT, MIDDLE, RIGHT = (0.05, 0.4, 0.25, 0.6), (0.4, 0.4, 0.6, 0.6), (0.75, 0.4, 0.95, 0.6)
TOP, BOTTOM = (0.4, 0.05, 0.6, 0.25), (0.4, 0.75, 0.6, 0.95)
SOFA = (0.3, 0.3, 0.7, 0.7)


def build_evidence(probabilities):
    return WordEvidence(np.array(probabilities, float), np.array(probabilities) > 0)


def match_photos(query, *photos):
    """Match `query` against `photos`, recognizing each class by its COLOUR_BY_CLASS colour."""
    query = parse_query(query) if isinstance(query, str) else query
    batch = build_batch(
        [
            build_box_regions(*((COLOUR_BY_CLASS.get(name, name), box) for name, box in p))
            for p in photos
        ]
    )
    evidence = {}
    for word in query.words:
        fractions = (
            batch.regions["colours"][:, COLOUR_NAMES.index(COLOUR_BY_CLASS[word])] / FRACTION_SCALE
        )
        evidence[word] = build_evidence(fractions * (batch.regions["first_level"] == 0))
    return match_arrangement(query, batch, evidence)


DOG_BOXES = {
    "left": LEFT,
    "right": RIGHT,
    "top": TOP,
    "bottom": BOTTOM,
    "upon": (0.4, 0.15, 0.6, 0.3),
    "beside": (0.7, 0.4, 0.9, 0.6),
    "within": MIDDLE,
    "far": (0, 0.9, 0.05, 1),
}


@pytest.mark.parametrize(
    ("query", "better", "worse"),
    [
        ("dog left of sofa", "left far", "right top bottom upon beside within"),
        ("dog right of sofa", "right beside", "left top bottom upon within far"),
        ("dog above sofa", "top upon", "left right bottom beside within far"),
        ("dog below sofa", "bottom far", "left right top upon beside within"),
        ("dog on sofa", "upon within", "left right top bottom beside far"),
        ("dog near sofa", "left right top bottom upon beside within", "far"),
        ("dog touching sofa", "upon beside within", "left right top bottom far"),
        ("dog inside sofa", "within", "left right top bottom upon beside far"),
        ("sofa containing dog", "within", "left right top bottom upon beside far"),
        ("dog at top", "top upon", "left right bottom beside within far"),
        ("dog at bottom left", "far", "left right top bottom upon beside within"),
        ("dog at centre", "within", "left right top bottom upon beside far"),
    ],
)
def test_relations_and_positions(query, better, worse):
    result = match_photos(query, *([("sofa", SOFA), ("dog", box)] for box in DOG_BOXES.values()))
    scores = dict(zip(DOG_BOXES, result.scores, strict=True))
    assert min(map(scores.get, better.split())) > 1.25 * max(map(scores.get, worse.split()))


def test_each_term_gets_its_region():
    photo = [("dog", RIGHT), ("dog", LEFT), ("cat", MIDDLE)]
    result = match_photos("dog left of (sofa or cat) and not orange", photo)
    assert result.list_matched_rows(0) == [(2, "dog"), (3, "cat")]


def test_low_probability_region_in_correct_position_scores_low():
    batch = build_batch([build_box_regions(("red", LEFT), ("red", MIDDLE), ("red", RIGHT))] * 2)
    dog, cat = [0, 0.9, 0, 0.2, 0, 0, 0.2, 0, 0.9, 0], [0, 0, 1, 0, 0] * 2
    evidence = {"dog": build_evidence(dog), "cat": build_evidence(cat)}
    right, wrong = match_arrangement(parse_query("dog left of cat"), batch, evidence).scores
    assert right == pytest.approx(0.9) and wrong < 0.01


def test_negation_excludes_on_any_matching_instance():
    dogs = [("dog", (x / 10, 0.9, x / 10 + 0.05, 1)) for x in range(5)]
    photo = [("sofa", SOFA), ("dog", DOG_BOXES["upon"]), *dogs]
    assert match_photos("sofa and not dog on sofa", photo).scores == 0


def test_not_excludes():
    alone, pair = [("dog", LEFT)], [("dog", LEFT), ("cat", RIGHT)]
    assert (match_photos("dog and not cat", alone, pair).scores > 0).tolist() == [True, False]
    assert match_photos("not cat", alone, pair).scores.tolist() == [1, 0]
    assert match_photos("not not cat", alone, pair).scores.tolist() == [0, 1]
    assert (match_photos("dog not left of cat", alone, pair).scores > 0).tolist() == [True, False]
    assert (match_photos("dog not right of cat", alone, pair).scores > 0).all()
    assert (match_photos("(dog and not cat) or cat", alone, pair).scores > 0).all()


def test_two_terms_need_distinct_regions():
    one, two = [("dog", LEFT)], [("dog", LEFT), ("dog", (0.3, 0.4, 0.5, 0.6))]
    for query in ("dog and dog", "dog left of dog", "dog inside dog or dog near dog"):
        result = match_photos(query, one, two)
        assert result.scores[0] < 0.1 < 0.5 * result.scores[1]


def test_only_containing_may_pair_a_region_with_its_part():
    batch = build_batch([compute_geometry(parse_pyramid("aaa aba aaa", "ab")).regions])
    evidence = {"wheel": build_evidence(np.eye(3)[1]), "bus": build_evidence(np.eye(3)[2])}
    assert match_arrangement(parse_query("wheel inside bus"), batch, evidence).list_matched_rows(
        0
    ) == [
        (1, "wheel"),
        (2, "bus"),
    ]
    assert match_arrangement(
        parse_query("bus containing wheel"), batch, evidence
    ).list_matched_rows(0) == [
        (2, "bus"),
        (1, "wheel"),
    ]
    assert match_arrangement(parse_query("wheel near bus"), batch, evidence).scores < 0.1


def test_missing_class_scores_zero():
    photos = [("dog", LEFT)], [("dog", LEFT), ("cat", RIGHT)]
    assert (match_photos("dog near cat", *photos).scores > 0).tolist() == [False, True]
    assert (match_photos("dog or cat", *photos).scores > 0.9).all()


def test_too_few_regions_score_zero():
    batch = build_batch([compute_geometry(parse_pyramid("a")).regions])
    result = match_arrangement(parse_query("black near black"), batch, {})
    assert (result.scores.tolist(), result.list_matched_rows(0)) == ([0], [])


def test_repeated_term_binds_same_region():
    between = [("dog", LEFT), ("cat", MIDDLE), ("sofa", RIGHT)]
    two_cats = [
        ("cat", LEFT),
        ("sofa", (0.3, 0, 0.4, 1)),
        ("dog", (0.6, 0, 0.7, 1)),
        ("cat", RIGHT),
    ]
    result = match_photos("dog left of cat and cat left of sofa", between, two_cats)
    assert result.list_matched_rows(0) == [(1, "dog"), (2, "cat"), (3, "sofa")]
    assert result.scores[0] > 2 * result.scores[1]


def test_a_relation_with_a_group_holds_for_each_member():
    all_left = [("dog", LEFT), ("cat", MIDDLE), ("sofa", RIGHT)]
    one_left = [("dog", LEFT), ("sofa", MIDDLE), ("cat", RIGHT)]
    for query in ("(dog and cat) left of sofa", "sofa right of (dog and cat)"):
        first, second = match_photos(query, all_left, one_left).scores
        assert first > 2 * second


def test_size_and_colour():
    photos = [("dog", (0.1, 0.1, 0.9, 0.9))], [("dog", (0.4, 0.4, 0.5, 0.5))], [("red", SOFA)]
    assert match_photos("large dog", *photos).scores.argmax() == 0
    assert match_photos("small dog", *photos).scores.argmax() == 1
    assert match_photos("red", *photos).scores.argmax() == 2
    assert match_photos("#e01010", *photos).scores.argmax() == 2
    assert (
        match_photos("red dog", *photos).scores.max()
        < 0.5
        < match_photos("brown dog", *photos).scores[0]
    )


def test_orange_is_class_if_known_else_colour():
    batch = build_batch([build_box_regions(("yellow", SOFA)), build_box_regions(("orange", SOFA))])
    fruit = build_evidence(np.eye(6)[1])
    assert match_arrangement(parse_query("orange"), batch, {"orange": fruit}).scores.argmax() == 0
    assert match_arrangement(parse_query("orange"), batch, {}).scores.argmax() == 1
    assert (
        match_arrangement(parse_query("orange thing"), batch, {"orange": fruit}).scores.argmax()
        == 1
    )


@pytest.mark.parametrize(
    "boxes",
    [
        [SketchBox(LEFT, "dog"), SketchBox(RIGHT, "cat")],
        [SketchBox(LEFT, "", "brown"), SketchBox(RIGHT, "", "#000000")],
        [SketchBox((0, 0.3, 0.4, 0.6), "dog", "brown"), SketchBox((0.6, 0.2, 1, 0.8), "", "black")],
    ],
)
def test_a_sketch_finds_its_layout(boxes):
    layouts = (LEFT, RIGHT), (LEFT, MIDDLE), (RIGHT, LEFT), (TOP, BOTTOM)
    result = match_photos(
        build_sketch_query(boxes), *([("dog", dog), ("cat", cat)] for dog, cat in layouts)
    )
    assert result.scores[0] > result.scores[1] > result.scores[2:].max()
    assert [row for row, _ in result.list_matched_rows(0)] == [1, 2]


def test_a_full_frame_colour_scores_by_its_share():
    photos = [[("blue", (0, 0, fraction, 1))] for fraction in (0.9, 0.5, 0.1)]
    result = match_photos(build_sketch_query([SketchBox((0, 0, 1, 1), "", "blue")]), *photos)
    assert result.scores**2 == pytest.approx([0.9, 0.5, 0.1], abs=0.01)


def test_two_colour_boxes_may_match_one_region():
    query = build_sketch_query([SketchBox(LEFT, "", "blue"), SketchBox(RIGHT, "", "blue")])
    result = match_photos(query, [("blue", (0, 0.1, 1, 1))])
    assert result.scores > 0.5 and result.list_matched_rows(0) == [(1, "blue")]


def test_no_photos():
    empty_batch = RegionBatch(
        np.zeros(1, int), np.zeros(0, REGION_DTYPE), np.zeros((0, 0)), np.zeros((0, 0))
    )
    assert match_arrangement(parse_query("red near blue"), empty_batch, {}).scores.shape == (0,)


@given(generate_pyramids())
def test_degrees_run_from_0_to_1_and_opposites_exclude_each_other(pyramid):
    regions = compute_geometry(pyramid).regions
    degrees = {
        name: degree(regions[:, None], regions) for name, degree in RELATION_FUNCTIONS.items()
    }
    assert all(((table >= 0) & (table <= 1)).all() for table in degrees.values())
    for name, converse in ("left of", "right of"), ("above", "below"), ("inside", "containing"):
        assert (degrees[name] == degrees[converse].T).all()
    assert all((degrees[name] == degrees[name].T).all() for name in ("near", "touching"))
    assert all((degrees[name] + degrees[name].T < 1.001).all() for name in ("left of", "above"))


@given(st.integers(0, 2**32), st.sampled_from(["left of", "below", "on", "near", "touching"]))
def test_beam_search_matches_brute_force(seed, relation):
    rng = np.random.default_rng(seed)
    photos = [
        parse_pyramid("aab cdd", "ab c d"),
        parse_pyramid("ab"),
        parse_pyramid("abc", "ab c", "abc"),
    ]
    batch = build_batch([compute_geometry(pyramid).regions for pyramid in photos])
    evidence = {word: build_evidence(rng.random(len(batch.regions))) for word in "xy"}
    query = parse_query(f"x {relation} y")
    x, y = (
        score_term(term, batch, evidence).scores for term in (query.root.subject, query.root.object)
    )
    for photo, score in enumerate(match_arrangement(query, batch, evidence).scores):
        scores = [0]
        for a, b in itertools.permutations(range(*batch.row_offsets[photo : photo + 2]), 2):
            first, second = batch.regions[[a]], batch.regions[[b]]
            if relation == "touching" or not has_region(first["sharing"], second):
                scores += conjoin_scores(
                    conjoin_scores(x[a], y[b]), score_relation(relation, first, second)
                ).tolist()
        assert score == pytest.approx(max(scores), rel=1e-4)


@pytest.mark.parametrize("query", ["dog or cat", "dog and not cat", "(dog or cat) and not sofa"])
def test_or_and_not_preserve_score_scale(query):
    batch = build_batch([build_box_regions(("red", LEFT))] * 2)
    evidence = {
        "dog": build_evidence([0, 0.1, 0, 0, 0.8, 0]),
        "cat": build_evidence([0.05] * 6),
        "sofa": build_evidence([0.4] * 6),
    }
    assert match_arrangement(parse_query(query), batch, evidence).scores == pytest.approx(
        [0.1, 0.8]
    )


@given(st.lists(st.floats(0.001, 1), min_size=3, max_size=3), st.integers(1, 3))
def test_count_query_matches_iff_instance_count_does(probabilities, count):
    batch = build_batch([build_box_regions(("red", LEFT), ("red", MIDDLE), ("red", RIGHT))])
    evidence, match_count = (
        {"dog": build_evidence([0, *probabilities, 0])},
        sum(p >= 0.5 for p in probabilities),
    )
    exactly = match_arrangement(parse_query(f"{count} dogs"), batch, evidence)
    at_least = match_arrangement(parse_query(f"at least {count} dogs"), batch, evidence)
    assert (exactly.scores >= 0.5, at_least.scores >= 0.5) == (
        match_count == count,
        match_count >= count,
    )
    assert len(exactly.list_matched_rows(0)) == max(match_count, 1)


def test_presence_outranks_colour_size_and_position():
    batch = build_batch([build_box_regions(("blue", LEFT)), build_box_regions(("red", RIGHT))])
    evidence = {"bus": build_evidence([0, 0.9, 0, 0, 0.1, 0])}
    for query in ("red bus", "bus at right", "large bus at top"):
        present, absent = match_arrangement(parse_query(query), batch, evidence).scores
        assert 0.5 > present > absent


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        ("boat inside water", True),
        ("boat inside sky", False),
        ("sky above boat", True),
        ("person on boat", True),
        ("person inside boat", False),
        ("bird near boat", False),
        ("boat near boat", False),
    ],
)
def test_relations_hold_between_objects_and_regions(query, matches):
    lake = parse_pyramid(" ".join(["a" * 20] * 6 + ["b" * 20] * 14))
    batch = build_batch_with_objects(
        lake, (0.4, 0.6, 0.7, 0.75), (0.5, 0.45, 0.6, 0.65), (0, 0, 0.1, 0.1)
    )
    words = ["sky", "water", "boat", "person", "bird"]
    evidence = {word: build_evidence(np.eye(5)[row]) for row, word in enumerate(words)}
    assert (match_arrangement(parse_query(query), batch, evidence).scores >= 0.5) == matches


def draw_random_scene(seed):
    """Objects on a plain photo, each with a random probability of being w, x, y and z."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 0.7, (20, 2))
    batch = build_batch_with_objects(parse_pyramid("a"), *np.hstack([corners, corners + 0.3]))
    peaks = dict(zip("wxyz", rng.uniform(0.4, 1, 4), strict=True))
    return batch, {
        word: build_evidence(rng.uniform(0.9, 1, 21) * peak) for word, peak in peaks.items()
    }


@given(
    st.integers(0, 2**32),
    st.sampled_from(["{} R y", "y R {}", "{} R y R z", "y R {} and z", "{} and not (y R z)"]),
    st.sampled_from(list(RELATION_FUNCTIONS)),
)
def test_disjunction_scores_maximum_of_operands(seed, template, relation):
    batch, evidence = draw_random_scene(seed)
    first, second, either = (
        match_arrangement(
            parse_query(template.replace("R", relation).format(term)), batch, evidence
        ).scores
        for term in ("w", "x", "(w or x)")
    )
    assert either == np.maximum(first, second)


@given(st.integers(0, 2**32), st.sampled_from(list(RELATION_FUNCTIONS)))
def test_a_relation_matches_only_if_both_of_its_terms_do(seed, relation):
    batch, evidence = draw_random_scene(seed)
    first, second, related = (
        match_arrangement(parse_query(query), batch, evidence).scores
        for query in ("w", "x", f"w {relation} x")
    )
    assert related <= np.minimum(first, second) + 1e-6


@given(st.floats(0, 1))
def test_colour_and_its_negation_are_complementary(share):
    batch = build_batch([build_box_regions(("brown", SOFA))])
    batch.regions["colours"][1, COLOUR_NAMES.index("black")] = round(share * FRACTION_SCALE)
    black, other = (
        match_arrangement(parse_query(query), batch, {"dog": build_evidence([0, 0.9, 0])}).scores[0]
        >= 0.5
        for query in ("black dog", "non-black dog")
    )
    assert black != other


@pytest.mark.parametrize(("body", "is_red"), [((0.3, 0.3, 0.7, 0.6), True), (TOP, False)])
def test_a_region_has_the_colour_of_the_parts_that_adjoin_it(body, is_red):
    batch = build_batch([build_box_regions(("black", (0.3, 0.6, 0.7, 0.7)), ("red", body))])
    tyres = build_evidence([0, 0.9, 0, 0])
    evidence = {
        "car": WordEvidence(tyres.probabilities, tyres.is_instance, np.array([0, 1, 1, 0], bool))
    }
    assert (match_arrangement(parse_query("red car"), batch, evidence).scores >= 0.5) == is_red
    assert (match_arrangement(parse_query("non-red car"), batch, evidence).scores >= 0.5) != is_red
