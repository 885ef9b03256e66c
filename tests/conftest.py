import os
import secrets
import signal
from itertools import combinations

import psycopg
import pytest
from hypothesis import settings

import regio
from regio_api.discovery import ServerSettings
from regio_indexer.errors import ModelError
from regio_indexer.label import cross_validation
from regio_indexer.siglip.model import Siglip
from regio_server.lifecycle.process import run_server
from tests.synthetic_photos import CLASSES, write_album, write_training_set
from tests.tiny_model import write_detector_checkpoint, write_siglip_checkpoint

# A shell ignores Ctrl-C for a background job, and the servers that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data_directory(tmp_path_factory):
    """The data directory of the server that most tests share."""
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="session")
def app(shared_data_directory):
    """The shared in-process server, with real PostgreSQL, workers and gRPC socket."""
    with run_server(ServerSettings(str(shared_data_directory)), on_demand=False) as running_app:
        yield running_app


@pytest.fixture(scope="session")
def client(app, shared_data_directory):
    with regio.open(shared_data_directory) as shared_client:
        yield shared_client


@pytest.fixture
def sql(app):
    """The owner's connection to the shared server's database, in autocommit."""
    with psycopg.connect(app.database.url, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def create_database(app):
    """A function that creates an empty database in the shared PostgreSQL and returns its URL."""

    def create_empty_database(options=""):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(app.database.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return app.database.url.replace("/regio?", f"/{name}?")

    return create_empty_database


@pytest.fixture
def photos(client):
    """An empty classic collection with no classes."""
    return client.collection(f"test-{secrets.token_hex(4)}", create=True, profile="classic")


@pytest.fixture(scope="session")
def training_directory(tmp_path_factory):
    return write_training_set(tmp_path_factory.mktemp("training"))


@pytest.fixture(scope="session")
def album_directory(tmp_path_factory):
    """A directory of generated photos, SCENE/N.png; see tests.synthetic_photos.SCENES."""
    return write_album(tmp_path_factory.mktemp("photos") / "album")


@pytest.fixture
def keep_all_rules(monkeypatch):
    """Make training keep every rule, although the generated photos are too easy to need any."""
    pairs = set(combinations(range(len(CLASSES)), 2))
    monkeypatch.setattr(cross_validation, "select_rule_pairs", lambda _: pairs)


@pytest.fixture
def trained_collection(photos, training_directory, album_directory):
    """A trained classic collection with `album_directory` indexed and no rules."""
    photos.train(training_directory)
    photos.rules.edit(remove=[(rule.class_a, rule.class_b) for rule in photos.rules])
    photos.index(album_directory)
    return photos


@pytest.fixture(scope="session")
def siglip_checkpoint(tmp_path_factory):
    return write_siglip_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="session")
def detector_checkpoint(tmp_path_factory):
    return write_detector_checkpoint(tmp_path_factory.mktemp("detector"))


@pytest.fixture(scope="session")
def real_model():
    model = Siglip(None, "cpu")
    try:
        model.resolve_directory()
    except ModelError as error:
        pytest.skip(str(error))
    return model


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """Fail a test whose fixture skips under CI, where every dependency must be installed."""
    report = yield
    if report.skipped and call.when == "setup" and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI may not skip this: {call.excinfo.value}"
    return report
