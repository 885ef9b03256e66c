"""The CLI, run as a subprocess against the shared test server."""

import json
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from PIL import Image

from tests.servers import run_in_process_server
from tests.synthetic_photos import PHOTOS_PER_SCENE, generate_photo

REGIO = Path(sys.executable).with_name("regio")


@pytest.fixture
def run_cli(app, shared_data_directory, tmp_path):
    def run_command(*arguments, fails=False, data=shared_data_directory):
        process = subprocess.run(
            [REGIO, *map(str, arguments), "--data", data],
            capture_output=True,
            text=True,
            cwd=tmp_path,
        )
        assert process.returncode == fails, process.stderr
        return process.stderr if fails else process.stdout

    return run_command


def test_help_does_not_import_the_numeric_stack():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", REGIO, "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "regio.cli" in imported
    assert not imported & {"numpy", "scipy", "cv2", "numba", "onnxruntime", "grpc", "psycopg"}


def test_train_index_search_and_annotate(run_cli, training_directory, album_directory, tmp_path):
    collection_args = "--collection", "from the shell"
    assert "Trained 6 classes" in run_cli(
        "train", training_directory, "--profile", "classic", *collection_args
    )
    assert run_cli("index", album_directory, *collection_args) == f"{3 * PHOTOS_PER_SCENE} added.\n"
    (tmp_path / "query.png").write_bytes(generate_photo("street", 999))
    lines = run_cli("search", "--image", "query.png", "--limit", 3, *collection_args).splitlines()
    assert [f"{album_directory}/street/" in line for line in lines] == [False, True, True, True]

    result = json.loads(
        run_cli("search", "--like", album_directory / "odd" / "1.png", "--json", *collection_args)
    )
    assert result["hits"][0]["key"] == "album/odd/1.png"

    assert "ACPV: " in run_cli("annotate", "query.png", "--out", "x.png", *collection_args)
    assert Image.open(tmp_path / "x.png").width > 500
    assert "never written to" in run_cli("annotate", "query.png", "--out", "query.png", fails=True)

    assert "Removed 6 photos" in run_cli(
        "remove", "--folder", album_directory / "odd", *collection_args
    )
    assert (
        json.loads(run_cli("status", "--json", *collection_args))[0]["images"]
        == 2 * PHOTOS_PER_SCENE
    )


def test_rules_commands(run_cli, trained_collection, tmp_path):
    collection_args = "--collection", trained_collection.name
    assert "Would change" in run_cli(
        "rules", "set", "snow", "elephant", "0", "--dry-run", *collection_args
    )
    (tmp_path / "in.csv").write_text("Class_A;Class_B;Consistency\nSNOW;Elephant;0,0\n")
    run_cli("rules", "import", "in.csv", *collection_args)
    assert '"snow","elephant",0.0,"manual"' in run_cli("rules", "export", *collection_args)
    explained = run_cli("annotate", "album/odd/0.png", "--explain", *collection_args)
    assert "dropped from" in explained
    assert "by the rule" in explained


def test_classes_commands(run_cli, photos):
    collection_args = "--collection", photos.name
    run_cli("classes", "add", "kayak", "--synonym", "canoe", "--parent", "boat", *collection_args)
    run_cli("classes", "unset", "kayak", "--synonym", "canoe", "--parent", *collection_args)
    assert "already a collection" in run_cli(
        "collections", "create", photos.name, "gull", fails=True
    )
    assert [(c.name, c.synonyms, c.parent) for c in photos.classes] == [("kayak", [], None)]


def test_indexing_fails_only_if_every_file_does(run_cli, photos, tmp_path):
    (tmp_path / "bad.jpg").touch()
    assert "the file is empty" in run_cli("index", ".", "--collection", photos.name, fails=True)
    (tmp_path / "good.png").write_bytes(generate_photo("odd", 1))
    assert run_cli("index", ".", "--collection", photos.name) == "1 added, 1 failed.\n"


def test_remove_accepts_displayed_key_or_path(run_cli, photos, tmp_path):
    photos.upload(
        {"caf%C3%A9/a": generate_photo("odd", 1), "caf%C3%A9/b": generate_photo("odd", 2)}
    )
    (file := tmp_path / "100%25.png").write_bytes(generate_photo("odd", 3))
    photos.index(file)
    assert len(list(photos.images(folder="caf%C3%A9"))) == 2
    run_cli("remove", "caf%C3%A9/a", file, "--collection", photos.name)
    assert [image.key for image in photos.images()] == ["caf%C3%A9/b"]


def test_an_empty_store_does_not_replace_a_backup(run_cli, create_database, tmp_path):
    (backup := tmp_path / "backup").write_bytes(b"PGDMP of all the photos")
    with run_in_process_server(wrong_directory := tmp_path / "typo", url := create_database()):
        assert "no collections" in run_cli(
            "backup", backup, "--database", url, data=wrong_directory, fails=True
        )
    assert backup.read_bytes() == b"PGDMP of all the photos"


def test_serve_reports_uncreatable_data_directory(run_cli, tmp_path):
    (tmp_path / "file").touch()
    (line,) = run_cli("serve", data=tmp_path / "file/data", fails=True).splitlines()
    assert line.endswith("file/data: Not a directory")


def test_sql_command(run_cli, trained_collection):
    count_query = f"SELECT count(*) AS n FROM images WHERE collection = '{trained_collection.name}'"
    assert json.loads(run_cli("sql", count_query, "--json")) == [{"n": 3 * PHOTOS_PER_SCENE}]
    insert_rule = (
        f"INSERT INTO consistency_rules VALUES ('{trained_collection.name}', 'sky', 'moon', 0)"
    )
    assert "no class 'moon'" in run_cli("sql", insert_rule, fails=True)
    for flags, role in (((), "regio_analyst"), (("--edit",), "regio_curator")):
        with psycopg.connect(run_cli("sql", "--url", *flags).strip()) as connection:
            assert connection.execute("SELECT current_user").fetchone() == (role,)


def test_sql_url_requires_running_server(tmp_path):
    process = subprocess.run(
        [REGIO, "sql", "--url", "--data", tmp_path], capture_output=True, text=True
    )
    assert (process.returncode, "no server is running" in process.stderr) == (1, True)


def test_evaluate_scores_each_method_and_leaves_no_collection(
    run_cli, client, album_directory, training_directory, tmp_path
):
    options = "--profile", "classic", "--train", training_directory, "--k", 3, "--json"
    result = json.loads(run_cli("evaluate", album_directory, *options))
    assert set(result["methods"]) == {"combined", "acpv", "regions", "global"}
    assert result["methods"]["combined"]["precision"]["3"] > 0.9
    assert Image.open(tmp_path / "precision-recall.png").width > 500
    assert not [
        collection
        for collection in client.collections()
        if collection.name.startswith("evaluation")
    ]


def test_evaluate_prints_metrics_when_plot_write_fails(
    shared_data_directory, app, album_directory, tmp_path
):
    options = (
        "--profile",
        "classic",
        "--out",
        tmp_path / "nowhere/plot.png",
        "--data",
        shared_data_directory,
    )
    process = subprocess.run(
        [REGIO, "evaluate", album_directory, *options], capture_output=True, text=True
    )
    assert (process.returncode, "No such file" in process.stderr) == (1, True)
    assert "combined" in process.stdout


def test_evaluate_scores_a_collection_against_a_coco_file(run_cli, trained_collection, tmp_path):
    images = [{"id": n, "file_name": f"street/{n}.png", "width": 1, "height": 1} for n in (0, 1)]
    images.append({"id": 2, "file_name": "odd/0.png", "width": 1, "height": 1})
    boxes = [{"image_id": n, "category_id": 1, "bbox": [0, 0, 0.1, 0.1]} for n in (0, 1)]
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "bus"}]}
    (tmp_path / "true.json").write_text(json.dumps(coco))
    lines = run_cli(
        "evaluate", "--coco", "true.json", "--collection", trained_collection.name
    ).splitlines()
    assert lines[-1].split() == ["(mean)", "3", "1.000", "1.000", "0.000", "0.000", "1.000"]


def test_markup_and_control_characters_are_escaped(run_cli, trained_collection):
    trained_collection.upload({"[bold]\x1b[2Jx\ny": generate_photo("street", 5)})
    assert r"[bold]\x1b[2Jx\ny" in run_cli("search", "bus", "--collection", trained_collection.name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "dog", "--collection", "nowhere"], "no collection 'nowhere'"),
        (["index", "no-such-folder"], "cannot read no-such-folder"),
        (["train", "."], "has neither"),
        (["export", "out.xlsx"], "end it in .json"),
        (["rules", "set", "a", "b", "7"], "from 0 to 1"),
    ],
)
def test_user_error_prints_one_line_without_traceback(run_cli, arguments, message):
    (line,) = run_cli(*arguments, fails=True).splitlines()
    assert message in line
