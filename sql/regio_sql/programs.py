"""Command lines for PostgreSQL's client programs."""

import os

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from regio_sql.embedded import ensure_program


def build_command_line(program_name: str, url: str) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and environment that run `program_name` against `url`.

    The password is passed in PGPASSWORD, because other users can read a process's arguments.
    """
    conninfo = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    password_env = {"PGPASSWORD": conninfo.pop("password")} if "password" in conninfo else {}
    return [
        str(ensure_program(program_name)),
        f"--dbname={make_conninfo(**conninfo)}",
    ], os.environ | password_env
