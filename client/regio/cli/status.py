"""regio status, reanalyse and collections."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from regio.cli.options import CommandContext, ProfileOption, register_command
from regio.cli.output import open_progress_bar, print_json, print_line
from regio.errors import StateError

if TYPE_CHECKING:
    from regio.status import CloserLook, Status

app = typer.Typer(name="collections", help="Create and delete collections.", no_args_is_help=True)
MAX_LISTED_FAILURES = 10


def status(
    context: CommandContext,
    collection_name: Annotated[
        str | None, typer.Option("--collection", help="Only this collection.")
    ] = None,
) -> None:
    """Show the collections, their jobs, failed files and pending work."""
    with context.open_client() as client:
        collections = (
            [client.collection(collection_name)] if collection_name else client.collections()
        )
        statuses = [collection.status() for collection in collections]
    if context.as_json:
        print_json(statuses)
    elif not statuses:
        print_line("There is no collection yet; `regio index FOLDER` makes one.")
    else:
        for collection_status in statuses:
            _print_status(collection_status)


def _print_status(status: "Status") -> None:
    counts = f"{status.images:,} photos, {status.classes:,} classes, {status.rules:,} rules"
    print_line(f"{status.name} ({status.profile}): {counts}, {status.pending:,} photos to relabel")
    if status.closer_look and status.closer_look.waiting:
        print_line(f"  {_format_detection_status(status.closer_look)}")
    if status.missing:
        print_line(
            f"  {status.missing:,} photos are missing; `regio index --prune --dry-run` lists them"
        )
    if status.relabel_failure:
        print_line(f"  relabelling keeps failing: {status.relabel_failure}")
    if status.orphaned_corrections:
        print_line(
            f"  {status.orphaned_corrections:,} orphaned corrections; see `regio corrections list`"
        )
    for job in status.jobs:
        expected = f" of {job.expected:,}" if job.expected else ""
        job_counts = f"{job.done:,}{expected} done, {job.failed:,} failed"
        print_line(f"  job {job.id} {job.state}: {job_counts}: {job.description}")
    for failure in status.failures[:MAX_LISTED_FAILURES]:
        print_line(f"  failed: {failure.path or failure.key}: {failure.reason}")
    if status.failure_count > MAX_LISTED_FAILURES:
        print_line(f"  and {status.failure_count - MAX_LISTED_FAILURES:,} more failed files")


def _format_detection_status(stage: "CloserLook") -> str:
    waiting = f"{stage.waiting:,} photos wait for the closer look"
    if stage.failure:
        return f"{waiting}, which is held up: {stage.failure}"
    if stage.seconds_left is not None:
        return f"{waiting}; about {timedelta(seconds=round(stage.seconds_left))} is left"
    return (
        waiting if stage.running else f"{waiting}; `regio index` or `regio serve` goes on with it"
    )


def reanalyse(
    context: CommandContext,
    force: Annotated[bool, typer.Option("--force", help="Even if training is lost.")] = False,
) -> None:
    """Reanalyse a collection's stored previews with the current model."""
    with context.open_collection() as photos:
        with open_progress_bar() as bar:
            photos.reanalyse(force=force, progress=bar)
        print_line(f"{photos.name} is at version {photos.status().version}.")


def create(
    context: CommandContext,
    name: str,
    classes: Annotated[
        list[str] | None, typer.Argument(help="Replaces the default classes.")
    ] = None,
    profile: ProfileOption = None,
) -> None:
    """Create an empty collection."""
    with context.open_client() as client, open_progress_bar() as bar:
        if name in (collection.name for collection in client.collections()):
            raise StateError(
                f"there is already a collection {name!r}; `regio classes add` adds to its classes"
            )
        client.collection(name, create=True, profile=profile, classes=classes or (), progress=bar)
    print_line(f"{name} is ready.")


def delete(
    context: CommandContext,
    name: str,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a collection with its rules and corrections. Files are never touched."""
    with context.open_client() as client:
        image_count = client.collection(name).status().images
        if not yes:
            typer.confirm(
                f"Delete {name} and all that is stored of {image_count:,} photos?", abort=True
            )
        client.delete_collection(name)
    print_line(f"Deleted {name}.")


for function in (create, delete):
    register_command(app, function, collection=False, as_json=False)
