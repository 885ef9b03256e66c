"""regio correct and regio corrections."""

from typing import Annotated

import typer

from regio.cli.options import CommandContext, DryRunOption, register_command
from regio.cli.output import print_effect, print_json, print_line, print_table
from regio.errors import InvalidError

app = typer.Typer(name="corrections", help="Manually set labels.", no_args_is_help=True)


def correct(
    context: CommandContext,
    photo: Annotated[str, typer.Argument(help="A stored photo's id, key or path.")],
    region: Annotated[int, typer.Argument(help="A region id from `regio annotate ID`.")],
    label: Annotated[str, typer.Argument(help="A class, or '' for none.")],
    teach: Annotated[bool, typer.Option("--teach", help="Also relabel similar regions.")] = False,
    dry_run: DryRunOption = False,
) -> None:
    """Override the predicted label of one region."""
    from regio.cli.arguments import resolve_image

    if dry_run and not teach:
        raise InvalidError("--dry-run needs --teach, as a correction alone changes no other photo")
    with context.open_collection() as photos:
        image_id = resolve_image(photos, photo).id
        teach_result = photos.teach(image_id, region, label, dry_run=dry_run) if teach else None
        correction_id = (
            teach_result.correction_id if teach_result else photos.correct(image_id, region, label)
        )
    if context.as_json:
        print_json({"id": correction_id, "effect": teach_result and teach_result.effect})
        return
    if correction_id:
        print_line(f"Made correction {correction_id}.")
    if teach_result:
        print_effect(teach_result.effect, "Would change" if dry_run else "Changed", "other photos")


def list_corrections(context: CommandContext) -> None:
    """Show the corrections. A correction is orphaned if its photo was removed or replaced."""
    with context.open_collection() as photos:
        corrections = photos.corrections()
    rows = (
        (
            correction.id,
            correction.key,
            correction.label or "(none)",
            "teaches" * correction.teaches,
            "orphaned" * correction.orphaned,
        )
        for correction in corrections
    )
    print_json(corrections) if context.as_json else print_table(
        ("id", "photo", "label", "", ""), rows
    )


def remove(context: CommandContext, correction: int) -> None:
    """Remove a correction."""
    with context.open_collection() as photos:
        photos.remove_correction(correction)
    print_line(f"Removed correction {correction}.")


register_command(app, list_corrections, "list")
register_command(app, remove, as_json=False)
