"""Pair YOLO images with their label files."""

from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from regio.datasets.disk_table import DiskTable
from regio.datasets.paths import resolve_path, walk_files
from regio.ingest.file_types import has_photo_suffix


class LabelIndex:
    """A label file has its image's path, apart from the suffix and `images` or `labels`."""

    def __init__(self, root: Path) -> None:
        self._images, self._labels = DiskTable[Path](), DiskTable[Path]()
        self._roots: list[Path] = []
        self._add_root(root)

    def find_label_file(self, image_paths: Iterable[Path]) -> Path | None:
        """`image_paths` are absolute, and lead to one image through different links."""
        for image_path in image_paths:
            for path in (image_path, resolve_path(image_path)):
                if not any(map(path.is_relative_to, self._roots)) and path.is_file():
                    roots = (
                        parent.parent for parent in path.parents if parent.name.lower() == "images"
                    )
                    self._add_root(next(roots, path.parent))
                if label_files := self._labels.get(_build_pairing_key(path)):
                    return label_files[0]
        return None

    def list_unpaired_label_files(self) -> list[Path]:
        root = self._roots[0]
        return [
            path
            for key, path in self._labels.items(by_key=True)
            if path.is_relative_to(root)
            and "labels" in map(str.lower, path.relative_to(root).parts)
            and not self._images.get(key)
        ]

    def _add_root(self, root: Path) -> None:
        self._roots.append(root)
        for path in walk_files(root):
            if has_photo_suffix(path.name):
                self._images.add(_build_pairing_key(path), path)
            elif path.suffix.lower() == ".txt" and path.name.lower() != "classes.txt":
                self._labels.add(_build_pairing_key(path), path)


def _build_pairing_key(path: Path) -> str:
    directories = [part for part in path.parts[:-1] if part.lower() not in ("images", "labels")]
    return normalize("NFC", "/".join([*directories, path.stem]))
