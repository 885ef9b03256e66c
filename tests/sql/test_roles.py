"""The analyst and curator roles of one database have no access to another."""

import secrets

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import InsufficientPrivilege
from psycopg.sql import SQL, Identifier

from regio_sql import embedded
from regio_sql.backup import dump_store, restore_store
from regio_sql.database import Database
from regio_sql.errors import StoreError
from regio_sql.roles import ANALYST_ROLE, CURATOR_ROLE, build_role_url

READS = ["SELECT FROM regio.images", "SELECT regio.hellinger(1, 2)"]
EDIT = "DELETE FROM regio.consistency_rules"
FORMAT_13_GRANTS = """
    GRANT USAGE ON SCHEMA regio TO regio_analyst, regio_curator;
    GRANT SELECT ON ALL TABLES IN SCHEMA regio TO regio_analyst, regio_curator;
    GRANT INSERT, UPDATE, DELETE, TRUNCATE ON regio.consistency_rules TO regio_curator;
    GRANT UPDATE (looks_for) ON regio.classes TO regio_curator"""


def execute(url, statement, *identifiers):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(SQL(statement).format(*map(Identifier, identifiers)))


def get_role(url, base_name=ANALYST_ROLE):
    return f"{base_name}_{conninfo_to_dict(url)['dbname']}"


def create_login(url, role):
    login = f"login_{secrets.token_hex(4)}"
    execute(url, "CREATE ROLE {} LOGIN PASSWORD 'secret' IN ROLE {}", login, role)
    return login


def is_allowed(url, login, statement):
    try:
        execute(make_conninfo(url, user=login, password="secret"), statement)
    except InsufficientPrivilege:
        return False
    return True


def can_read(url, login):
    (result,) = {is_allowed(url, login, statement) for statement in READS}
    return result


def create_store(url):
    Database(url).close()
    return url


def create_store_with_shared_roles(url):
    create_store(url)
    execute(
        url,
        "DROP OWNED BY {0}, {1}; DROP ROLE {0}, {1}",
        get_role(url),
        get_role(url, CURATOR_ROLE),
    )
    execute(url, FORMAT_13_GRANTS)
    return url


def test_a_login_reaches_only_its_own_database_and_no_restored_copy(create_database, tmp_path):
    own, other = create_store(create_database()), create_store(create_database())
    analyst, curator = (
        create_login(own, get_role(own)),
        create_login(own, get_role(own, CURATOR_ROLE)),
    )
    assert can_read(own, analyst) and not is_allowed(own, analyst, EDIT)
    assert is_allowed(own, curator, EDIT)
    assert not can_read(other, analyst) and not is_allowed(other, curator, EDIT)

    dump_store(own, tmp_path / "backup")
    restore_store(other, tmp_path / "backup")
    assert not can_read(other, analyst) and not can_read(other, create_login(own, ANALYST_ROLE))
    assert can_read(other, create_login(other, get_role(other)))


def test_a_copy_of_a_database_drops_the_roles_of_its_template(create_database):
    template = create_store(create_database())
    copy = create_store(create_database(f"TEMPLATE {conninfo_to_dict(template)['dbname']}"))
    assert not can_read(copy, create_login(template, get_role(template)))
    assert can_read(copy, create_login(copy, get_role(copy)))


def test_an_upgrade_revokes_shared_roles_even_without_createrole(create_database, sql):
    sql.execute("CREATE ROLE restricted LOGIN PASSWORD 'secret'")
    admin_url = create_database("OWNER restricted")
    execute(admin_url, "CREATE EXTENSION vector")
    url = create_store(make_conninfo(admin_url, user="restricted", password="secret"))
    execute(url, FORMAT_13_GRANTS)
    login = create_login(admin_url, CURATOR_ROLE)
    assert can_read(url, login)

    database = Database(url)
    assert not can_read(url, login) and not is_allowed(url, login, EDIT)
    with pytest.raises(StoreError, match=f"no role {get_role(url)} "):
        build_role_url(database, ANALYST_ROLE, "ana", is_embedded=False)
    database.close()

    for role in (get_role(url), get_role(url, CURATOR_ROLE)):
        execute(admin_url, "CREATE ROLE {0}; GRANT {0} TO restricted", role)
    assert can_read(create_store(url), create_login(admin_url, get_role(url)))


def test_an_upgrade_keeps_logins_only_if_no_other_store_shared_the_roles(tmp_path):
    with embedded.run_postgres(tmp_path) as server_url:

        def create_old_store(name):
            execute(server_url, "CREATE DATABASE {}", name)
            return create_store_with_shared_roles(make_conninfo(server_url, dbname=name))

        execute(server_url, "CREATE ROLE regio_analyst; CREATE ROLE regio_curator")
        login = create_login(server_url, ANALYST_ROLE)
        first = create_store(create_old_store("first"))
        assert can_read(first, login) and not is_allowed(first, login, EDIT)
        assert not can_read(first, create_login(server_url, ANALYST_ROLE))

        for url in [create_store_with_shared_roles(first), create_old_store("second")]:
            assert not can_read(create_store(url), login)


def test_any_database_name_gives_distinct_usable_roles(app, sql):
    roles = set()
    for name in ['My "photos" \\ é', "p" * 60 + "1", "p" * 60 + "2"]:
        sql.execute(SQL("CREATE DATABASE {}").format(Identifier(name)))
        database = Database(make_conninfo(app.database.url, dbname=name))
        with psycopg.connect(
            build_role_url(database, ANALYST_ROLE, "ana", is_embedded=False)
        ) as connection:
            connection.execute(READS[0])
            roles.add(connection.execute("SELECT current_user").fetchone()[0])
        database.close()
    assert len(roles) == 3 and 'regio_analyst_My "photos" \\ é' in roles
