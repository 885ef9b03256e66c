"""A collection's classes. An edit blocks until the photos are relabelled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypedDict, Unpack

from regio.collection_resource import CollectionResource
from regio.ingest import ProgressCallback
from regio.requests import to_sequence
from regio.results import Effect
from regio_api.v1 import classes_pb2 as pb


@dataclass(frozen=True)
class Class:
    """A class that regions and objects can be labelled with."""

    name: str
    synonyms: list[str]
    parent: str | None
    trained: bool
    id: int = field(default=0, compare=False, kw_only=True)  # permanent; the export category id
    looks_for: list[str] = field(default_factory=list, compare=False, kw_only=True)
    prior: float | None = field(default=None, compare=False, kw_only=True)  # a fraction of photos


class EditOptions(TypedDict, total=False):
    """The keyword `options` of every class edit.

    With `dry_run`, the edit saves nothing and returns its `Effect`. Otherwise it blocks until the
    photos are relabelled, reports to `progress`, and returns None.
    """

    dry_run: bool
    progress: ProgressCallback | None


class Classes(CollectionResource):
    """The classes of a collection. Every edit accepts the `options` in `EditOptions`."""

    def __iter__(self) -> Iterator[Class]:
        """Yield each `Class` of the collection."""
        request = pb.ListClassesRequest(collection=self.name)
        for message in self._connection.call_unary(
            self._connection.classes.ListClasses, request
        ).classes:
            yield Class(
                message.name,
                list(message.synonyms),
                message.parent or None,
                message.trained,
                id=message.id,
                looks_for=list(message.looks_for),
                prior=message.prior or None,
            )

    def add(
        self,
        *names: str,
        synonyms: Sequence[str] = (),
        parent: str | None = None,
        looks_for: Sequence[str] = (),
        prior: float | None = None,
        **options: Unpack[EditOptions],
    ) -> Effect | None:
        """Add the classes `names`, with `synonyms` and a `parent` class.

        `looks_for` replaces the words that the model searches for. `prior` is the fraction of
        photos expected to show the class; a lower value gives fewer matches. An existing class
        gains `synonyms`, and takes the given `parent`, `looks_for` and `prior`.
        """
        messages = (
            pb.Class(
                name=name,
                synonyms=to_sequence(synonyms),
                parent=parent,
                looks_for=to_sequence(looks_for),
                prior=prior,
            )
            for name in names
        )
        return self._apply_edits((pb.ClassEdit(add=message) for message in messages), **options)

    def add_defaults(self, **options: Unpack[EditOptions]) -> Effect | None:
        """Add the default classes that the collection lacks."""
        return self._apply_edits([pb.ClassEdit(defaults=pb.ClassEdit.Defaults())], **options)

    def unset(
        self,
        name: str,
        *,
        synonyms: Sequence[str] = (),
        parent: bool = False,
        prior: bool = False,
        **options: Unpack[EditOptions],
    ) -> Effect | None:
        """Remove `synonyms` from class `name` and, if true, its `parent` and edited `prior`."""
        message = pb.ClassEdit.Unset(
            name=name, synonyms=to_sequence(synonyms), parent=parent, prior=prior
        )
        return self._apply_edits([pb.ClassEdit(unset=message)], **options)

    def remove(
        self, *names: str, force: bool = False, **options: Unpack[EditOptions]
    ) -> Effect | None:
        """Remove the classes `names`. One with manual rules or corrections requires `force`."""
        removals = (pb.ClassEdit.Remove(name=name, force=force) for name in names)
        return self._apply_edits((pb.ClassEdit(remove=removal) for removal in removals), **options)

    def rename(self, name: str, to: str, **options: Unpack[EditOptions]) -> Effect | None:
        """Rename the class `name`; `to` is its new name."""
        return self._apply_edits(
            [pb.ClassEdit(rename=pb.ClassEdit.Move(name=name, to=to))], **options
        )

    def merge(self, name: str, into: str, **options: Unpack[EditOptions]) -> Effect | None:
        """Merge the class `name` into the class `into`."""
        return self._apply_edits(
            [pb.ClassEdit(merge=pb.ClassEdit.Move(name=name, to=into))], **options
        )

    def _apply_edits(
        self,
        edits: Iterable[pb.ClassEdit],
        dry_run: bool = False,
        progress: ProgressCallback | None = None,
    ) -> Effect | None:
        request = pb.EditClassesRequest(collection=self.name, edits=edits, dry_run=dry_run)
        response = self._connection.call_unary(self._connection.classes.EditClasses, request)
        return self._finish_edit(response.effect, dry_run, progress)
