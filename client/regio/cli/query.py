"""Query and filter options, shared by `search` and `export`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regio.errors import InvalidError

if TYPE_CHECKING:
    from regio import Collection
    from regio.requests import Filters
    from regio.results import Hits

RepeatedOption = list[str] | None


def _make_query_option(panel: str, help_text: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel=panel, show_default=False)


@dataclass(frozen=True)
class QueryOptions:
    """`register_command` exposes each field as a command-line argument or option."""

    words: Annotated[
        RepeatedOption, typer.Argument(help="A name, a phrase or a sentence.", show_default=False)
    ] = None
    where: Annotated[str | None, _make_query_option("Query", "An arrangement: 'dog on sofa'.")] = (
        None
    )
    image: Annotated[Path | None, _make_query_option("Query", "An example image file.")] = None
    like: Annotated[
        str | None, _make_query_option("Query", "A stored photo's id, key or path.")
    ] = None
    box: Annotated[str | None, _make_query_option("Query", "X0,Y0,X1,Y1 of it, from 0 to 1.")] = (
        None
    )
    region: Annotated[int | None, _make_query_option("Query", "One of its regions.")] = None
    sketch: Annotated[
        RepeatedOption, _make_query_option("Query", "X0,Y0,X1,Y1:WORD:COLOUR. Repeatable.")
    ] = None
    avoid: Annotated[RepeatedOption, _make_query_option("Query", "A thing to avoid.", "--not")] = (
        None
    )
    relevant: Annotated[
        RepeatedOption, _make_query_option("Query", "Good results: ID or ID:REGION.")
    ] = None
    irrelevant: Annotated[RepeatedOption, _make_query_option("Query", "Bad results.")] = None
    label: Annotated[
        RepeatedOption, _make_query_option("Filters", "Only photos with this class.")
    ] = None
    keyword: Annotated[
        RepeatedOption, _make_query_option("Filters", "Only photos with this keyword.")
    ] = None
    min_rating: Annotated[int | None, _make_query_option("Filters", "Stars, from 1 to 5.")] = None
    folder: Annotated[str | None, _make_query_option("Filters", "A directory name or path.")] = None
    taken_from: Annotated[
        str | None, _make_query_option("Filters", "2024, 2024-07 or 2024-07-31.")
    ] = None
    taken_to: Annotated[str | None, _make_query_option("Filters", "Same format; inclusive.")] = None
    metadata: Annotated[
        str | None, _make_query_option("Filters", "JSON that the metadata contains.")
    ] = None
    min_score: Annotated[float | None, _make_query_option("Filters", "From 0 to 1.")] = None
    method: Annotated[str, _make_query_option("Matching", "combined, acpv, regions or global.")] = (
        "combined"
    )
    rule: Annotated[str | None, _make_query_option("Matching", "nearest or integrated.")] = None
    layout: Annotated[
        float | None, _make_query_option("Matching", "Weight of the arrangement.")
    ] = None
    looks: Annotated[
        float | None, _make_query_option("Matching", "Weight of a part's appearance.")
    ] = None
    colour: Annotated[float, _make_query_option("Matching", "Weight of its colour.")] = 0
    shape: Annotated[float, _make_query_option("Matching", "Weight of its shape.")] = 0

    @property
    def has_terms(self) -> bool:
        return bool(self.words or self.where or self.sketch)

    @property
    def has_examples(self) -> bool:
        return bool(self.image or self.like or self.relevant)

    def build_filters(self, photos: "Collection") -> "Filters":
        from regio.cli.arguments import resolve_directory_name

        try:
            metadata_filter = json.loads(self.metadata) if self.metadata else None
        except ValueError as error:
            raise InvalidError(f"--metadata is not JSON: {error}") from error
        return {
            "labels": self.label or (),
            "folder_name": resolve_directory_name(photos, self.folder) if self.folder else None,
            "keywords": self.keyword or (),
            "min_rating": self.min_rating,
            "taken_from": self.taken_from,
            "taken_to": self.taken_to,
            "metadata": metadata_filter,
        }

    def run_search(self, photos: "Collection", **kwargs: Any) -> "Hits":
        from regio.cli import arguments

        return photos.search(
            typed=" ".join(self.words or ()),
            where=self.where,
            image=self.image,
            like=arguments.resolve_image(photos, self.like).id if self.like else None,
            box=arguments.parse_box(self.box) if self.box else None,
            region=self.region,
            sketch=[arguments.parse_sketch_box(text) for text in self.sketch or ()],
            avoid=self.avoid or (),
            relevant=arguments.parse_marks(self.relevant),
            irrelevant=arguments.parse_marks(self.irrelevant),
            min_score=self.min_score,
            method=self.method,
            rule=self.rule,
            layout=self.layout,
            looks=self.looks,
            colour=self.colour,
            shape=self.shape,
            **self.build_filters(photos),
            **kwargs,
        )
