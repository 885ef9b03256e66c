"""regio duplicates."""

from regio.cli.options import CommandContext
from regio.cli.output import open_progress_bar, print_json, print_line, print_table, print_warning


def duplicates(context: CommandContext) -> None:
    """List groups of copies of one photo, the best copy first. Nothing is deleted."""
    with context.open_collection() as photos, open_progress_bar() as bar:
        groups = photos.duplicates(progress=bar)
    if context.as_json:
        return print_json(groups)
    if not groups:
        return print_line("No photo has a copy.")
    rows = (
        (number, image.id, f"{image.width}x{image.height}", image.path or image.key)
        for number, group in enumerate(groups, 1)
        for image in group
    )
    print_table(("group", "id", "pixels", "photo"), rows)
    return print_warning(
        f"Groups: {len(groups):,}. Further copies: {sum(len(group) - 1 for group in groups):,}."
    )
