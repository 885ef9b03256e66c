"""CSV, with the columns of the views regio.annotations and regio.objects."""

from collections.abc import Iterable, Iterator
from typing import TextIO

from regio.export.labels import LabelledImage
from regio.results import Region
from regio.safe_csv import write_csv

IMAGE_COLUMNS, BOX_COLUMNS = ("image_id", "key", "path"), ("x0", "y0", "x1", "y1")
REGION_COLUMNS = "region_id", "label", "probability", "rank", "weight", "source", "area"
OBJECT_COLUMNS = "object_id", "label", "score", "source"


def write_regions(labelled_images: Iterable[LabelledImage], output: TextIO) -> None:
    write_csv(
        output, (*IMAGE_COLUMNS, *REGION_COLUMNS, *BOX_COLUMNS), _iterate_rows(labelled_images)
    )


def write_objects(labelled_images: Iterable[LabelledImage], output: TextIO) -> None:
    write_csv(
        output, (*IMAGE_COLUMNS, *OBJECT_COLUMNS, *BOX_COLUMNS), _iterate_rows(labelled_images)
    )


def _iterate_rows(labelled_images: Iterable[LabelledImage]) -> Iterator[list[object]]:
    for image, labels in labelled_images:
        for label in labels:
            row = [image.id, image.key, image.path or "", label.target.id, label.name, label.score]
            if isinstance(region := label.target, Region):
                row += label.rank, 1 / len(region.labels), label.source, region.area
            else:
                row.append(label.source)
            row += label.target.box
            yield [round(cell, 5) if isinstance(cell, float) else cell for cell in row]
