"""regio classes and regio train."""

from pathlib import Path
from typing import Annotated

import typer

from regio.cli.options import CommandContext, DryRunOption, ProfileOption, register_command
from regio.cli.output import (
    open_progress_bar,
    print_edit_result,
    print_failures,
    print_json,
    print_line,
    print_table,
)

MAX_LISTED_CLASSES = 20  # limits the untrained list; an export declares every class

app = typer.Typer(name="classes", help="The classes that label regions.", no_args_is_help=True)


def train(
    context: CommandContext,
    folder: Annotated[
        Path,
        typer.Argument(help="COCO JSON, or a directory: COCO, YOLO, masks, or one per class."),
    ],
    profile: ProfileOption = None,
) -> None:
    """Learn classes from labelled photos, and relabel the stored ones."""
    from regio.training import read_training_set

    read_training_set(folder)  # validate before downloading a model or creating a collection
    with (
        context.open_collection(create=True, profile=profile) as photos,
        open_progress_bar() as bar,
    ):
        report = photos.train(folder, progress=bar)
    if context.as_json:
        return print_json(report)
    print_failures(report.failed)
    if report.untrained:
        omitted_count = len(report.untrained) - MAX_LISTED_CLASSES
        suffix = f", and {omitted_count:,} more (--json lists them)" if omitted_count > 0 else ""
        print_line(
            f"Too little was shown of: {', '.join(report.untrained[:MAX_LISTED_CLASSES])}{suffix}."
        )
    return print_line(
        f"Trained {len(report.trained)} classes on {report.images:,} photos, "
        f"and learned {report.rules} rules."
    )


def list_classes(context: CommandContext) -> None:
    """Show the classes."""
    with context.open_collection() as photos:
        classes = list(photos.classes)
    rows = (
        (
            class_info.name,
            class_info.parent,
            class_info.prior and f"{class_info.prior:g}",
            "yes" * class_info.trained,
            ", ".join(class_info.synonyms),
            ", ".join(class_info.looks_for),
        )
        for class_info in classes
    )
    print_json(classes) if context.as_json else print_table(
        ("name", "parent", "prior", "trained", "synonyms", "looks for"), rows
    )


def add(
    context: CommandContext,
    names: list[str],
    synonym: Annotated[list[str] | None, typer.Option(help="Another name for it.")] = None,
    parent: Annotated[str | None, typer.Option(help="A broader term that also matches it.")] = None,
    looks_for: Annotated[
        list[str] | None, typer.Option(help="A text prompt for the model. Repeatable.")
    ] = None,
    prior: Annotated[
        float | None, typer.Option(help="The fraction of photos expected to show it, e.g. 0.002.")
    ] = None,
    dry_run: DryRunOption = False,
) -> None:
    """Add classes, or set a class's synonyms, parent, text prompts or prior."""
    with context.open_collection(create=not dry_run) as photos, open_progress_bar() as bar:
        effect = photos.classes.add(
            *names,
            synonyms=synonym or (),
            parent=parent,
            looks_for=looks_for or (),
            prior=prior,
            dry_run=dry_run,
            progress=bar,
        )
    print_edit_result(effect, f"Added {', '.join(names)}.", context.as_json)


def unset(
    context: CommandContext,
    name: str,
    synonym: Annotated[list[str] | None, typer.Option(help="A synonym to remove.")] = None,
    parent: Annotated[bool, typer.Option("--parent", help="Remove its parent.")] = False,
    prior: Annotated[bool, typer.Option("--prior", help="Restore its estimated prior.")] = False,
    dry_run: DryRunOption = False,
) -> None:
    """Remove synonyms, the parent or an edited prior from a class."""
    with context.open_collection() as photos, open_progress_bar() as bar:
        effect = photos.classes.unset(
            name, synonyms=synonym or (), parent=parent, prior=prior, dry_run=dry_run, progress=bar
        )
    print_edit_result(effect, f"Changed {name}.", context.as_json)


def remove(
    context: CommandContext,
    names: list[str],
    force: Annotated[bool, typer.Option("--force", help="With its rules and corrections.")] = False,
    dry_run: DryRunOption = False,
) -> None:
    """Remove classes."""
    with context.open_collection() as photos, open_progress_bar() as bar:
        effect = photos.classes.remove(*names, force=force, dry_run=dry_run, progress=bar)
    print_edit_result(effect, f"Removed {', '.join(names)}.", context.as_json)


def rename(context: CommandContext, name: str, to: str, dry_run: DryRunOption = False) -> None:
    """Rename a class. It recognises the same things as before."""
    with context.open_collection() as photos, open_progress_bar() as bar:
        effect = photos.classes.rename(name, to, dry_run=dry_run, progress=bar)
    print_edit_result(effect, f"Renamed {name} to {to}.", context.as_json)


def merge(context: CommandContext, name: str, into: str, dry_run: DryRunOption = False) -> None:
    """Merge a class into another, including its rules and corrections."""
    with context.open_collection() as photos, open_progress_bar() as bar:
        effect = photos.classes.merge(name, into, dry_run=dry_run, progress=bar)
    print_edit_result(effect, f"Merged {name} into {into}.", context.as_json)


def defaults(context: CommandContext, dry_run: DryRunOption = False) -> None:
    """Add the default classes that the collection lacks."""
    with context.open_collection() as photos, open_progress_bar() as bar:
        effect = photos.classes.add_defaults(dry_run=dry_run, progress=bar)
    print_edit_result(effect, "The collection has the default classes.", context.as_json)


register_command(app, list_classes, "list")
for function in (add, unset, remove, rename, merge, defaults):
    register_command(app, function)
