import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_server.errors import InvalidArgumentError
from regio_server.search.spatial import SketchBox, build_sketch_query, parse_query
from regio_server.search.spatial.query import list_required_terms

CANONICAL_FORMS = {
    "a yellow box over a white table": 'yellow "box" above white "table"',
    "dog on sofa and not person": '("dog" on "sofa") and (not "person")',
    "“Traffic  Light” LEFT OF (bus Or truck)": '"traffic light" left of ("bus" or "truck")',
    "boat inside water and sky at top": '("boat" inside "water") and "sky" at top',
    "red big car next to building": 'large red "car" near "building"',
    "cat or dog and bird": '"cat" or ("dog" and "bird")',
    "cup on top of table under lamp": '"cup" on ("table" below "lamp")',
    "(cup on table) near lamp": '("cup" on "table") near "lamp"',
    "dog not on sofa": '"dog" and (not ("dog" on "sofa"))',
    "dog on the left of cat on the right": '"dog" left of "cat" at right',
    "sun at the top-right or moon in the middle": '"sun" at top right or "moon" at centre',
    "gray to the right of #FF8000": "grey thing right of #ff8000 thing",
    "orange near orange light": '"orange" near orange "light"',
    'orange area touching "orange juice"': 'orange thing touching "orange juice"',
    "orchid near on-ramp near atlas": '"orchid" near ("on-ramp" near "atlas")',
    "'salt and pepper' containing chef's café": '"salt and pepper" containing "chef\'s café"',
    "\u2018left luggage\u2019 above 猫": '"left luggage" above "猫"',
    "3 people near at most two dogs": '3 "person" near 1 to 2 "dog"',
    '3 "cell phone" or more than 2 buses': '3 "cell phone" or at least 3 "bus"',
    "a couple of knives, several children": '2 to 3 "knife" and at least 3 "child"',
    "person and person and person": 'at least 3 "person"',
    "route 66 with 21 guns": '"route 66" and "21 guns"',
    "black and white dog on grass": 'black and white "dog" on "grass"',
    "blue and green": "blue thing and green thing",
    "the man is sitting on a horse in a field": '"man" on ("horse" touching "field")',
    "dog without person or cat": '"dog" and (not ("person" or "cat"))',
    "beach not people": '"beach" and (not "people")',
    "dog but not beneath table": '"dog" and (not ("dog" below "table"))',
    "cat between 2 dogs": '("cat" right of "dog") left of "dog"',
    "cup between fork and pen": (
        '(("cup" right of "fork") left of "pen") or (("cup" left of "fork") right of "pen")'
    ),
    "dog\ton\u00a0sofa\n": '"dog" on "sofa"',
}


@pytest.mark.parametrize(("text", "reading"), CANONICAL_FORMS.items())
def test_query_has_expected_canonical_form(text, reading):
    assert str(parse_query(text)) == reading
    assert parse_query(reading) == parse_query(text)


def test_between_alternatives_share_entity_indices():
    terms = list_required_terms(parse_query("(cup between fork and pen) on table").root)
    assert [term.entity_index for term in terms] == [0, 1, 2, 0, 1, 2, 3]


def test_query_exposes_words_and_colours_for_recall():
    query = parse_query("large red bus near (tree or #0000ff) and tree and not green car")
    assert query.words == ("bus", "tree", "car")
    assert query.required_words == ("bus", "tree")
    assert query.colours == ("red", "blue")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"character 1: found the end, but expected a word, a quoted phrase, 'not' or '\('"),
        ("dog on", r"character 7: found the end, but expected a word, a quoted phrase or '\('"),
        ("dog left cat", r"character 5: found 'left', but expected .*a relation \(left of"),
        ("sky at topp", r"character 5: found 'at', but expected .*a place \(at top"),
        ("(dog on sofa", r"character 13: found the end, but expected .*'\)'"),
        ('dog on "sofa', r"character 8: found '\"sofa'"),
        ("dog; cat", "character 4: found ';'"),
        ('dog on " "', "character 8: the quotes are empty"),
        ("dog on (not sofa)", "character 5: 'on' needs a thing on each side"),
        ("cup between fork", "character 5: 'between' needs two things"),
        ("dog without", "character 12: found the end"),
        ("dog " * 200, "800 characters; shorten it to 500"),
        (" or ".join(["dog"] * 13), "13 terms; use at most 12"),
        ("(" * 200 + "dog" + ")" * 200, "nests too deeply"),
        ("not " * 100 + "dog", "nests too deeply"),
    ],
)
def test_syntax_error_reports_position_and_cause(text, message):
    with pytest.raises(InvalidArgumentError, match=message):
        parse_query(text)


TOKENS = ["dog", "red", "small", "thing", "the", "on", "left", "of", "at", "top", "and", "or"]
TOKENS += ["not", "(", ")", '"', "'", "inside", "#00ff00", "\0", "İ", "\u0301"]
TOKENS += ["2", "at least", "without", "between", "with", ",", "white", "in", "is"]


@given(
    st.lists(st.lists(st.sampled_from(TOKENS), max_size=6).map(" ".join) | st.text(), min_size=20)
)
def test_any_text_is_rejected_or_round_trips(texts):
    for text in texts:
        try:
            query = parse_query(text)
        except InvalidArgumentError:
            continue
        assert parse_query(str(query)) == query


def test_sketch_query_lists_its_boxes():
    query = build_sketch_query(
        [SketchBox((0, 0, 1, 0.5), "Sky", ""), SketchBox((0, 0.5, 1, 1), "", "#20A020")]
    )
    assert str(query) == '"sky" at [0, 0, 1, 0.5] and #20a020 thing at [0, 0.5, 1, 1]'
    assert (query.words, query.colours) == (("sky",), ("green",))


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([], "has 0 boxes"),
        ([SketchBox((0, 0, 1, 1), "sky")] * 13, "has 13 boxes"),
        ([SketchBox((0, 0, 1, 1))], "box 1 of the sketch is empty"),
        ([SketchBox((0.5, 0, 0.5, 1), "sky")], "x0 < x1"),
        ([SketchBox((0, 0, float("nan"), 1), "sky")], "from 0 to 1"),
        ([SketchBox((0, 0, 1, 1), "", "mauve")], "unknown colour 'mauve'"),
        ([SketchBox((0, 0, 1, 1), "sky" * 200)], "too long"),
    ],
)
def test_a_bad_sketch_is_refused(boxes, message):
    with pytest.raises(InvalidArgumentError, match=message):
        build_sketch_query(boxes)
