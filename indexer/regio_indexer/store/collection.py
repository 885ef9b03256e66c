"""A collection's stored state: its row, classes and rules, and the labeller built from them."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regio_indexer import profiles
from regio_indexer.arrays import Floats
from regio_indexer.errors import VersionError
from regio_indexer.label.labeller import ClassPredictor, ConsistencyRules, Labeller
from regio_indexer.label.vocabulary import ClassRow, Vocabulary
from regio_indexer.profiles.base import Profile
from regio_sql.session import Session


@dataclass(frozen=True)
class CollectionRow:
    id: int
    name: str
    version: str
    statistics: bytes | None
    approximate_image_count: int
    revision: int
    classes_revision: int
    labelled_revision: int
    closer_look: bool  # whether the detection stage is enabled
    detector: str | None  # the version that detected its objects; None if it has none yet

    @property
    def profile_name(self) -> str:
        return self.version.partition(":")[0]

    @property
    def uses_detection_stage(self) -> bool:
        return self.closer_look and profiles.has_detection_stage(self.profile_name)


class ClassSet:
    """One revision of the classes. The predictor may need the text model, so it is built lazily."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._lock = threading.Lock()
        self._predictor: ClassPredictor | None = None

    def get_predictor(self, profile: Profile) -> ClassPredictor:
        with self._lock:
            self._predictor = self._predictor or ClassPredictor(profile.learner, self.vocabulary)
            return self._predictor

    @cached_property
    def without_examples(self) -> "ClassSet":
        """The same classes without the positive and negative examples from corrections."""
        classes = [replace(row, taught=(), refuted=()) for row in self.vocabulary.classes]
        return ClassSet(Vocabulary(classes))


@dataclass(frozen=True)
class CollectionSnapshot:
    """A collection as one transaction sees it."""

    row: CollectionRow
    runtime: profiles.RuntimeConfig
    classes: ClassSet
    rules: ConsistencyRules

    @property
    def vocabulary(self) -> Vocabulary:
        return self.classes.vocabulary

    @cached_property
    def profile(self) -> Profile:
        profile = profiles.load_profile(self.row.version, self.runtime)
        if profile.version != self.row.version:
            raise VersionError(
                f"collection {self.row.name!r} was analysed with {self.row.version}, and this "
                f"server has {profile.version}; start it with that model, or run `regio reanalyse`"
            )
        if (
            self.row.detector
            and (stage := profile.detection_stage)
            and self.row.detector != stage.version
        ):
            raise VersionError(
                f"the objects of collection {self.row.name!r} were found by another detector than "
                "this server has; start it with that one, or run `regio reanalyse`"
            )
        return profile

    @cached_property
    def labeller(self) -> Labeller:
        return Labeller(self.classes.get_predictor(self.profile), self.rules)

    @property
    def statistics(self) -> Floats:
        """Empty until the collection has a photo."""
        return np.frombuffer(self.row.statistics or b"", np.float32)


class CollectionCache:
    """Loads collection snapshots, reusing the cached classes and rules if they are unchanged."""

    def __init__(self, runtime: profiles.RuntimeConfig) -> None:
        self.runtime = runtime
        self._snapshots: dict[int, CollectionSnapshot] = {}

    def load_collection(
        self, session: Session, name: str | None = None, update_cache: bool = True
    ) -> CollectionSnapshot | None:
        """Return the collection `name`, by default the session's, or None if it does not exist.

        Pass `update_cache=False` in a transaction that has edited rules or classes: if it is rolled
        back, another edit reuses its revision number.
        """
        rows = session.fetch_objects(CollectionRow, "select_collections", name=name)
        if not rows:
            return None
        row, cached = rows[0], self._snapshots.get(rows[0].id)
        if cached and cached.row == row:
            return cached
        session = session.bind_collection(row.id)
        key_fields = ("version", "classes_revision")
        if cached and all(
            getattr(cached.row, field) == getattr(row, field) for field in key_fields
        ):
            classes = cached.classes
        else:
            classes = ClassSet(load_vocabulary(session))
        if cached and not session.fetch_value(
            "has_rule_changes", a=cached.row.revision, b=row.revision
        ):
            rules = cached.rules  # reading the table would wait for an uncommitted TRUNCATE
        else:
            rules = _load_rules(session, classes.vocabulary)
        collection = CollectionSnapshot(row, self.runtime, classes, rules)
        if update_cache:
            self._snapshots[row.id] = collection
        return collection

    def evict_collection(self, collection_id: int) -> None:
        self._snapshots.pop(collection_id, None)


def load_vocabulary(session: Session) -> Vocabulary:
    return Vocabulary(session.fetch_objects(ClassRow, "select_classes"))


def store_estimated_priors(session: Session, collection: CollectionSnapshot) -> None:
    """Record the estimates for display. Labelling computes them itself."""
    classes = collection.vocabulary.classes
    specs = [entry.spec for entry in classes]
    if specs and (priors := collection.profile.learner.estimate_priors(specs)):
        session.run(
            "upsert_estimated_priors", class_ids=[c.class_id for c in classes], priors=list(priors)
        )


def _load_rules(session: Session, vocabulary: Vocabulary) -> ConsistencyRules:
    class_ids = {name: class_id for class_id, name in vocabulary.name_by_id.items()}
    rules = {}
    for rule in session.fetch_rows("select_rules"):
        a, b = sorted((class_ids[rule.class_a], class_ids[rule.class_b]))
        rules[a, b] = rule.consistency
    return rules
