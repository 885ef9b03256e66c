"""The Python client as used from a program or a notebook."""

import asyncio
import os
import pickle
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import regio
from tests import worker_tasks
from tests.processes import REGIO_COMMAND, wait_until
from tests.synthetic_photos import generate_photo

MARKUP = "<img src=x onerror=alert(1)>"
NEED_NUMPY = "retrieval.py", "rle.py", "vectors.py"  # each is imported only when used


def test_light_client_matches_version_and_declares_its_imports():
    root = Path(regio.__file__).parents[2]
    full, light = (
        tomllib.loads((root / name).read_text())["project"]
        for name in ("pyproject.toml", "client/pyproject.toml")
    )
    assert light["version"] == full["version"]
    assert set(light["dependencies"]) <= set(full["dependencies"])

    declared = {requirement.partition(">")[0] for requirement in light["dependencies"]}
    distributions = packages_distributions()
    for file in (root / "client/regio").rglob("*.py"):
        if file.parent.name != "cli" and file.name not in NEED_NUMPY:
            for name in re.findall(r"^(?:from|import) (\w+)", file.read_text(), re.MULTILINE):
                is_builtin_or_local = name in ("regio", "regio_api", *sys.stdlib_module_names)
                assert is_builtin_or_local or declared & set(distributions[name]), (
                    f"{file} imports {name}"
                )


def test_timeout_affects_only_its_call(app, shared_data_directory, photos, tmp_path):
    for _ in range(app.local_workers.concurrency):
        app.local_workers.submit(worker_tasks.block_until_released, tmp_path)
    wait_until(
        lambda: len(worker_tasks.list_blocked_pids(tmp_path)) == app.local_workers.concurrency
    )
    image_bytes, raises_timeout = (
        generate_photo("odd", 7001),
        pytest.raises(regio.UnavailableError, match="timeout"),
    )
    try:
        with raises_timeout:
            photos.annotate(image_bytes, timeout=0.1)
        with raises_timeout:
            photos.search(image=image_bytes, timeout=0.1)
        with raises_timeout:
            photos.upload({"a": image_bytes}, timeout=0.1)
        with raises_timeout, regio.deadline(0.1):
            photos.annotate(image_bytes, timeout=600)
        with regio.open(shared_data_directory, timeout=1) as client, raises_timeout:
            client.collection(photos.name).annotate(image_bytes)
    finally:
        (tmp_path / "go").touch()
    assert photos.annotate(image_bytes).regions


def test_concurrent_asyncio_searches_by_key(trained_collection):
    async def search_all():
        with regio.deadline(600):
            calls = (
                asyncio.to_thread(trained_collection.search, like=key, limit=1) for key in keys
            )
            return await asyncio.gather(*calls)

    keys = [image.key for image in trained_collection.images()][:6]
    with ThreadPoolExecutor() as pool:  # the browser tests may have a loop in this thread
        results = pool.submit(asyncio.run, search_all()).result()
    assert [hits[0].key for hits in results] == keys


def test_results_convert_to_dataframes_and_html(trained_collection):
    trained_collection.upload({MARKUP: generate_photo("street", 77)})
    hits = trained_collection.search(like=MARKUP, limit=3)
    frame = hits.to_dataframe()
    assert list(zip(frame.key, frame.score, strict=True)) == [(h.key, h.score) for h in hits]
    empty_frame = trained_collection.search(like=MARKUP, metadata={"no": "such"}).to_dataframe()
    assert list(empty_frame.columns) == list(frame.columns)
    assert pickle.loads(pickle.dumps(hits)) == hits

    annotation = trained_collection.annotate(hits[0].id)
    labels = [(r.id, label, r.box[0]) for r in annotation.regions for label in r.labels]
    frame = annotation.to_dataframe()
    assert list(zip(frame.id, frame.label, frame.x0, strict=True)) == labels
    assert (
        regio.to_dataframe(trained_collection.annotations()).image_id.nunique()
        == trained_collection.status().images
    )

    for result, image_count in ((hits, 3), (annotation, 1)):
        page = BeautifulSoup(result._repr_html_(), "html.parser")
        assert [img["src"][:26] for img in page("img")] == [
            "data:image/jpeg;base64,/9j"
        ] * image_count
        assert MARKUP in page.figcaption.text
        assert "bus" in [span.text for span in page("span")]


def test_paths_are_printed_as_raw_bytes(photos, shared_data_directory, tmp_path):
    paths = {os.fsencode(tmp_path) + name for name in (b"/a b.png", b"/\xe9.png", b"/c\nd.png")}
    for seed, path in enumerate(paths):
        Path(os.fsdecode(path)).write_bytes(generate_photo("odd", seed))
    photos.index(tmp_path)
    photos.upload({"sent": generate_photo("odd", 9)})
    search = [
        *REGIO_COMMAND,
        "search",
        "--like",
        "sent",
        "--data",
        shared_data_directory,
        "--collection",
        photos.name,
    ]
    assert set(subprocess.check_output([*search, "-0"]).split(b"\0")) == paths | {b""}
    lines = subprocess.run([*search, "--paths"], capture_output=True)
    assert set(lines.stdout.splitlines()) == {path for path in paths if b"\n" not in path}
    assert b"use --null" in lines.stderr and b"Left out sent" in lines.stderr
