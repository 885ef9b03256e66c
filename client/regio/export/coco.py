"""Write COCO JSON. A region has a mask; an object has only a box."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from regio.export.labels import LabelledImage
from regio.results import ExportLabel, Image, Region

DATASET_INFO = {"description": "Labelled by Regio's model, except where the source is a correction"}


def write_dataset(
    labelled_images: Iterable[LabelledImage], class_ids: Mapping[str, int], output: TextIO
) -> None:
    categories = [{"id": class_id, "name": name} for name, class_id in class_ids.items()]
    output.write(
        f'{{"info": {json.dumps(DATASET_INFO)}, "licenses": [], '
        f'"categories": {json.dumps(categories)},\n'
    )
    output.write('"annotations": [')
    label_count = 0
    # Buffer image entries in the output directory, so that an export needs no space in TMPDIR.
    with TemporaryFile("w+", encoding="utf-8", dir=Path(output.name).parent) as images:
        for image, labels in labelled_images:
            entry = {"id": image.id, "width": image.width, "height": image.height}
            file_fields = {
                "file_name": image.key,
                "path": image.path,
                "sha256": image.sha256,
                "turned_by_sidecar": image.turned_by_sidecar,
            }
            entry_text = json.dumps(entry | file_fields)
            images.write(("," if images.tell() else "") + f"\n{entry_text}")
            for label in labels:
                label_count += 1
                id_fields = {
                    "id": label_count,
                    "image_id": image.id,
                    "category_id": class_ids[label.name],
                }
                output.write(
                    ("," if label_count > 1 else "")
                    + f"\n{json.dumps(id_fields | _build_annotation_fields(label, image))}"
                )
        output.write('], "images": [')
        images.seek(0)
        output.writelines(images)
    output.write("]}\n")


def _build_annotation_fields(label: ExportLabel, image: Image) -> dict[str, Any]:
    sides = (image.width, image.height) * 2
    x0, y0, x1, y1 = (
        round(edge * side, 1) for edge, side in zip(label.target.box, sides, strict=True)
    )
    width, height = round(x1 - x0, 1), round(y1 - y0, 1)
    fields = {"score": label.score, "source": label.source, "iscrowd": 0}
    fields |= {
        "bbox": [x0, y0, width, height],
        "area": round(width * height, 2),
        "segmentation": [],
    }
    if isinstance(label.target, Region):
        from regio.export.rle import encode_segmentation  # lazy, since only masks need NumPy

        fields |= encode_segmentation(label.target, image.width, image.height)
    return fields
