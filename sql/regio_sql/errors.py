"""Exceptions with user-facing messages."""


class StoreError(Exception):
    """The base class of this package's errors."""
