"""Competition between classes for an object, which belongs to only one of a set of rivals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from regio_indexer.arrays import Bools, Floats
from regio_indexer.classify.defaults import compute_default_lineages, index_default_words
from regio_indexer.profiles.base import ClassSpec


@dataclass(frozen=True)
class Rivals:
    """Symmetric (classes, classes) relations. No class is a rival of its own ancestors."""

    # The two are known to be different things, so evidence for one counts against the other.
    # One box can still hold both, such as a cup and its coffee.
    different: Bools
    # The two also have a common ancestor, such as cat and dog, so no object matches both.
    exclusive: Bools


def find_rivals(classes: Sequence[ClassSpec], covers: Bools, is_thing: Bools) -> Rivals:
    """Relate `classes` by the collection's hierarchy and by that of the default classes.

    `covers` (classes, classes) is true where the row's class is the column's or an ancestor of it.
    `is_thing` (classes,) is false for backgrounds. These have no rivals, and neither has a class
    that was trained on boxes, whose model was fitted without them.
    """
    lineages = compute_default_lineages()
    defaults = [index_default_words().get(spec.name.lower()) for spec in classes]
    class_lineages = [lineages[default.name] if default else [] for default in defaults]
    default_covers = np.array(
        [[bool(a) and a[-1] in b for b in class_lineages] for a in class_lineages]
    )
    default_roots = np.array([lineage[0] if lineage else "" for lineage in class_lineages])
    is_default = default_roots != ""

    can_compete = is_thing & np.array([not spec.object_model for spec in classes])
    is_nested = covers | default_covers
    is_candidate = np.outer(can_compete, can_compete) & ~(is_nested | is_nested.T)
    shares_ancestor = covers.T.astype(np.float32) @ covers > 0
    shares_ancestor |= (default_roots[:, None] == default_roots) & is_default
    different = is_candidate & (shares_ancestor | np.outer(is_default, is_default))
    return Rivals(different, is_candidate & shares_ancestor)


@numba.njit(cache=True, nogil=True)
def compute_deficits(logits: Floats, are_rivals: Bools) -> Floats:
    """Return how far each of the (classes, rows) `logits` is below its best rival's; at least 0."""
    deficits = np.zeros_like(logits)
    for row in range(logits.shape[1]):
        column = logits[:, row].copy()
        best = column.argmax()
        for index in range(len(column)):
            if are_rivals[index, best]:
                deficits[index, row] = column[best] - column[index]
                continue
            for other in range(len(column)):
                if are_rivals[index, other]:
                    deficits[index, row] = max(deficits[index, row], column[other] - column[index])
    return deficits
