"""Each cell of a recall table keeps up to 8 of its rows in the HNSW index."""

from pathlib import Path

import psycopg

from regio_sql.migrate import MIGRATIONS
from regio_sql.vector_tables import VECTOR_TABLES
from tests.synthetic_photos import generate_photo

TABLE_NAMES = [table.table_name for table in VECTOR_TABLES]


def assert_cells_filled(sql, photos):
    for table in TABLE_NAMES:
        counts = sql.execute(
            f"""SELECT count(*) FILTER (WHERE in_graph), least(8, count(*)) FROM regio_store.{table}
            WHERE collection_id = (SELECT id FROM regio_store.collections WHERE name = %s)
            GROUP BY cell""",
            [photos.name],
        ).fetchall()
        assert counts and all(actual == expected for actual, expected in counts), table


def test_removed_missing_and_replaced_photos_are_substituted(photos, sql, tmp_path):
    for index in range(30):
        (tmp_path / f"{index:02}.png").write_bytes(generate_photo("street", 0))
    photos.index(tmp_path)
    images = list(photos.images())
    photos.remove(*(image.id for image in images[:8]))
    assert_cells_filled(sql, photos)
    for image in images[:16]:
        Path(image.path).unlink()
    photos.index(tmp_path)
    assert_cells_filled(sql, photos)
    for image in images[16:24]:
        Path(image.path).write_bytes(generate_photo("safari", 0))
    photos.index(tmp_path)
    assert_cells_filled(sql, photos)


def test_a_row_that_moves_to_another_cell_is_substituted(photos, sql):
    photos.upload({str(index): generate_photo("street", 0) for index in range(10)})
    move = "UPDATE regio_store.acpvs SET cell = 1 WHERE in_graph AND image_id = ANY(%s)"
    sql.execute(move, [[image.id for image in photos.images()]])
    assert_cells_filled(sql, photos)


def test_the_migration_fills_depleted_cells(photos, sql):
    photos.upload({str(index): generate_photo("street", 0) for index in range(12)})
    ids = [image.id for image in photos.images()]
    (migration,) = (file for file in MIGRATIONS if file.name.endswith("_duplicates.sql"))
    with sql.transaction():
        sql.execute("SET LOCAL search_path = regio_store, public")
        for table in TABLE_NAMES:
            deplete = f"UPDATE {table} SET in_graph = false WHERE image_id = ANY(%s)"
            sql.execute(deplete, [ids[1:]])
        sql.execute(migration.read_bytes())
        assert_cells_filled(sql, photos)
        raise psycopg.Rollback
