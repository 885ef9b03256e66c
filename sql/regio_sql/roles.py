"""Connection strings for users: one role reads the views, and the other also edits rules."""

import hmac
import re
from urllib.parse import quote, urlencode

from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from regio_sql.database import Database
from regio_sql.errors import StoreError

ANALYST_ROLE = "regio_analyst"
CURATOR_ROLE = "regio_curator"


def build_role_url(database: Database, role: str, editor_name: str, is_embedded: bool) -> str:
    """Return a connection URL for `role` that attributes edits to `editor_name`.

    If `is_embedded`, the role logs in directly; otherwise the server's user assumes it.
    `role` is ANALYST_ROLE or CURATOR_ROLE, without the database's suffix.
    """
    conninfo = {key: str(value) for key, value in conninfo_to_dict(database.url).items()}
    editor = re.sub(r"[^\w.@-]", "_", editor_name)
    options = [
        conninfo.get("options", ""),
        "-csearch_path=regio,public",
        f"-cregio.editor={editor}",
    ]
    with database.open_session() as session:
        role += session.fetch_value("select_role_suffix")
        if not session.fetch_value("can_assume_role", role=role):
            raise StoreError(
                f"the database has no role {role} that this user may take; "
                "docs/sql.md has the statements for its administrator"
            )
        if is_embedded:
            # Valid as long as the superuser's password; reveals neither that nor another role's.
            password = hmac.digest(conninfo["password"].encode(), role.encode(), "sha256").hex()
            alter_role = sql.SQL("ALTER ROLE {} LOGIN PASSWORD {}")
            with session.connection.transaction():
                session.run("lock_schema")
                session.connection.execute(alter_role.format(sql.Identifier(role), password))
            conninfo |= {"user": role, "password": password}
        else:
            options.append("-crole=" + re.sub(r"[\s\\]", r"\\\g<0>", role))
    conninfo["options"] = " ".join(options).strip()
    database_name = quote(conninfo.pop("dbname", ""), safe="")
    return f"postgresql:///{database_name}?{urlencode(conninfo, quote_via=quote, safe='/')}"
