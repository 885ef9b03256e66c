"""Word lookups: an English dictionary, and the words of the default classes."""

from functools import cache

from spellchecker import SpellChecker

from regio_indexer.classify.defaults import load_default_classes
from regio_server.search.spatial.plurals import to_singular

# A plural that is this many times as frequent as its singular is a different word: Mars, Wales.
MAX_PLURAL_RATIO = 5
AGENT_CLASSES = "person", "animal"


@cache
def load_dictionary() -> SpellChecker:
    return SpellChecker(language="en")


def normalise_noun(name: str) -> str:
    """Return the singular of an English plural. Proper names and other languages are unchanged."""
    pairs = zip(name.split(), to_singular(name).split(), strict=True)
    return " ".join(
        stem if stem == word or _is_plural(word, stem) else word for word, stem in pairs
    )


def _is_plural(word: str, stem: str) -> bool:
    if stem in _load_nouns():
        return True
    frequencies = load_dictionary()
    return MAX_PLURAL_RATIO * frequencies[stem] > frequencies[word]


def normalise_verb(verb: str) -> str:
    """Return the present participle of a present-tense `verb`: `cuts` gives `cutting`."""
    if verb.endswith(("ing", "ed")):
        return verb
    stem, frequencies = to_singular(verb), load_dictionary()
    forms = [f"{base}ing" for base in (stem, stem.removesuffix("e"), stem + stem[-1])]
    participle = "lying" if stem in ("lie", "ly") else max(forms, key=frequencies.__getitem__)
    return participle if participle in frequencies else verb


def is_known_noun(name: str) -> bool:
    """Whether the last word of `name` is the last word of a default class."""
    return to_singular(name.rpartition(" ")[2]) in _load_nouns()


def is_agent(name: str) -> bool:
    """Whether `name` is a person or an animal, and so can be the subject of a participle."""
    return to_singular(name.rpartition(" ")[2]) in _load_nouns(*AGENT_CLASSES)


@cache
def _load_nouns(*ancestors: str) -> frozenset[str]:
    """The head nouns of the default classes under `ancestors`, or of all of them."""
    included, nouns = set(ancestors), set[str]()
    for entry in load_default_classes():
        if not ancestors or included & {entry.name, entry.parent}:
            included.add(entry.name)
            nouns.update(to_singular(word.lower().split()[-1]) for word in entry.looks_for)
    return frozenset(nouns)
