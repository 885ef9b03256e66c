"""Regio's client: find photos by what is in them and where."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regio.errors import (
    AccessError,
    InvalidError,
    NotFoundError,
    RegioError,
    StateError,
    UnavailableError,
)
from regio.timeouts import deadline

if TYPE_CHECKING:
    from regio.client import Client, connect, open
    from regio.collection import Collection
    from regio.results import to_dataframe

__all__ = [
    "AccessError",
    "Client",
    "Collection",
    "InvalidError",
    "NotFoundError",
    "RegioError",
    "StateError",
    "UnavailableError",
    "connect",
    "deadline",
    "open",
    "to_dataframe",
]


def __getattr__(name: str) -> Any:
    """Import gRPC lazily, so that `regio --help` starts quickly."""
    if name in __all__:
        return getattr(
            import_module("regio.results" if name == "to_dataframe" else "regio.client"), name
        )
    raise AttributeError(f"module 'regio' has no attribute {name!r}")
