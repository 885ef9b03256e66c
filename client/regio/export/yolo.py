"""Write a YOLO dataset in the Ultralytics layout: data.yaml, images/train and labels/train."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from regio.errors import InvalidError
from regio.export.labels import LabelledImage
from regio.results import Image

SPLITS_YAML = """\
train: images/train
# Ultralytics needs `val`: split some photos off to measure. For CVAT, delete the line.
val: images/train
"""

ImageLoader = Callable[[Image], bytes]
"""Returns the content of an upright JPEG or PNG file."""


def write_dataset(
    labelled_images: Iterable[LabelledImage],
    class_names: Sequence[str],
    load_image: ImageLoader,
    output_directory: Path,
) -> None:
    """Create `output_directory` atomically. A class's number is its index in `class_names`."""
    if output_directory.exists() and (
        not output_directory.is_dir() or any(output_directory.iterdir())
    ):
        raise InvalidError(f"{output_directory} exists already; name a new folder")
    indices = {name: index for index, name in enumerate(class_names)}
    with TemporaryDirectory(
        prefix=f".{output_directory.name}.", dir=output_directory.absolute().parent
    ) as temporary:
        staging = Path(temporary, "draft")
        for part in ("images", "labels"):
            (staging / part / "train").mkdir(parents=True)
        for image, labels in labelled_images:
            stem = f"{image.id}_" + re.sub(r"[^\w-]", "_", PurePosixPath(image.key).stem)[:50]
            data = load_image(image)
            suffix = ".png" if data.startswith(b"\x89PNG") else ".jpg"
            (staging / "images" / "train" / f"{stem}{suffix}").write_bytes(data)
            lines = (
                f"{indices[label.name]} {_format_box(*label.target.box)}\n" for label in labels
            )
            (staging / "labels" / "train" / f"{stem}.txt").write_text("".join(lines))
        # A JSON string is valid YAML, and its quotes keep a class named "no" or "1" a string.
        name_lines = (
            f"  {index}: {json.dumps(name, ensure_ascii=False)}\n"
            for name, index in indices.items()
        )
        (staging / "data.yaml").write_text(f"{SPLITS_YAML}names:\n{''.join(name_lines)}", "utf-8")
        staging.rename(output_directory)


def _format_box(x0: float, y0: float, x1: float, y1: float) -> str:
    return " ".join(f"{value:.6f}" for value in ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0))
