"""Resolve a query's words, and compute their probabilities for each region and object."""

from collections.abc import Mapping, Sequence, Set

import numpy as np

from regio_indexer.arrays import Bools
from regio_indexer.label.class_names import casefold_class_name
from regio_indexer.label.contents import CONTENTS_DTYPE
from regio_indexer.label.instances import MATCH_THRESHOLD, select_instances
from regio_indexer.label.reduction import PROBABILITY_SCALE
from regio_indexer.label.vocabulary import Vocabulary
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.read import FieldMask, StoredBatch
from regio_server.errors import InvalidArgumentError
from regio_server.search.spatial import WordEvidence, to_singular
from regio_server.search.spatial.dictionary import normalise_noun
from regio_server.search.spatial.natural_language import MAX_NAME_WORDS
from regio_server.search.spatial.plurals import to_plural
from regio_server.validation.class_names import make_unknown_class_error

MISSPELT_SCALE = 0.49  # keeps any probability below MATCH_THRESHOLD


def resolve_word_classes(vocabulary: Vocabulary, word: str) -> frozenset[int]:
    """Return the ids of the classes that `word` names, in singular or plural form."""
    forms = (
        word,
        to_singular(casefold_class_name(word)),
        f"{word}s",
        to_plural(casefold_class_name(word)),
    )
    return next(filter(None, map(vocabulary.resolve_class_ids, forms)), frozenset())


class TermEvaluator:
    """Evaluates class words from stored labels, and any other text against the descriptors."""

    def __init__(
        self,
        collection: CollectionSnapshot,
        words: Sequence[str],
        corrections: Mapping[str, str] | None = None,
    ) -> None:
        """`corrections` maps misspelt words to their likely spellings."""
        self._vocabulary = collection.vocabulary
        class_ids = {word: resolve_word_classes(collection.vocabulary, word) for word in words}
        self.class_ids_by_word = {word: ids for word, ids in class_ids.items() if ids}
        self.open_vocabulary_words = [
            word for word in class_ids if word not in self.class_ids_by_word
        ]
        self._scales = np.ones((len(self.open_vocabulary_words), 1), np.float32)
        self.texts, self.field_mask = None, FieldMask.OBJECTS if class_ids else FieldMask(0)
        if self.class_ids_by_word:
            self.field_mask |= FieldMask.CONTENTS
        if self.open_vocabulary_words:
            if not (encode_texts := collection.profile.encode_texts):
                cause = make_unknown_class_error(
                    collection.vocabulary, self.open_vocabulary_words[0]
                )
                raise InvalidArgumentError(
                    f"this profile searches by class names only, and {cause}"
                )
            self.texts = encode_texts(list(map(_normalize_name, self.open_vocabulary_words)))
            if corrections:
                similar_words = zip(
                    self.open_vocabulary_words, self.texts.find_similar_words(), strict=True
                )
                is_garbled = [_is_garbled(*pair, corrections) for pair in similar_words]
                self._scales[is_garbled] = MISSPELT_SCALE
            self.field_mask |= FieldMask.DESCRIPTORS

    def find_nearest_classes(self) -> dict[str, frozenset[int]]:
        """Map each open-vocabulary word to its most similar class, if one is close enough."""
        if not self.texts:
            return {}
        nearest = {}
        for word, similar in zip(
            self.open_vocabulary_words, self.texts.find_similar_words(), strict=True
        ):
            if nearest_class := next(
                filter(None, map(self._vocabulary.resolve_class, similar)), None
            ):
                nearest[word] = frozenset([nearest_class.class_id])
        return nearest

    def compute_evidence(self, photos: StoredBatch) -> dict[str, WordEvidence]:
        evidence = self._read_class_evidence(photos) if self.class_ids_by_word else {}
        if self.texts:
            # Objects whose labels were all removed by a manual correction.
            is_rejected = (
                photos.labels["corrected"] & (photos.labels["kept"] == 0) & photos.is_object
            )
            rows = select_instances(
                self.texts.compute_probabilities(photos) * self._scales * ~is_rejected, photos
            )
            evidence |= dict(zip(self.open_vocabulary_words, map(WordEvidence, *rows), strict=True))
        return evidence

    def match_any_term(self, photos: StoredBatch) -> Bools:
        """Return whether each of `photos` matches any of the words."""
        is_match = np.zeros(len(photos.ids), bool)
        for evidence in self.compute_evidence(photos).values():
            is_match |= photos.reduce_max(evidence.probabilities) >= MATCH_THRESHOLD
        return is_match

    def _find_descendants(self, class_ids: Set[int]) -> list[int]:
        """Return `class_ids` and the ids of all their descendant classes."""
        names = (self._vocabulary.name_by_id[class_id] for class_id in class_ids)
        return [
            class_id for name in names for class_id in self._vocabulary.collect_subtree_ids(name)
        ]

    def _read_class_evidence(self, photos: StoredBatch) -> dict[str, WordEvidence]:
        contents = np.frombuffer(b"".join(photos.contents), CONTENTS_DTYPE)
        ends = np.cumsum([len(blob) for blob in photos.contents]) // CONTENTS_DTYPE.itemsize
        evidence = {}
        for word, class_ids in self.class_ids_by_word.items():
            indices = np.concatenate(
                [np.flatnonzero(contents["class_id"] == class_id) for class_id in class_ids]
            )
            entries = contents[indices]
            rows = photos.row_offsets[np.searchsorted(ends, indices, "right")] + entries["row"]
            probabilities, is_instance = (
                np.zeros(len(photos.regions)),
                np.zeros(len(photos.regions), bool),
            )
            np.maximum.at(probabilities, rows, entries["probability"] / PROBABILITY_SCALE)
            is_instance[rows[entries["distinct"]]] = True
            is_labelled = np.isin(
                photos.labels["class_id"][:, 0], self._find_descendants(class_ids)
            )
            evidence[word] = WordEvidence(
                probabilities, is_instance, is_labelled & (photos.labels["kept"] > 0)
            )
        return evidence


def _normalize_name(text: str) -> str:
    """Normalise a short name to lowercase singular. Return a longer `text` unchanged."""
    return normalise_noun(text.lower()) if len(text.split()) <= MAX_NAME_WORDS else text


def _is_garbled(name: str, similar_words: Sequence[str], corrections: Mapping[str, str]) -> bool:
    """Return whether `name` has a misspelt word that the model does not map to its correction.

    The model maps `hrose` to `rose`, but `girafe` to `giraffe`. A sentence has no `similar_words`.
    """
    spellings = [corrections[word] for word in name.lower().split() if word in corrections]
    nearest = map(to_singular, similar_words[0].split()) if similar_words else None
    return nearest is not None and not set(nearest).issuperset(map(to_singular, spellings))
