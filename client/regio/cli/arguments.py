"""Parsing of command-line arguments: photos, directories, boxes and feedback marks."""

from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

from regio import Collection
from regio.errors import InvalidError, NotFoundError
from regio.requests import Mark, SketchBox
from regio.results import Image
from regio_api.paths import escape_path


def resolve_image(photos: Collection, text: str, allow_id: bool = True) -> Image:
    """Look up a photo by `text`: its id (if `allow_id`), its key or its file path."""
    if allow_id and text.isdecimal():
        return photos.image(int(text))
    input_path = Path(text).expanduser()
    path = Path(normalize("NFC", str(input_path.parent.resolve() / input_path.name)))
    roots = {name: normalize("NFC", location) for name, location in photos.roots().items()}
    keys = [
        f"{name}/{escape_path(str(path.relative_to(location)))}"
        for name, location in roots.items()
        if path.is_relative_to(location)
    ]
    for key in (text, *keys):
        with suppress(NotFoundError, InvalidError):  # a non-UTF-8 path is an invalid key
            return photos.image(key)
    raise NotFoundError(f"the collection has no photo {text}")


def parse_directory_filter(text: str) -> Path | str:
    """Return `text` as a Path if it is a local directory, otherwise unchanged as a key prefix."""
    return Path(text) if Path(text).expanduser().is_dir() else text


def resolve_directory_name(photos: Collection, text: str) -> str:
    """Return `text` as an absolute path if it is a directory overlapping a root, else unchanged."""
    path = Path(text).expanduser().resolve()
    roots = photos.roots().values()
    is_indexed = any(path.is_relative_to(root) or Path(root).is_relative_to(path) for root in roots)
    return str(path) if is_indexed and (path.is_dir() or text.startswith(("~", "."))) else text


def parse_box(text: str) -> list[float]:
    with suppress(ValueError):
        if len(edges := [float(part) for part in text.split(",")]) == 4:
            return edges
    raise InvalidError(f"invalid box {text!r}; expected four fractions, as in 0.1,0.2,0.5,0.9")


def parse_sketch_box(text: str) -> SketchBox:
    box, word, colour = (*text.split(":", 2), "", "")[:3]
    return parse_box(box), word, colour


def parse_marks(texts: list[str] | None) -> list[Mark]:
    marks: list[Mark] = []
    for text in ",".join(texts or ()).replace(",", " ").split():
        photo, _, region = text.partition(":")
        if not (photo.isdecimal() and (region or "0").isdecimal()):
            raise InvalidError(f"invalid mark {text!r}; expected a photo's id, or ID:REGION")
        marks.append((int(photo), int(region)) if region else int(photo))
    return marks
