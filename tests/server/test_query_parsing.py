import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_server.search.spatial import Interpretation, interpret_text, parse_query, to_singular
from regio_server.search.spatial.builders import split_query
from regio_server.search.spatial.dictionary import normalise_noun
from regio_server.search.spatial.natural_language import Alternative
from regio_server.search.spatial.plurals import to_plural
from regio_server.search.spatial.query import MAX_TERMS, Term, walk_nodes

# Pairs of input text and the equivalent spatial query.
PHRASES = [
    ("dog without person", "dog and not person"),
    ("beach with no people", "beach and not people"),
    ("beach no people", "beach and not people"),
    ("beach with nobody in it", "beach and not person"),
    ("no people on the beach", "beach and not people"),
    ("A potted plant but not a dining table.", "potted plant and not dining table"),
    ("a room that doesn\u2019t have a bed", "room and not bed"),
    ("dog -person", "dog and not person"),
    ("photos without people", "not people"),
    ("street without cars, buses or people", "street, not cars, not buses, not people"),
    ("a beach with no people and a dog", "beach and dog and not people"),
    ("red bus without people", "red bus and not people"),
    ("red bus", "red bus"),
    ("a dog that isn't on the sofa", "dog not on sofa"),
    ("a car that is not red", "non-red car"),
    ("man on a red motorcycle", "man on red motorcycle"),
    ("black and white dog on grass", 'black and white "dog" on grass'),
    ("The parking meter is beside the traffic light", "parking meter near traffic light"),
    ("Show me photos of a person on a horse!", "person on horse"),
    ("a teddy bear sitting on top of a bed", "teddy bear on bed"),
    ("wombat underneath log", "wombat below log"),
    ("man in a suit riding a horse", "(man touching suit) on horse"),
    ("cup on table by window", "cup on (table near window)"),
    ("cup between laptop and phone", "cup between laptop and phone"),
    ("cat between two dogs", "(cat right of dog) left of dog"),
    ("a table with a cup on it", "cup on table"),
    ("the car is red and on a road", "red car on road"),
    ("dog on the left and cat on the right", "dog at left and cat at right"),
    ("dog on sofa or bed", "dog on (sofa or bed)"),
    ("dog on sofa or cat on bed", "(dog on sofa) or (cat on bed)"),
    ("(dog or cat) on sofa", "(dog or cat) on sofa"),
    ("cats, dogs or birds", "cats or dogs or birds"),
    ("red or blue car", "red car or blue car"),
    ("sky at top", "sky at top"),
    ("there are three people", "3 person"),
    ("dog and dog", "at least 2 dog"),
    ("dog with no more than 2 people", "dog and at most 2 person"),
    ("a pair of scissors on a desk", "scissors on desk"),
    ("dogs that aren't black or white", "non-black non-white dogs"),
    ("a dog that is not wet", "dog and not wet dog"),
    ("dog not on the left", "dog and not dog at left"),
    ("the dog is small and black", "small black dog"),
    ("red, blue or green car", "red car or blue car or green car"),
    ("something red on a table", "red thing on table"),
    ("a little girl on a horse", '"little girl" on horse'),
    ("dog in the top right corner of the photo", "dog at top right"),
    ("dog on sofa or under table", "(dog on sofa) or (dog below table)"),
    ("dog on or under table", "(dog on table) or (dog below table)"),
    ("man with dog or woman with cat", "(man and dog) or (woman and cat)"),
    ("dog or no cat", "dog or not cat"),
    ("two dogs side by side", "dog near dog"),
    ("people ride horses", "people on horses"),
    ("a black and white photo of a man on a horse", "man on horse and monochrome"),
    ("dogs, not black and white photos", "dogs and not monochrome"),
]


@pytest.mark.parametrize(("text", "query"), PHRASES)
def test_phrase_parses_to_query(text, query):
    assert interpret_text(text).alternatives == (Alternative(parse_query(query)),)


PARAPHRASES = {
    "dog on sofa": [
        "a dog sitting on a sofa",
        "DOG ON SOFA!!!",
        "the dog's on the sofa",
        "a dog that's lying down on the sofa",
        "a sofa with a dog on top",
        "On the sofa is a dog",
        "on the sofa, there is a dog",
        "I'm looking for pictures where a dog is on a sofa",
        "could you show me all my photos in which a dog sits on a sofa, please?",
        "which photos have a dog on a sofa in them?",
        "dog on sofa photos",
        "a dog, which is on a sofa",
        "a dog can be seen on a sofa",
    ],
    "dog left of person": [
        "a dog left of a person",
        "The dog is to the left of someone.",
        "an image showing a dog positioned on the left-hand side of a person",
        "a person with a dog to their left",
    ],
    "person riding (horse or bicycle)": [
        "person riding (horse or bicycle)",
        "A person who is riding (a horse or a bicycle).",
        "a person rides either a horse or a bicycle",
        "person on horse/bicycle",
    ],
    "man riding horse": ["a horse ridden by a man"],
    "dog near cat": ["a dog and a cat next to each other", "a cat with a dog nearby"],
    "not people": ["no people", "pictures that don't have people", "photos with no people in them"],
    "non-black dog": ["a dog that is not black", "dog but not black", "a dog that isn't black"],
    "red car": ["the car is red", "a red-coloured car", "Photo of a car which is red."],
    "monochrome": ["black and white photos", "black and white", "B&W", "photos in black & white"],
    "dog": ["Show me a photo of a Dog.", "the dog", "my dog", "dog pics"],
}


@pytest.mark.parametrize(("query", "texts"), PARAPHRASES.items())
def test_paraphrases_have_one_parse(query, texts):
    expected = dict.fromkeys(texts, (Alternative(parse_query(query)),))
    assert {text: interpret_text(text).alternatives for text in texts} == expected


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("dog without person", ""),
        ("cats, dogs or birds", ""),
        ("red bus without people", "red bus"),
        ("Show me photos of a man holding a cup!", "a man holding a cup"),
    ],
)
def test_sentence_is_set_only_for_relations_and_attributes(text, sentence):
    assert interpret_text(text).sentence == sentence


@pytest.mark.parametrize(
    ("text", "query", "description"),
    [
        ("a kid eating pizza at a table", "kid and pizza and table", "kid eating pizza at table"),
        ("Kids are eating pizzas", "kids and pizzas", "kid eating pizza"),
        ("a woman cuts a cake", "woman and cake", "woman cutting cake"),
        ("two men are playing frisbee", "2 man and frisbee", "2 men playing frisbee"),
        ("a close up of a cat on a laptop", "cat on laptop", "close up of cat on laptop"),
        ("a boy flying a kite without a dog", "boy and kite and not dog", "boy flying kite"),
        ("people riding", "people", "person riding"),
        ("person riding something", "person", "person riding"),
        ("someone who rides", "person", "person riding"),
    ],
)
def test_partially_parsed_sentence_gets_normalised_description(text, query, description):
    assert interpret_text(text) == Interpretation((Alternative(parse_query(query), description),))


def collect_disjuncts(text):
    alternatives = interpret_text(text).alternatives
    return {
        (disjunct, alternative.description)
        for alternative in alternatives
        for disjunct in split_query(alternative.query)
    }


@given(
    st.sampled_from(
        [
            *("{}", "{} at top", "{} on a sofa", "a dog left of {}", "{} without people"),
            *("a dog sleeping on {}", "{} eating pizza", "a man with {}", "{} at night"),
        ]
    ),
    st.permutations(["a cat", "horses", "the wombat", "big ben", "two birds"]),
)
def test_adding_alternative_preserves_existing_disjuncts(template, nouns):
    first, second = nouns[:2]
    expected = collect_disjuncts(template.format(first))
    assert expected <= collect_disjuncts(template.format(f"{first} or {second}"))


@pytest.mark.parametrize(
    "text",
    [
        *("red panda hat", "hot dog", "salt and pepper", "white wine", "wooden dining table"),
        *("route 66", "747", "30 people", "5 star hotel", "one way sign", "no parking sign"),
        *("cachorro no parque", "un perro junto a un gato", "ein Hund in einem Auto", "猫"),
        *("rock climbing", "city at night", "Big Ben", "AC/DC", "bus stand", "not", "?"),
    ],
)
def test_name_is_not_parsed(text):
    assert interpret_text(text) == Interpretation.from_name(text)


def test_quotes_keep_a_phrase_whole():
    assert interpret_text('"men in black"') == Interpretation.from_name("men in black")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dog", ""),
        ("a dog with no people", "dog without people"),
        ("neither dogs nor cats", "no dogs or cats"),
        ("three people", "3 people"),
        ("dog not on sofa", "dog, with no dog on sofa"),
        ("person on (horse or bike)", "person on either horse or bike"),
        ("cup on table by window", "cup on table that is near window"),
        ('"cat in hat" on sofa', "“cat in hat” on sofa"),
        ("black and white photos", "monochrome"),
        ("dog on sofa or cat sleeping", "dog on sofa; or cat, as in “cat sleeping”"),
    ],
)
def test_a_parse_is_described_in_words(text, expected):
    assert "".join(span.text for span in interpret_text(text).to_spans()) == expected


WORDS = ["dog", "cats", "red", "a", "on", "and", "or", "not", "no", "without", "between", "2", ","]
WORDS += ["is", "eating", "it", "at top", "(", ")", '"', "photo of", "\0", "İn", "-", "pair of"]
WORDS += ["something", "each other", "held by", "b&w", "riding", "wet", "with", "night", "s"]


@given(
    st.lists(st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join) | st.text(), min_size=20)
)
def test_any_text_yields_searchable_query(texts):
    for text in filter(str.strip, texts):
        interpretation = interpret_text(text)
        interpretation.to_spans()
        assert interpretation.queries
        for query in interpretation.queries:
            terms = [node for node in walk_nodes(query.root) if isinstance(node, Term)]
            assert 1 <= len(terms) <= MAX_TERMS
            assert all(term.text.strip() or "thing" in text for term in terms)


def test_only_english_plurals_are_normalised():
    names = ["wombats", "sports cars", "wales", "athens", "dos perros"]
    assert list(map(normalise_noun, names)) == ["wombat", "sports car", *names[2:]]


def test_singulars():
    singulars = {
        **{"people": "person", "women": "woman", "children": "child", "knives": "knife"},
        **{"buses": "bus", "horses": "horse", "benches": "bench", "puppies": "puppy"},
        **{"ties": "tie", "shelves": "shelf", "gloves": "glove", "tomatoes": "tomato"},
        **{"shoes": "shoe", "mice": "mouse", "tvs": "tv", "taxis": "taxi", "menus": "menu"},
        **{"wine glasses": "wine glass", "cups of coffee": "cup of coffee"},
    }
    assert {plural: to_singular(plural) for plural in singulars} == singulars
    assert {to_plural(noun): noun for noun in singulars.values()} == singulars
    unchanged = [
        "skis",
        "scissors",
        "glasses",
        "grass",
        "sheep",
        "cactus",
        "ramen",
        *singulars.values(),
    ]
    assert list(map(to_singular, unchanged)) == unchanged
