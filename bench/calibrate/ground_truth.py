"""Ground-truth annotations of the public data sets."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from regio_indexer.arrays import Floats
from regio_indexer.classify.defaults import compute_default_lineages, index_default_words

MIN_AREA = 0.005  # a smaller but non-zero mask area makes the class's presence unknown
NAMES_PER_CLASS = 3  # ADE20K's later names for a class are slang, or mean something narrower


@dataclass(frozen=True)
class GroundTruth:
    """One data set's annotations. A label is the equivalent default class's name, if any."""

    presence: dict[str, Floats]  # by label: (photos,) of 1, 0, or NaN where it is unknown
    boxes: dict[tuple[str, int], list[list[float]]] = field(default_factory=dict)  # label, photo
    captions: dict[int, str] = field(default_factory=dict)  # by photo index


def load_coco(directory: Path, files: Sequence[Path]) -> GroundTruth:
    """Read objects.csv, whose boxes are fractions of the photo, and captions.csv."""
    indices = {file.name: index for index, file in enumerate(files)}
    presence: dict[str, Floats] = {}
    boxes = defaultdict(list)
    for row in _read_csv(directory / "objects.csv"):
        if (index := indices.get(row["file"])) is not None:
            label = _resolve_label([row["label"]])
            presence.setdefault(label, np.zeros(len(files), "f4"))[index] = 1
            boxes[label, index].append([float(row[key]) for key in ("x0", "y0", "x1", "y1")])
    rows = (row for row in _read_csv(directory / "captions.csv") if row["file"] in indices)
    return GroundTruth(presence, boxes, {indices[row["file"]]: row["caption"] for row in rows})


def load_ade(directory: Path, files: Sequence[Path]) -> GroundTruth:
    """Read classes.txt and the masks. Where a mask has a class's ancestor, the class is unknown."""
    lines = (directory / "classes.txt").read_text(encoding="utf-8").splitlines()
    labels = [_resolve_label(line.split(", ")[:NAMES_PER_CLASS]) for line in lines]
    lineages = {label: [label] for label in labels} | compute_default_lineages()
    masks = (np.asarray(Image.open(directory / "masks" / f"{file.stem}.png")) for file in files)
    areas = np.array([np.bincount(mask.ravel(), minlength=256) / mask.size for mask in masks])
    areas, presence = areas[:, : len(labels)], {}
    # ADE20K's other names, such as "base", "case" and "screen", are ambiguous without the mask.
    for label in sorted(set(labels) & index_default_words().keys()):
        area = areas[:, [label in lineages[other] for other in labels]].sum(axis=1)
        is_unknown = area + areas[:, np.isin(labels, lineages[label])].sum(axis=1) > 0
        presence[label] = np.select([area >= MIN_AREA, is_unknown], [1, np.nan]).astype("f4")
    return GroundTruth(presence)


def _resolve_label(names: Sequence[str]) -> str:
    """Return the default class that one of `names` means or, failing that, the first name."""
    for name in names:
        if (default := index_default_words().get(name)) and name in (
            default.name,
            *default.synonyms,
        ):
            return default.name
    return names[0]


def _read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
