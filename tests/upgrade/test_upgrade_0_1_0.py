"""A store and a backup written by release 0.1.0 keep all their data."""

import json
import subprocess
from pathlib import Path

import psycopg
import pytest

from regio.ingest import Report
from regio_sql.backup import restore_store
from regio_sql.database import Database
from regio_sql.programs import build_command_line
from tests.servers import run_in_process_server
from tests.synthetic_photos import generate_photo
from tests.upgrade.make_backup_0_1_0 import take_snapshot, write_small_album

BACKUP = Path(__file__).with_name("0.1.0.backup")
RECORD = json.loads(BACKUP.with_suffix(".json").read_text())


def load_backup(url, backup):
    """Rebuild the old store with pg_restore, without migrating it."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION vector")
    command, environment = build_command_line("pg_restore", url)
    subprocess.run([*command, "--no-owner", backup], env=environment, check=True)


def upgrade_in_place(url, backup):
    """Migrate the old store after its user has added a view and a grant."""
    load_backup(url, backup)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE VIEW regio.mine AS SELECT key, label FROM regio.annotations")
        connection.execute("GRANT SELECT ON regio.regions TO pg_monitor")
        Database(url).close()
        assert connection.execute("SELECT FROM regio.mine").fetchall()
        granted = "SELECT has_table_privilege('pg_monitor', 'regio.regions', 'SELECT')"
        assert connection.execute(granted).fetchone() == (True,)


def restore_backup(url, backup):
    Database(url).close()
    restore_store(url, backup)


@pytest.mark.parametrize("set_up", [upgrade_in_place, restore_backup])
def test_all_data_is_preserved(set_up, create_database, siglip_checkpoint, tmp_path):
    set_up(url := create_database(), BACKUP)
    album = write_small_album(tmp_path / "album")
    with run_in_process_server(tmp_path / "data", url, model=str(siglip_checkpoint)) as client:
        for name, record in RECORD.items():
            photos = client.collection(name)
            photos.wait()
            assert take_snapshot(photos) | {"corrected": record["corrected"]} == record
            assert_searchable(photos, record)
            photos.move_root("album", album)
            assert photos.index(album) == Report(unchanged=4)
            assert photos.needed({"sku/1": "v1"}) == []
            photos.rules.remove("elephant", "snow")  # relabels, through the new triggers
            assert_searchable(photos, record)
        with psycopg.connect(client.database_url("analyst")) as analyst:
            views = "SELECT viewname FROM pg_views WHERE schemaname = 'regio'"
            for (view,) in analyst.execute(views).fetchall():
                analyst.execute(f"SELECT * FROM regio.{view}")
            assert analyst.execute("SELECT count(*) FROM regio.images").fetchone() == (10,)


def assert_searchable(photos, record):
    for key, region_id, label in record["corrected"]:
        annotation = photos.annotate(photos.image(key).id, all_levels=True)
        (region,) = (region for region in annotation.regions if region.id == region_id)
        assert (region.labels, region.corrected) == ([label], True)
        assert annotation.preview.startswith(b"\xff\xd8")
        assert key in [image.key for image in photos.images(labels=label)]
    assert photos.search(image=generate_photo("safari", 7))[0].key == "sku/1"
    assert [hit.key for hit in photos.search("elephant", metadata={"shop": "Lyon"})] == ["sku/1"]
