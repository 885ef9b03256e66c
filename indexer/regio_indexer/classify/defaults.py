"""The default list of classes."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class DefaultClass:
    name: str
    synonyms: tuple[str, ...]
    parent: str | None
    looks_for: tuple[str, ...]
    prior: float  # the fraction of typical photos that show the class


@cache
def load_default_classes() -> tuple[DefaultClass, ...]:
    """Parse default_classes.txt. A parent precedes its children."""
    listing = files(__package__).joinpath("default_classes.txt").read_text(encoding="utf-8")
    classes: list[DefaultClass] = []
    ancestors: list[str] = []
    for line in listing.splitlines():
        if line and not line.startswith("#"):
            definition, percentage = line.strip().removesuffix("%").split("  ")
            names, _, words = definition.partition("; ")
            name, *synonyms = names.split(", ")
            del ancestors[line.index(name) // 2 :]
            looks_for, parent = tuple((words or names).split(", ")), [None, *ancestors][-1]
            prior = float(percentage) / 100
            classes.append(DefaultClass(name, tuple(synonyms), parent, looks_for, prior))
            ancestors.append(name)
    return tuple(classes)


@cache
def index_default_words() -> dict[str, DefaultClass]:
    """Map each name, synonym and `looks_for` word of the default classes to its class."""
    return {
        word: default
        for default in load_default_classes()
        for word in (default.name, *default.synonyms, *default.looks_for)
    }


def compute_default_lineages() -> dict[str, list[str]]:
    """Map each default class's name to the names from its top-level ancestor down to itself."""
    lineages: dict[str, list[str]] = {}
    for default in load_default_classes():
        lineages[default.name] = [*lineages.get(default.parent or "", []), default.name]
    return lineages
