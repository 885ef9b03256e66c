"""regio search."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from regio.cli.options import CommandContext
from regio.cli.output import print_json, print_line, print_table, print_warning
from regio.cli.query import QueryOptions
from regio.errors import InvalidError

if TYPE_CHECKING:
    from regio.results import Hit, Hits, Image, MatchedRegion


def search(
    context: CommandContext,
    query: QueryOptions,
    limit: Annotated[int, typer.Option(help="How many photos to show.")] = 20,
    page: Annotated[str | None, typer.Option(help="The previous next_page (see --json).")] = None,
    paths: Annotated[bool, typer.Option("--paths", help="Print only the files' paths.")] = False,
    null: Annotated[
        bool, typer.Option("--null", "-0", help="Print NUL-terminated paths, for xargs -0.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the stages, and the parts of each score.")
    ] = False,
) -> None:
    """Find photos by text, arrangement, example or sketch, in any combination."""
    from regio.results import MATCH_THRESHOLD, unfolded

    if context.as_json and (paths or null):
        raise InvalidError("give one of --json and --paths")
    with context.open_collection() as photos:
        hits = query.run_search(photos, limit=limit, page=page, explain=explain)
    if context.as_json:
        return print_json({"hits": hits, **vars(hits)})
    for note in ([f"Read as: {hits.reading}"] if hits.reading else []) + list(hits.notes):
        print_warning(note)
    min_score = 0 if hits.matches is None else MATCH_THRESHOLD
    matches = [hit for hit in hits if hit.score >= min_score or hit.mentioned_in]
    non_matches = [hit for hit in hits if hit.score < min_score and not hit.mentioned_in]
    if paths or null:
        return _print_paths(unfolded(matches), b"\0" if null else b"\n")
    if explain:
        rows = (
            (stage.name, stage.source, f"{stage.photos:,}", f"{1000 * stage.seconds:.1f}")
            for stage in hits.stages
        )
        print_table(("stage", "source", "photos", "ms"), rows)
    if hits.matches is not None or not hits:
        print_line(_format_match_count(hits))
    if matches:
        print_table(
            ("score", "id", "photo", "matched"),
            (_format_hit_row(hit, _list_match_reasons(hit)) for hit in matches),
        )
    if non_matches:
        print_line("The nearest others:")
        print_table(("score", "id", "photo", ""), (_format_hit_row(hit, []) for hit in non_matches))
    return None


def _format_match_count(hits: "Hits") -> str:
    if not hits.matches:
        is_mentioned = any(hit.mentioned_in for hit in hits)
        return "Found only by what is written." if is_mentioned else "No photo matches."
    count = "1 photo matches" if hits.matches == 1 else f"{hits.matches:,} photos match"
    return f"{count}." if hits.matches_exact else f"At least {count}."


def _print_paths(images: Iterable["Image"], terminator: bytes) -> None:
    """Print each image's path and `terminator`, as raw bytes unless stdout is a terminal."""
    for photo in images:
        if not photo.path:
            print_warning(f"Left out {photo.key}, which was uploaded and has no path.")
        elif terminator in (path := os.fsencode(photo.path)):
            print_warning(f"Left out {photo.path}, which would be read as two paths; use --null.")
        elif sys.stdout.isatty():
            print_line(photo.path)
        else:
            sys.stdout.buffer.write(path + terminator)


def _format_hit_name(hit: "Hit") -> str:
    copies_suffix = {0: "", 1: " (+1 copy)"}.get(len(hit.copies), f" (+{len(hit.copies):,} copies)")
    return f"{hit.path or hit.key}{copies_suffix}"


def _format_hit_row(hit: "Hit", reasons: list[str]) -> tuple[str, int, str, str]:
    parts = [f"{clause} = {score:.3f}" for clause, score in hit.parts.items()]
    return f"{hit.score:.3f}", hit.id, _format_hit_name(hit), "; ".join([*parts, *reasons])


def _list_match_reasons(hit: "Hit") -> list[str]:
    return [f"in its {field}" for field in hit.mentioned_in] + list(
        map(_format_matched_region, hit.regions)
    )


def _format_matched_region(region: "MatchedRegion") -> str:
    box = ",".join(f"{edge:.2f}" for edge in region.box)
    return f"{region.term or '/'.join(region.labels) or 'unlabelled'} at {box}"
