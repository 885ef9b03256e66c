"""The format-independent data set: class names, and images with their annotated shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from regio.datasets.disk_table import DiskTable
from regio_api.v1.classes_pb2 import Shape, Shapes
from regio_api.v1.common_pb2 import Box


@dataclass(frozen=True)
class ImageRecord:
    """What a data set states about one image. An empty or zero field is unknown."""

    path: Path  # the image file, or its expected path if not found
    width: int = 0
    height: int = 0
    file_name: str = ""
    sha256: str = ""
    turned_by_sidecar: bool = False


class Dataset:
    """Yields each image with its shapes, even if its file is missing. Readers choose the keys."""

    def __init__(self, class_names: list[str]) -> None:
        self.class_names = class_names
        self.has_outlines = True  # if False, polygons only define their bounding boxes
        self.unpaired_label_files: list[Path] = []  # label files with no matching image
        self._images, self._shapes = DiskTable[ImageRecord](), DiskTable[bytes]()

    def __len__(self) -> int:
        return len(self._images)

    def __iter__(self) -> Iterator[tuple[Path, Shapes]]:
        return ((record.path, shapes) for record, shapes in self.list_records())

    def list_records(self) -> Iterator[tuple[ImageRecord, Shapes]]:
        for key, record in self._images.items():
            shapes = [Shape.FromString(data) for data in self._shapes.get(key)]
            for shape in () if self.has_outlines else shapes:
                shape.ClearField("polygons")
            message = Shapes(
                shapes=shapes,
                width=record.width,
                height=record.height,
                sha256=record.sha256,
                turned_by_sidecar=record.turned_by_sidecar,
            )
            yield record, message

    @property
    def has_shapes(self) -> bool:
        return len(self._shapes) > 0

    def add_image(self, key: str, record: ImageRecord) -> None:
        self._images.add(key, record)

    def add_shape(self, key: str, shape: Shape) -> None:
        self._shapes.add(key, shape.SerializeToString())

    def find_image_size(self, key: str) -> tuple[int, int] | None:
        """Return the (width, height) in pixels of the image `key`, or None if there is none."""
        return next(((record.width, record.height) for record in self._images.get(key)), None)


def build_box_shape(class_index: int, xs: Sequence[float], ys: Sequence[float]) -> Shape:
    """Return the bounding box of the normalized coordinates `xs` and `ys`, clipped to [0, 1]."""
    x0, y0, x1, y1 = (min(max(edge, 0), 1) for edge in (min(xs), min(ys), max(xs), max(ys)))
    return Shape(class_number=class_index, box=Box(x0=x0, y0=y0, x1=x1, y1=y1))
