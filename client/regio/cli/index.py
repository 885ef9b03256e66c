"""regio index, remove and roots."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from regio.cli.options import CommandContext, DryRunOption, ProfileOption, register_command
from regio.cli.output import (
    open_progress_bar,
    print_failures,
    print_json,
    print_line,
    print_table,
    print_warning,
)
from regio.errors import InvalidError, NotFoundError, StateError, UnavailableError

if TYPE_CHECKING:
    from regio import Collection
    from regio.ingest import Report

RETRY_INTERVAL_SECONDS = 3
MAX_LISTED_SUFFIXES = 8
OUTCOMES = ("added", "replaced", "moved", "returned", "missing", "excluded", "unchanged")

ExcludeOption = Annotated[
    list[str] | None,
    typer.Option(help="Exclude a path or a .gitignore pattern ('*.png') from now on. Repeatable."),
]

app = typer.Typer(
    name="roots", help="The named directories that contain the files.", no_args_is_help=True
)


def index(
    context: CommandContext,
    folders: Annotated[list[str], typer.Argument(help="Directories, files or s3:// prefixes.")],
    profile: ProfileOption = None,
    exclude: ExcludeOption = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep watching for changes.")] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Also delete the photos whose files are missing.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --prune: only list the photos to delete.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="With --prune: allow over 10% of a directory.")
    ] = False,
    reread: Annotated[
        bool, typer.Option("--reread", help="Read every file, even if it looks unchanged.")
    ] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Stop once they are searchable, with no closer look.")
    ] = False,
) -> None:
    """Add photos, update changed and moved ones, then detect objects (the closer look)."""
    from regio.ingest import Report
    from regio.ingest.exclusions import compile_patterns
    from regio.ingest.targets import resolve_targets

    if (dry_run or force) and not prune:
        raise InvalidError("--dry-run and --force require --prune")
    if prune and watch:
        raise InvalidError("--prune cannot be used with --watch; run it with the drives mounted")
    if reread and watch:
        raise InvalidError("--reread cannot be used with --watch; run it once separately")
    if watch:
        return watch_with_retry(context, folders, profile, exclude or (), look_closer=not quick)
    # Validate the arguments before downloading a model or creating a collection.
    resolve_targets(folders)
    compile_patterns(exclude or ())
    with context.open_collection(create=not dry_run, profile=profile) as photos:
        with open_progress_bar() as bar:
            report = (
                Report()
                if dry_run
                else photos.index(*folders, progress=bar, reread=reread, exclude=exclude or ())
            )
        if not (context.as_json or dry_run):
            _print_ingest_report(report, is_pruning=prune)
        pruned = photos.prune(*folders, dry_run=dry_run, force=force) if prune else []
        if not (quick or dry_run):
            _run_detection_stage(photos)
    if context.as_json:
        print_json(vars(report) | {"pruned": pruned})
    elif prune:
        for path in pruned:
            print_line(path)
        print_line(f"{'Would remove' if dry_run else 'Removed'} {len(pruned):,} photos.")
    # Most large libraries contain an invalid file, so fail only if no file succeeded.
    if report.failed and not any(getattr(report, outcome) for outcome in OUTCOMES):
        raise typer.Exit(1)
    return None


def _run_detection_stage(photos: "Collection") -> None:
    """Run pending detection. A StateError only warns, since the photos are already searchable."""
    if (stage := photos.status().closer_look) and stage.waiting:
        print_warning(
            f"All are searchable now. Looking closer at {stage.waiting:,}; Ctrl-C loses nothing."
        )
        try:
            with open_progress_bar() as bar:
                photos.look_closer(bar)
        except StateError as error:
            print_warning(f"The closer look is held up: {error}")


def watch_with_retry(
    context: CommandContext,
    paths: list[str],
    profile: str | None,
    exclude: Sequence[str] = (),
    look_closer: bool = False,
) -> None:
    """Index and watch `paths` until interrupted, retrying after recoverable errors.

    These include an unavailable drive or server, a full disk and a deleted collection, which is
    not recreated. With `look_closer`, start the detection stage after each scan.
    """
    from regio.ingest.exclusions import compile_patterns
    from regio.ingest.targets import resolve_targets

    with context.open_client() as client:
        root_locations: list[str] = []
        with suppress(NotFoundError):
            root_locations += client.collection(context.collection).roots().values()
        resolve_targets(paths, root_locations)
        compile_patterns(exclude)
        with open_progress_bar() as bar:
            photos = client.collection(
                context.collection, create=True, profile=profile, progress=bar
            )
        last_error = ""
        while True:
            try:
                with open_progress_bar() as bar:
                    for scan_index, report in enumerate(
                        photos.watch(*paths, progress=bar, exclude=exclude)
                    ):
                        bar("", 0, 0)
                        last_error = ""
                        if look_closer:
                            photos.look_closer(wait=False)
                        if not scan_index or _has_changes(report):
                            print_json(report) if context.as_json else _print_ingest_report(report)
            except (UnavailableError, NotFoundError, InvalidError) as error:
                if str(error) != last_error:
                    print_warning(f"Indexing is held up: {error}")
                last_error = str(error)
                time.sleep(RETRY_INTERVAL_SECONDS)


def _has_changes(report: "Report") -> bool:
    return any(
        getattr(report, field)
        for field in (*OUTCOMES, "failed", "warnings")
        if field != "unchanged"
    )


def _print_ingest_report(report: "Report", is_pruning: bool = False) -> None:
    print_failures([*report.warnings, *report.failed])
    counts = {outcome: getattr(report, outcome) for outcome in OUTCOMES}
    counts |= {"on a drive that is not mounted": report.unplugged, "failed": len(report.failed)}
    parts = [f"{count:,} {name}" for name, count in counts.items() if count]
    print_line(f"{', '.join(parts)}." if parts else "No photos found.")
    if report.skipped:
        suffix_counts = [
            f"{count:,} {suffix}"
            for suffix, count in report.skipped.most_common(MAX_LISTED_SUFFIXES)
        ]
        omitted_note = ", and more" if len(report.skipped) > MAX_LISTED_SUFFIXES else ""
        print_line(f"Skipped files of other kinds: {', '.join(suffix_counts)}{omitted_note}.")
    if report.missing and not is_pruning:
        print_line("Missing photos are hidden until their files return; --prune deletes them.")
    if report.excluded and not is_pruning:
        print_line(
            "Excluded photos are hidden until `regio exclusions remove`; --prune deletes them."
        )


def remove(
    context: CommandContext,
    keys: Annotated[list[str] | None, typer.Argument(help="Keys, or paths of files.")] = None,
    ids: Annotated[list[int] | None, typer.Option("--id", help="A photo's id.")] = None,
    folder: Annotated[str | None, typer.Option(help="Every photo under this directory.")] = None,
    dry_run: DryRunOption = False,
) -> None:
    """Remove photos from the store. Files are never touched."""
    from regio.cli.arguments import parse_directory_filter, resolve_image

    if not (keys or ids or folder):
        raise InvalidError("name the photos to remove, by key, path, --id or --folder")
    with context.open_collection() as photos:
        images = [photos.image(image_id) for image_id in ids or ()]
        images += [resolve_image(photos, key, allow_id=False) for key in keys or ()]
        if folder and not (
            directory_images := list(photos.images(folder=parse_directory_filter(folder)))
        ):
            raise NotFoundError(f"the collection has no photo under {folder}")
        images_by_id = {
            image.id: image for image in (*images, *(directory_images if folder else ()))
        }
        if not dry_run:
            photos.remove(*images_by_id)
    if context.as_json:
        print_json(list(images_by_id.values()))
    else:
        print_line(f"{'Would remove' if dry_run else 'Removed'} {len(images_by_id):,} photos.")


def list_roots(context: CommandContext) -> None:
    """Show each root's name and location."""
    with context.open_collection() as photos:
        roots = photos.roots()
    print_json(roots) if context.as_json else print_table(("name", "location"), roots.items())


def move_root(context: CommandContext, name: str, location: str) -> None:
    """Update a root's location after its directory has moved."""
    with context.open_collection() as photos:
        photos.move_root(name, location)
        print_line(f"{name} is now at {photos.roots()[name]}.")


register_command(app, list_roots, "list")
register_command(app, move_root, "move", as_json=False)
