"""Spelling suggestions for words at edit distance 1 from a word of a class."""

import re
from collections.abc import Iterable, Mapping

from regio_indexer.classify.defaults import index_default_words
from regio_indexer.profiles.learned import LearnedProfile
from regio_indexer.store.collection import CollectionSnapshot
from regio_server.search.scorers.terms import resolve_word_classes
from regio_server.search.spatial.dictionary import load_dictionary
from regio_server.search.spatial.plurals import to_plural

WORD_PATTERN = re.compile(r"[^\W\d_]{3,}")


def find_corrections(collection: CollectionSnapshot, names: Iterable[str]) -> dict[str, str]:
    """Map each misspelt word in `names` to its likely spelling.

    A word is correct if it is in a class, in the English dictionary, or a single token of the text
    model, as common names and words of other languages are. A name with a word of another language
    is not corrected.
    """
    corrections: dict[str, str] = {}
    for name in names:
        if not isinstance(collection.profile, LearnedProfile):
            break  # this profile's unknown-class error already has a suggestion
        if resolve_word_classes(collection.vocabulary, name):
            continue
        unknown = load_dictionary().unknown(WORD_PATTERN.findall(name.lower()))
        if unknown and (unknown := unknown - (class_words := _collect_words(collection))):
            tokenize = collection.profile.query_encoder.embedder.model.text_encoder.tokenize_text
            spellings = {word: _find_spelling(word, class_words) for word in sorted(unknown)}
            if all(spellings.values()) and all(len(tokenize(f" {word}")) > 1 for word in unknown):
                corrections |= spellings
    return corrections


def apply_corrections(text: str, corrections: Mapping[str, str]) -> str:
    return WORD_PATTERN.sub(lambda match: corrections.get(match[0].lower(), match[0]), text)


def _collect_words(collection: CollectionSnapshot) -> set[str]:
    """Return the words of the collection's classes and the default classes, with plurals."""
    classes = collection.vocabulary.classes
    names = [name for entry in classes for name in (entry.name, *entry.synonyms, *entry.prompts)]
    words = set(WORD_PATTERN.findall(" ".join([*names, *index_default_words()]).lower()))
    return words | set(map(to_plural, words))


def _find_spelling(word: str, class_words: set[str]) -> str:
    """Return the class word one edit from `word`, or "". Prefer transpositions, then frequency."""
    dictionary = load_dictionary()
    return max(
        sorted(dictionary.edit_distance_1(word) & class_words),
        key=lambda candidate: (sorted(candidate) == sorted(word), dictionary[candidate]),
        default="",
    )
