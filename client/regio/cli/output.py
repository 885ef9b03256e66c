"""Terminal output. Names and labels are printed without markup, with control characters escaped."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.progress import Progress

    from regio.ingest import Failure
    from regio.results import Effect


def escape_unprintable(value: object) -> str:
    text = "" if value is None else str(value)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_line(line: str) -> None:
    print(escape_unprintable(line), flush=True)


def print_warning(line: str) -> None:
    print(escape_unprintable(line), file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, never truncated or wrapped, so that paths can be copied."""
    cells = [list(map(escape_unprintable, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_json(value: object) -> None:
    print(json.dumps(value, default=_to_json_value, indent=2), flush=True)


def print_failures(failures: Iterable["Failure"]) -> None:
    for failure in failures:
        print_warning(f"{failure.path or failure.key}: {failure.reason}")


def print_edit_result(effect: "Effect | None", success_message: str, as_json: bool) -> None:
    if as_json:
        print_json({"effect": effect})
    elif effect:
        print_effect(effect, "Would change")
    else:
        print_line(success_message)


def print_effect(effect: "Effect", verb: str, noun: str = "photos") -> None:
    qualifier = "about " if effect.estimated else ""
    print_line(f"{verb} {qualifier}{effect.labels:,} labels in {effect.photos:,} {noun}.")
    for kind, count, changes in (
        ("gained", effect.gained, effect.gains),
        ("lost", effect.lost, effect.losses),
    ):
        if changes:
            print_line(
                f"Matches {kind}: {qualifier}{count:,}" + (", such as" * (count > len(changes)))
            )
            print_table(
                ("id", "photo", "class"),
                ((change.image_id, change.key, change.label) for change in changes),
            )


@contextmanager
def open_progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a callback (step, done, total) that draws a progress bar on stderr.

    The bar is created on the first call, and cleared on exit or when `step` is empty.
    """
    bar: Progress | None = None

    def update_progress(step: str, done: int, total: int) -> None:
        nonlocal bar
        if bar and bar.tasks[0].description != step:
            bar.stop()
            bar = None
        if step and sys.stderr.isatty():
            if not bar:
                bar = _create_progress_bar()
                bar.add_task(step, total=total or None)
                bar.start()
            bar.update(bar.task_ids[0], completed=done, total=total or None)

    try:
        yield update_progress
    finally:
        update_progress("", 0, 0)


def _create_progress_bar() -> "Progress":
    """Import Rich lazily, because most commands never report progress."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    return progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)


def _to_json_value(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if field.repr
        }
    return value.isoformat() if isinstance(value, date) else str(value)
