"""regio export."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regio.cli.options import CommandContext
from regio.cli.output import open_progress_bar, print_line, print_warning
from regio.cli.query import QueryOptions
from regio.errors import InvalidError
from regio_api.limits import MAX_HITS

if TYPE_CHECKING:
    from regio import Collection


def export(
    context: CommandContext,
    out: Annotated[Path, typer.Argument(help="NAME.json (COCO), NAME.csv or a directory (YOLO).")],
    query: QueryOptions,
    objects: Annotated[
        bool, typer.Option("--objects", help="Export object boxes instead of regions.")
    ] = False,
    classes: Annotated[
        list[str] | None, typer.Option("--class", help="Only this class. Repeatable.")
    ] = None,
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, help="The minimum score of a box or a label.")
    ] = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="The maximum number of hits.")] = None,
) -> None:
    """Write the annotations of all photos, or of those that match a search or a filter."""
    from regio.export import infer_format

    infer_format(out, objects)  # validate before starting a server
    with context.open_collection() as photos, open_progress_bar() as bar:
        report = photos.export(
            out,
            objects=objects,
            classes=classes or (),
            min_confidence=min_confidence,
            ids=_search_image_ids(photos, query, limit),
            progress=bar,
            **query.build_filters(photos),
        )
    if report.waiting:
        print_warning(f"Left out {report.waiting:,} photos that still wait for the closer look.")
    if report.preview_count:
        print_warning(
            f"Wrote the previews of {report.preview_count:,} photos, whose files are not on this "
            "machine, have changed since indexing, or are too large."
        )
    kind = "boxes" if objects else "labels"
    print_line(f"Wrote {report.labels:,} {kind} of {report.photos:,} photos to {out}.")


def _search_image_ids(
    photos: "Collection", query: QueryOptions, limit: int | None
) -> list[int] | None:
    """Return the ids of the hits and their copies, or None if `query` has only filters.

    For a query with terms, `min_score` defaults to MATCH_THRESHOLD, so non-matches are omitted.
    """
    from regio.results import MATCH_THRESHOLD

    if not (query.has_terms or query.has_examples):
        if limit or query.avoid or query.min_score is not None:
            raise InvalidError(
                "--limit, --not and --min-score select among hits, so they need something to "
                "search for; the minimum score of a box is --min-confidence"
            )
        return None
    if query.min_score is None and query.has_terms:
        query = replace(query, min_score=MATCH_THRESHOLD)
    if query.min_score is None and not limit:
        raise InvalidError("search by example ranks every photo; give --limit or --min-score")
    hits = query.run_search(photos, limit=limit or MAX_HITS)
    if not limit and len(hits) == MAX_HITS:
        raise InvalidError(
            f"a search gives up to {MAX_HITS:,} photos; give --limit, or use filters alone"
        )
    return [image.id for hit in hits for image in (hit, *hit.copies)]
