"""Generated scenes with known geometry, searched through gRPC with the classic profile."""

import numpy as np
import pytest
from PIL import Image

import regio
from tests.synthetic_photos import encode_image
from tests.synthetic_regions import RGB_BY_COLOUR_NAME

HEIGHT, WIDTH = 144, 192
CLASSES = {  # class name: (colour names, standard deviation of pixel noise)
    "floor": (["grey"], 3),
    "box": (["yellow", "red"], 3),
    "table": (["white", "brown"], 8),
    "pond": (["blue"], 6),
    "bush": (["green"], 12),
}
TABLE, POND = ("white table", (0.35, 0.35, 0.65, 0.65)), ("blue pond", (0.2, 0.15, 0.8, 0.85))
LEFT, RIGHT = (0.04, 0.38, 0.24, 0.62), (0.76, 0.38, 0.96, 0.62)
TOP, BOTTOM = (0.4, 0.02, 0.6, 0.22), (0.4, 0.78, 0.6, 0.98)
SCENES = {
    "left": [TABLE, ("yellow box", LEFT)],
    "right": [TABLE, ("yellow box", RIGHT)],
    "top": [TABLE, ("yellow box", TOP)],
    "bottom": [TABLE, ("yellow box", BOTTOM)],
    "upon": [TABLE, ("red box", (0.4, 0.12, 0.6, 0.35))],
    "beside": [TABLE, ("red box", (0.65, 0.38, 0.85, 0.62))],
    "brown": [("brown table", TABLE[1]), ("yellow box", TOP)],
    "far": [("brown table", (0.7, 0.7, 1, 1)), ("red box", (0, 0, 0.2, 0.25))],
    "bush": [TABLE, ("red box", LEFT), ("green bush", RIGHT)],
    "afloat": [POND, ("red box", (0.4, 0.38, 0.6, 0.62))],
    "ashore": [POND, ("red box", (0.8, 0.38, 1, 0.62))],
    "large": [("red box", (0.1, 0.1, 0.9, 0.9))],
    "two": [("red box", LEFT), ("yellow box", RIGHT)],
    "empty": [],
}


def draw_scene(objects, seed):
    """Return the RGB pixels and the mask of class indices for `objects`."""
    generator = np.random.default_rng(seed)
    pixels, mask = np.zeros((HEIGHT, WIDTH, 3)), np.zeros((HEIGHT, WIDTH), np.uint8)
    for description, (x0, y0, x1, y1) in [("grey floor", (0, 0, 1, 1)), *objects]:
        colour, name = description.split()
        area = np.s_[round(y0 * HEIGHT) : round(y1 * HEIGHT), round(x0 * WIDTH) : round(x1 * WIDTH)]
        noise = generator.normal(0, CLASSES[name][1], (*mask[area].shape, 1))
        pixels[area] = RGB_BY_COLOUR_NAME[colour] + generator.normal(0, 2, 3) + noise
        mask[area] = list(CLASSES).index(name)
    return pixels.clip(0, 255).astype(np.uint8), mask


@pytest.fixture(scope="module")
def scenes(client, tmp_path_factory):
    directory, generator = tmp_path_factory.mktemp("scenes"), np.random.default_rng(0)
    descriptions = [
        f"{colour} {name}" for name, (colours, _) in CLASSES.items() for colour in colours
    ][1:]
    for subdirectory in ("images", "masks"):
        (directory / subdirectory).mkdir()
    for seed in range(60):
        sizes = generator.uniform(0.2, [[0.8], [0.4]], (2, 2))
        corners = generator.uniform(0, 1 - sizes)
        objects = zip(
            generator.choice(descriptions, 2, replace=False),
            np.hstack([corners, corners + sizes]),
            strict=True,
        )
        for subdirectory, array in zip(("images", "masks"), draw_scene(objects, seed), strict=True):
            Image.fromarray(array).save(directory / subdirectory / f"{seed}.png")
    (directory / "classes.txt").write_text("\n".join(CLASSES))
    collection = client.collection("scenes", create=True, profile="classic")
    collection.train(directory)
    collection.rules.edit(remove=[(rule.class_a, rule.class_b) for rule in collection.rules])
    collection.upload(
        {name: encode_image(draw_scene(objects, 100)[0]) for name, objects in SCENES.items()}
    )
    return collection


def assert_top_hits(hits, names):
    """Assert that the space-separated `names` rank first, in any order, by a 10% margin."""
    names = names.split()
    assert {hit.key for hit in hits[: len(names)]} == set(names)
    assert all(hit.score < 0.9 * hits[len(names) - 1].score for hit in hits[len(names) :])


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("box left of table", "left bush far"),
        ("box right of table", "right beside"),
        ("box above table", "top upon brown far"),
        ("box below table", "bottom"),
        ("box on table", "upon"),
        ("box touching table", "upon beside"),
        ("box near table", "left right top bottom upon beside brown bush"),
        ("box inside pond", "afloat"),
        ("pond containing box", "afloat"),
        ("a yellow box over a white table", "top"),
        ("yellow box above brown table", "brown"),
        ("red left of yellow", "two"),
        ("box left of box", "two"),
        ("large box", "large"),
        ("box at top left", "far"),
        ("box right of (table or pond)", "right beside ashore"),
        ("box left of table and table left of bush", "bush"),
        ("table near (box and bush)", "bush"),
    ],
)
def test_a_query_ranks_its_scenes_first(scenes, query, first):
    assert_top_hits(scenes.search(where=query), first)


def test_not_excludes(scenes):
    def search_keys(query):
        return {hit.key for hit in scenes.search(where=query)}

    assert "bush" in search_keys("box left of table")
    assert search_keys("box left of table and not bush") == search_keys("box left of table") - {
        "bush"
    }
    assert search_keys("not box") == {"empty"}
    assert search_keys("box not inside pond") == search_keys("box") - {"afloat"}
    assert search_keys("not (red or yellow)") == {"empty"}


def find_matches(scenes, **query):
    return {hit.key for hit in scenes.search(min_score=0.5, limit=100, **query)}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("no box", "empty"),
        ("no boxes or ponds", "empty"),
        ("bush or pond", "bush afloat ashore"),
        ("bush or no box", "bush empty"),
        ("(pond and box) or (bush and not table)", "afloat ashore"),
    ],
)
def test_classes_have_an_exact_count(scenes, typed, expected):
    assert find_matches(scenes, typed=typed) == set(expected.split())
    hits = scenes.search(typed=typed, limit=1)
    assert (hits.matches, hits.matches_exact) == (len(expected.split()), True)


def test_an_exact_count_respects_the_filter(scenes):
    assert scenes.search(typed="no table", labels=["pond"], limit=1).matches == 2


def test_negated_colour_matches_other_colours(scenes):
    expected = {"left", "right", "top", "bottom", "brown", "two"}
    assert find_matches(scenes, typed="a box that is not red") == expected


def test_black_and_white_finds_the_photos_without_colour(photos):
    pixels = draw_scene(SCENES["bush"], 0)[0]
    grey = np.dstack([pixels.mean(axis=2).astype(np.uint8)] * 3)
    photos.upload({"colour": encode_image(pixels), "grey": encode_image(grey)})
    assert find_matches(photos, typed="black and white photos") == {"grey"}
    assert find_matches(photos, typed="not black and white photos") == {"colour"}


def test_a_hit_has_the_region_of_each_term(scenes):
    hits = scenes.search(where="yellow box left of table")
    assert hits.reading == "yellow box left of table"
    assert [region.term for region in hits[0].regions] == ["yellow box", "table"]
    for region, box in zip(hits[0].regions, (LEFT, TABLE[1]), strict=True):
        assert region.box == pytest.approx(box, abs=0.04)


def test_a_query_combines_with_text(scenes):
    assert_top_hits(scenes.search("bush", where="box left of table"), "bush")


def test_syntax_error_reports_position(scenes):
    with pytest.raises(regio.RegioError, match="character 5: found 'left'"):
        scenes.search(where="box left table")


@pytest.mark.parametrize(
    ("sketch", "first"),
    [
        ([(BOTTOM, "box"), (TABLE[1], "table")], "bottom"),
        ([(TOP, "box", "yellow"), (TABLE[1], "table", "brown")], "brown"),
        ([(LEFT, "", "red"), (RIGHT, "", "#f0e020")], "two"),
        ([((0, 0.3, 0.3, 0.6), "", "yellow"), ((0.3, 0.3, 0.8, 0.8), "table")], "left"),
        ([((0, 0, 1, 1), "", "red")], "large"),
        ([((0, 0, 1, 1), "", "blue")], "afloat ashore"),
    ],
)
def test_a_sketch_ranks_its_scenes_first(scenes, sketch, first):
    assert_top_hits(scenes.search(sketch=sketch), first)


@pytest.mark.parametrize("rule", ["nearest", "integrated"])
def test_layout_ranks_a_scene_above_its_mirror_image_and_rearrangements(scenes, rule):
    permuted_scenes = ["left", "right", "top", "bottom"]
    for name in permuted_scenes:
        example = encode_image(draw_scene(SCENES[name], seed=200)[0])
        hits = scenes.search(image=example, method="regions", rule=rule)
        assert next(hit.key for hit in hits if hit.key in permuted_scenes) == name
