"""Backup and restore of a whole store as one file, in pg_dump's custom format."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from regio_sql.database import open_connection
from regio_sql.embedded import ensure_program
from regio_sql.errors import StoreError
from regio_sql.migrate import MIGRATIONS, migrate_schema
from regio_sql.programs import build_command_line
from regio_sql.session import QUERIES, Session
from regio_sql.watchdog import DISARM_MESSAGE, wrap_with_watchdog

DUMP_MAGIC = b"PGDMP"
# PostgreSQL before 17 rejects this setting.
TRANSACTION_TIMEOUT_PATTERN = re.compile(rb"^SET transaction_timeout = 0;$", re.M)


def dump_store(url: str, backup_path: Path) -> None:
    """Dump a consistent snapshot of the live store at `url`; replace `backup_path` atomically."""
    if backup_path.exists() and not _is_dump(backup_path):
        raise StoreError(f"{backup_path} exists and is not a backup; choose another name")
    command, environment = build_command_line("pg_dump", url)
    command += ["--format=custom", "--compress=zstd:1", "--schema=regio", "--schema=regio_store"]
    descriptor, temp_path = tempfile.mkstemp(prefix=f".{backup_path.name}.", dir=backup_path.parent)
    os.close(descriptor)
    command = wrap_with_watchdog([*command, f"--file={temp_path}"], cleanup_path=Path(temp_path))
    options = {"env": environment, "stdin": subprocess.PIPE, "start_new_session": True}
    with _run_program("the backup failed", command, **options) as dump:
        try:
            if dump.wait() == 0:  # pg_dump has fsynced the file
                Path(temp_path).replace(backup_path)
        finally:
            dump.terminate()
            Path(temp_path).unlink(missing_ok=True)
            assert dump.stdin
            dump.stdin.write(DISARM_MESSAGE)


def restore_store(url: str, backup_path: Path) -> None:
    """Restore `backup_path` atomically into the store at `url`, which must have no collections.

    A backup with an older schema version is then migrated.
    """
    _check_format(backup_path)
    command, environment = build_command_line("psql", url)
    command += ["--no-psqlrc", "--no-password", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with open_connection(url) as connection:
        (pgvector,) = Session(connection).fetch_rows("select_pgvector_objects")
    definitions = [_read_section(backup_path, section) for section in ("pre-data", "post-data")]
    pre_data, post_data = _relocate_pgvector(definitions, pgvector.schema, pgvector.names)
    with _run_program("nothing was restored", command, env=environment, **pipes) as psql:
        assert psql.stdin
        psql.stdin.write((QUERIES["disable_timeouts"] + QUERIES["begin_restore"]).encode())
        psql.stdin.write(pre_data)
        with _stream_statements(backup_path, "--section=data", "--no-owner") as statements:
            for line in statements:
                psql.stdin.write(TRANSACTION_TIMEOUT_PATTERN.sub(b"", line))
                if line.startswith(b"COPY "):
                    break
            shutil.copyfileobj(statements, psql.stdin)
        psql.stdin.write(post_data + QUERIES["end_restore"].encode())
    with open_connection(url) as connection:
        migrate_schema(connection)
        Session(connection).run("analyse_store")


def _read_section(backup_path: Path, section: str) -> bytes:
    with _stream_statements(
        backup_path, f"--section={section}", "--no-owner", "--no-privileges"
    ) as statements:
        return TRANSACTION_TIMEOUT_PATTERN.sub(b"", statements.read())


def _relocate_pgvector(scripts: list[bytes], schema: str, names: list[str]) -> list[bytes]:
    """Qualify pgvector's `names` with `schema` instead of the schema used in the dump.

    `scripts` are DDL without table data. The first defines the tables, one with a sparsevec column.
    """
    if not (column := re.search(rb'("(?:[^"\n]|"")+"|\w+)\.sparsevec\(', scripts[0])):
        return scripts
    alternatives = "|".join(map(re.escape, names)).encode()
    qualifier = re.compile(rb"(?<![\w.])%b(?=\.(?:%b)\W)" % (re.escape(column[1]), alternatives))
    return [qualifier.sub(lambda _: schema.encode(), script) for script in scripts]


def _is_dump(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(DUMP_MAGIC)) == DUMP_MAGIC


def _check_format(backup_path: Path) -> None:
    versions = []
    if _is_dump(backup_path):
        with _stream_statements(
            backup_path, "--data-only", "--schema=regio_store", "--table=migrations"
        ) as rows:
            versions = [int(version) for version in re.findall(rb"^(\d+)\t", rows.read(), re.M)]
    if not versions:
        raise StoreError(f"{backup_path} was not made by `regio backup`")
    if max(versions) > len(MIGRATIONS):
        raise StoreError(f"{backup_path} is from a newer Regio; upgrade Regio to restore it")


@contextmanager
def _stream_statements(backup_path: Path, *options: str) -> Iterator[IO[bytes]]:
    command = [str(ensure_program("pg_restore")), "--file=-", *options, str(backup_path.absolute())]
    with _run_program(f"{backup_path} is damaged", command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield process.stdout


@contextmanager
def _run_program(
    failure_message: str, command: list[str], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command`. On exit, wait for it; if it failed, raise StoreError with its stderr."""
    # A pipe, since a temporary file would lose the message when the disk is full.
    read_end, write_end = os.pipe()
    with os.fdopen(read_end, errors="replace") as stderr, ThreadPoolExecutor(1) as reader:
        try:
            process = subprocess.Popen(command, stderr=write_end, **options)
        finally:
            os.close(write_end)
        message = reader.submit(stderr.read)
        try:
            with process:
                yield process
        except BrokenPipeError:
            if not process.stdin:
                raise  # the broken pipe belongs to another process, which is the one that failed
            process.wait()
        if process.returncode:
            raise StoreError(f"{failure_message}: {' '.join(message.result().split())}")
