"""The command-line interface. Commands wrap the client API and import heavy modules lazily."""

import atexit
import gc
import io
import sys

import typer

from regio.cli import (
    annotate,
    backup,
    classes,
    corrections,
    duplicates,
    evaluate,
    exclusions,
    export,
    index,
    rules,
    search,
    serve,
    sql,
    status,
    tokens,
)
from regio.cli.options import register_command
from regio.cli.output import print_warning
from regio.errors import RegioError

app = typer.Typer(
    help="Find photos by what is in them and where.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
register_command(app, serve.serve, as_json=False, remote=False)
for function in (
    index.index,
    search.search,
    annotate.annotate,
    duplicates.duplicates,
    classes.train,
    corrections.correct,
    evaluate.evaluate,
    index.remove,
):
    register_command(app, function)
register_command(app, status.status, collection=False)
register_command(app, export.export, as_json=False)
register_command(app, status.reanalyse, as_json=False)
register_command(app, sql.sql, collection=False, remote=False)
register_command(app, backup.backup, collection=False, as_json=False, remote=False)
register_command(app, backup.restore, collection=False, as_json=False, remote=False)
for group in (rules, classes, corrections, index, exclusions, status, tokens):
    app.add_typer(group.app)


def main() -> None:
    # Garbage collection over the imported libraries, at import and again at exit, would take
    # a quarter of a short command's run time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not be encodable in the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (RegioError, OSError, UnicodeEncodeError) as error:
        print_warning(f"regio: {_format_error(error)}")
        sys.exit(1)


def _format_error(error: BaseException) -> str:
    if isinstance(error.__cause__, UnicodeEncodeError):
        error = error.__cause__
    if isinstance(error, UnicodeEncodeError) and error.encoding == "utf-8":
        byte = ord(error.object[error.start]) & 0xFF  # undo the surrogateescape mapping
        return (
            f"an argument is not UTF-8 (it has the byte {byte:#x}); check the terminal's encoding"
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
