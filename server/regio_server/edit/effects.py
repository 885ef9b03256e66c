"""Estimate the effect of an edit on the stored photos by relabelling a sample in memory."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from regio_indexer.arrays import Records
from regio_indexer.label.contents import CONTENTS_DTYPE, iter_class_scores
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.label.reduction import compute_label_mask
from regio_indexer.label.vocabulary import Vocabulary
from regio_indexer.store.labels import label_photos, read_photos
from regio_server.context.request_context import RequestContext
from regio_sql.session import Session

SAMPLE_SIZE = 2000
CHUNK_SIZE = 200
MAX_LISTED_CHANGES = 12


@dataclass(frozen=True)
class MatchChange:
    """A photo that starts or stops matching a class."""

    image_id: int
    key: str
    label: str


@dataclass(frozen=True)
class EditEffect:
    photos: int
    labels: int
    estimated: bool
    gained: int
    lost: int
    gains: list[MatchChange]
    losses: list[MatchChange]


ScoreChange = tuple[float, int, str]  # score difference, image id, class name


def estimate_effect(
    context: RequestContext,
    session: Session,
    old_vocabulary: Vocabulary,
    excluded_ids: Container[int] = (),
) -> EditEffect:
    """Estimate the effect of the uncommitted edit in `session`, skipping photos in `excluded_ids`.

    `old_vocabulary` has the classes from before the edit. Counts are extrapolated from at most
    SAMPLE_SIZE photos.
    """
    collection, sample = (
        context.load_uncommitted_collection(session),
        session.fetch_rows("sample_stale_labels", count=SAMPLE_SIZE),
    )
    scale = sample[0].stale_count / len(sample) if sample else 0
    ids = [row.image_id for row in sample if row.image_id not in excluded_ids]
    photo_count, label_count, gains, losses = 0, 0, list[ScoreChange](), list[ScoreChange]()
    for start in range(0, len(ids), CHUNK_SIZE):
        context.check_active()
        stored = read_photos(session, ids[start : start + CHUNK_SIZE])
        for image_id, new in label_photos(session, collection, stored).items():
            old = stored[image_id]
            differs = (_sort_label_ids(old.labels) != _sort_label_ids(new.labels)).any(axis=1)
            changed_count = int(differs[old.regions["counted"] | old.is_object].sum())
            old_scores, new_scores = (
                _to_score_map(np.frombuffer(old.contents[0], CONTENTS_DTYPE)),
                _to_score_map(new.contents),
            )
            gained = list(_diff_matches(new_scores, old_scores, collection.vocabulary, image_id))
            lost = list(_diff_matches(old_scores, new_scores, old_vocabulary, image_id))
            photo_count, label_count = (
                photo_count + bool(changed_count or gained or lost),
                label_count + changed_count,
            )
            gains += gained
            losses += lost
    return EditEffect(
        photos=round(photo_count * scale),
        labels=round(label_count * scale),
        estimated=scale > 1,
        gained=round(len(gains) * scale),
        lost=round(len(losses) * scale),
        gains=_list_largest_changes(session, gains),
        losses=_list_largest_changes(session, losses),
    )


def _sort_label_ids(labels: Records) -> Records:
    return np.sort(labels["class_id"] * compute_label_mask(labels), axis=1)


def _to_score_map(contents: Records) -> dict[int, float]:
    return {class_id: score for class_id, score, _ in iter_class_scores(contents, 0)}


def _diff_matches(
    scores: dict[int, float], other_scores: dict[int, float], vocabulary: Vocabulary, image_id: int
) -> Iterator[ScoreChange]:
    """Yield the classes that match in `scores` but not in `other_scores`.

    A parent class is omitted if one of its descendants is also such a class.
    """
    class_ids = {
        class_id
        for class_id, score in scores.items()
        if score >= MATCH_THRESHOLD > other_scores.get(class_id, 0)
    }
    for class_id in class_ids & vocabulary.name_by_id.keys():
        name = vocabulary.name_by_id[class_id]
        if vocabulary.collect_subtree_ids(name) & class_ids == {class_id}:
            yield scores[class_id] - other_scores.get(class_id, 0), image_id, name


def _list_largest_changes(session: Session, score_changes: list[ScoreChange]) -> list[MatchChange]:
    largest = sorted(score_changes, reverse=True)[:MAX_LISTED_CHANGES]
    keys = {
        row.id: row.key
        for row in session.fetch_rows("select_images", ids=[change[1] for change in largest])
    }
    return [
        MatchChange(image_id, keys[image_id], name)
        for _, image_id, name in largest
        if image_id in keys
    ]
