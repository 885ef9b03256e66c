"""Resolve the settings of a local server."""

import os
from pathlib import Path

import platformdirs

from regio.errors import InvalidError
from regio_api.discovery import ServerSettings

AnyPath = str | os.PathLike[str]


def resolve_settings(
    data: AnyPath | None = None,
    database: str | None = None,
    model: AnyPath | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    detector: AnyPath | None = None,
) -> ServerSettings:
    """Take each omitted argument from its REGIO_* environment variable, or else the default."""
    if workers is not None and workers < 1:
        raise InvalidError(f"a server needs 1 or more workers, not {workers}")
    data = data or os.environ.get("REGIO_DATA") or platformdirs.user_data_dir("regio")
    return ServerSettings(
        str(Path(data).expanduser().resolve()),
        database or os.environ.get("REGIO_DATABASE") or None,
        _resolve_directory(model or os.environ.get("REGIO_MODEL")),
        device,
        scheduler,
        workers,
        _resolve_directory(detector or os.environ.get("REGIO_DETECTOR")),
    )


def _resolve_directory(path: AnyPath | None) -> str | None:
    return str(Path(path).expanduser().resolve()) if path else None
