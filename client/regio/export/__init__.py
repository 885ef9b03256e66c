"""Export a collection's regions or objects for other tools, streaming one photo at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from regio.errors import InvalidError
from regio.export import coco, csv_table, yolo
from regio.export.labels import LabelledImage
from regio.ingest import ProgressCallback
from regio.results import Annotation, Image, iterate_labels
from regio.safe_csv import write_atomically

ExportFormat = Literal["coco", "csv", "yolo"]


@dataclass
class ExportReport:
    """The result of `Collection.export`."""

    photos: int = 0
    labels: int = 0  # of objects or of regions
    waiting: int = 0  # photos omitted because the detection stage has not processed them
    preview_count: int = 0  # photos written as previews, as their indexed files are unavailable


def infer_format(output_path: Path, objects: bool) -> ExportFormat:
    """Return the format for the suffix of `output_path`. YOLO requires `objects`."""
    match output_path.suffix.lower():
        case ".json":
            return "coco"
        case ".csv":
            return "csv"
        case "" if objects:
            return "yolo"
    raise InvalidError(
        f"cannot tell the format of {output_path}; end it in .json (COCO) or .csv, or for objects "
        "name a folder (YOLO)"
    )


def export_annotations(
    annotations: Iterable[Annotation],
    class_ids: Mapping[str, int],
    load_original: Callable[[Image], bytes | None],
    load_preview: Callable[[int], bytes],
    output_path: Path,
    objects: bool,
    min_confidence: float,
    progress: ProgressCallback | None,
) -> ExportReport:
    """Write the labels that are in `class_ids` and reach `min_confidence` to `output_path`.

    A YOLO dataset includes the photos: from `load_original` or, if that returns None, from
    `load_preview`, which takes a photo id.
    """
    export_format, report = infer_format(output_path, objects), ExportReport()

    def iterate_labelled_images() -> Iterator[LabelledImage]:
        for annotation in annotations:
            if progress:
                progress("Exporting", report.photos, 0)
            if objects and annotation.awaits_closer_look:
                report.waiting += 1  # with no boxes, it would be read as a negative example
                continue
            labels = [
                label
                for label in iterate_labels(annotation, objects)
                if label.name in class_ids and label.score >= min_confidence
            ]
            report.photos += 1
            report.labels += len(labels)
            yield annotation.image, labels

    def load_image(image: Image) -> bytes:
        data = load_original(image)
        report.preview_count += data is None
        return data or load_preview(image.id)

    output_path.parent.mkdir(parents=True, exist_ok=True)
    if export_format == "yolo":
        yolo.write_dataset(iterate_labelled_images(), list(class_ids), load_image, output_path)
    else:
        with write_atomically(output_path) as file:
            if export_format == "coco":
                coco.write_dataset(iterate_labelled_images(), class_ids, file)
            else:
                (csv_table.write_objects if objects else csv_table.write_regions)(
                    iterate_labelled_images(), file
                )
    return report
