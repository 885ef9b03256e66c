"""regio sql."""

import signal
import subprocess
from typing import Annotated

import typer

from regio.cli.options import CommandContext
from regio.cli.output import print_json, print_line, print_table
from regio.errors import InvalidError, StateError
from regio_api.discovery import RuntimeDirectory


def sql(
    context: CommandContext,
    statement: Annotated[str | None, typer.Argument(help="Without one, psql opens.")] = None,
    url: Annotated[
        bool, typer.Option("--url", help="Print a read-only connection string for a notebook.")
    ] = False,
    edit: Annotated[bool, typer.Option("--edit", help="With --url: allow editing rules.")] = False,
) -> None:
    """Query the annotations, or edit the rules, in SQL."""
    if url:
        server_info = RuntimeDirectory(context.settings).read_server_info()
        if not server_info or server_info["on_demand"]:
            raise StateError("no server is running on this data folder; start `regio serve` first")
    with context.open_client() as client:
        database_url = client.database_url("analyst" if url and not edit else "curator")
        if url:
            print_json({"url": database_url}) if context.as_json else print_line(database_url)
        elif statement:
            _execute_statement(database_url, statement, context.as_json)
        else:
            _open_psql(database_url)


def _execute_statement(url: str, statement: str, as_json: bool) -> None:
    import psycopg

    try:
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement.encode(errors="surrogateescape"))
            while cursor.nextset():
                pass
            column_names = [column.name for column in cursor.description or ()]
            rows, status_message = (
                cursor.fetchall() if column_names else [],
                cursor.statusmessage or "",
            )
    except psycopg.Error as error:
        details = error.diag.message_primary or str(error), error.diag.message_hint
        raise InvalidError("; ".join(filter(None, details))) from error
    if as_json:
        print_json([dict(zip(column_names, row, strict=True)) for row in rows])
    else:
        print_table(column_names, rows) if column_names else print_line(status_message)


def _open_psql(url: str) -> None:
    from regio_sql.errors import StoreError
    from regio_sql.programs import build_command_line

    try:
        arguments, environment = build_command_line("psql", url)
    except StoreError as error:
        raise StateError(str(error)) from error
    signal.signal(signal.SIGINT, lambda *_: None)  # psql handles Ctrl-C, to cancel a query
    raise typer.Exit(subprocess.call(arguments, env=environment))
