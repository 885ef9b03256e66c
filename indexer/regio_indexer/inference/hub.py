"""Checkpoint sources: the Hugging Face hub, or a user-specified directory."""

import hashlib
import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.file_download import repo_folder_name
from tqdm import tqdm

from regio_indexer.errors import ModelError
from regio_indexer.inference.checkpoint import WEIGHTS_FILE
from regio_indexer.profiles.base import ProgressCallback


@dataclass(frozen=True)
class HubCheckpoint:
    """A checkpoint on the hub."""

    name: str
    role: str  # its name in messages and command-line options
    repository: str
    revision: str  # a commit hash, so that cached files need no network access
    fingerprint: str  # of `revision`, available before the download
    files: tuple[str, ...]
    fallback_hint: str  # appended to error messages when the checkpoint is unavailable


def download_checkpoint(checkpoint: HubCheckpoint, progress: ProgressCallback) -> Path:
    """Download `checkpoint` into the hub client's cache, and return its directory."""

    class ProgressAdapter(tqdm):  # type: ignore[misc]
        def __init__(self, **kwargs: Any) -> None:
            super().__init__(**kwargs, file=io.StringIO())

        def display(self, *_: Any, **__: Any) -> None:
            progress(f"Downloading the {checkpoint.role}", int(self.n), int(self.total or 0))

    try:
        _delete_partial_downloads(checkpoint.repository)
        paths = [
            hf_hub_download(
                checkpoint.repository,
                name,
                revision=checkpoint.revision,
                tqdm_class=ProgressAdapter,
            )
            for name in checkpoint.files
        ]
    except Exception as error:  # the hub, HTTP and Xet clients have no common exception class
        _delete_partial_downloads(checkpoint.repository)
        raise ModelError(
            f"cannot download {checkpoint.repository} from the Hugging Face hub: "
            f"{error.__cause__ or error}. Try again, specify a directory that contains it with "
            f"--{checkpoint.role}, {checkpoint.fallback_hint}"
        ) from error
    return Path(paths[0]).parent


def _delete_partial_downloads(repository: str) -> None:
    """Delete the files of killed or failed downloads, which the hub client does not resume.

    A download in progress holds the lock of its blob, and is skipped.
    """
    cache = Path(constants.HF_HUB_CACHE)
    directory_name = repo_folder_name(repo_id=repository, repo_type="model")
    for file in (cache / directory_name / "blobs").glob("*.incomplete"):
        etag = file.name.partition(".")[0]
        lock = FileLock(cache / ".locks" / directory_name / f"{etag}.lock", blocking=False)
        with suppress(OSError), lock:  # filelock's Timeout is an OSError
            file.unlink()


def compute_fingerprint(checkpoint: HubCheckpoint, directory: Path) -> str:
    """Hash evenly spaced samples of the weights in `directory`. A full hash takes seconds."""
    if missing := [name for name in checkpoint.files if not (directory / name).is_file()]:
        raise ModelError(
            f"the {checkpoint.role} directory {directory} lacks {', '.join(missing)}. Specify a "
            f"directory with the files of {checkpoint.repository}, {checkpoint.fallback_hint}"
        )
    size = (directory / WEIGHTS_FILE).stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with (directory / WEIGHTS_FILE).open("rb") as file:
        for sample in range(256):
            file.seek(size * sample // 256)
            digest.update(file.read(1024))
    return digest.hexdigest()[:12]
