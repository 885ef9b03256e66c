"""regio backup and restore."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from regio.cli.options import CommandContext
from regio.cli.output import open_progress_bar, print_line
from regio.errors import StateError


def backup(
    context: CommandContext, file: Annotated[Path, typer.Argument(help="The output file.")]
) -> None:
    """Save every collection, with its rules and corrections, in one file."""
    from regio_sql.backup import dump_store

    with context.open_client() as client, _report_store_operation("Backing up"):
        if not client.collections():  # an empty backup could overwrite a valid one
            raise StateError("this store has no collections to back up; check --data or --database")
        dump_store(client.database_url("owner"), file)
    print_line(f"Saved the store in {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def restore(
    context: CommandContext, file: Annotated[Path, typer.Argument(help="A backup.")]
) -> None:
    """Restore a backup into a new data directory or database."""
    from regio_sql import backup

    with context.open_client() as client, _report_store_operation("Restoring"):
        backup.restore_store(client.database_url("owner"), file)
        disabled = [token.name for token in client.tokens() if token.disabled]
    print_line(f"Restored {file}.")
    if disabled:
        print_line(
            f"Its tokens are disabled, as any may have been revoked since: {', '.join(disabled)}."
        )
        print_line("`regio tokens enable NAME` lets one work again.")


@contextmanager
def _report_store_operation(step: str) -> Iterator[None]:
    from regio_sql.errors import StoreError

    with open_progress_bar() as bar:
        bar(step, 0, 0)
        try:
            yield
        except StoreError as error:
            raise StateError(str(error)) from error
