import secrets

import pytest

from tests.servers import run_server_process
from tests.synthetic_photos import encode_image, render_scene

# More than a server prefetches, so a fault at the first result occurs while indexing is under way.
BULK_PHOTO_COUNT = 150


@pytest.fixture(scope="session")
def bulk_directory(tmp_path_factory):
    """A directory of `BULK_PHOTO_COUNT` small, distinct photos."""
    directory = tmp_path_factory.mktemp("many")
    for seed in range(BULK_PHOTO_COUNT):
        (directory / f"{seed:03}.png").write_bytes(
            encode_image(render_scene("safari", seed)[0][::2, ::2])
        )
    return directory


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_server_process(tmp_path_factory.mktemp("served") / "data") as server:
        yield server
    assert "Traceback" not in server.log_file.read_text()


@pytest.fixture
def remote_collection(server):
    """An empty collection on `server`, accessed over TCP."""
    with server.connect() as client:
        yield client.collection(f"test-{secrets.token_hex(4)}", create=True, profile="classic")
