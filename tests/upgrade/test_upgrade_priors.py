"""The upgrade gives a collection of 0.2.0 priors, and replaces ambiguous default words."""

import psycopg

from tests.servers import run_in_process_server
from tests.upgrade.test_upgrade_0_1_0 import load_backup
from tests.upgrade.test_upgrade_0_2_0 import BACKUP

INSERT_CLASS = """
    INSERT INTO regio_store.classes (collection_id, collection, slot, name, parent, looks_for)
    SELECT id, name, %s, %s, %s, %s FROM regio_store.collections WHERE name = 'photos'
"""


def test_priors_and_default_words_are_upgraded(
    create_database, siglip_checkpoint, detector_checkpoint, tmp_path
):
    load_backup(url := create_database(), BACKUP)
    with psycopg.connect(url) as connection:
        connection.execute(INSERT_CLASS, [101, "hay", "plant", ["hay", "straw"]])
        connection.execute(INSERT_CLASS, [102, "hat", "clothing", ["hat", "cap", "fez"]])
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with run_in_process_server(tmp_path / "data", url, **models) as client:
        photos = client.collection("photos")
        photos.wait()
        classes = {entry.name: entry for entry in photos.classes}
    assert all(0 < entry.prior < 1 for entry in classes.values())
    assert (classes["hay"].looks_for, classes["hay"].prior) == (["hay", "hay bale"], 0.002)
    assert classes["hat"].looks_for == ["hat", "cap", "fez"]  # a manual edit is kept
