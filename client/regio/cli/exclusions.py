"""regio exclusions."""

from typing import Annotated

import typer

from regio.cli.options import CommandContext, register_command
from regio.cli.output import print_json, print_line, print_table

app = typer.Typer(
    name="exclusions", help="The patterns that --exclude has stored.", no_args_is_help=True
)


def list_exclusions(context: CommandContext) -> None:
    """Show each root's exclusions, as patterns relative to its location."""
    with context.open_collection() as photos:
        exclusions = photos.list_exclusions()
    rows = [(root, pattern) for root, patterns in exclusions.items() for pattern in patterns]
    print_json(exclusions) if context.as_json else print_table(("root", "pattern"), rows)


def remove_exclusion(
    context: CommandContext,
    exclusion: Annotated[str, typer.Argument(help="A pattern as listed, or an excluded path.")],
    root: Annotated[str | None, typer.Option(help="Remove it from this root only.")] = None,
) -> None:
    """Remove an exclusion, so that the next scan indexes the files that it matched."""
    with context.open_collection() as photos:
        photos.remove_exclusion(exclusion, root=root)
    print_line("Removed. The next scan indexes the files that it matched.")


register_command(app, list_exclusions, "list")
register_command(app, remove_exclusion, "remove", as_json=False)
