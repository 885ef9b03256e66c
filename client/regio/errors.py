"""The client's exceptions. Each message is one human-readable line."""


class RegioError(Exception):
    """The base class of all client exceptions."""


class InvalidError(RegioError):
    """A query, box, photo, mask or other input is invalid."""


class NotFoundError(RegioError):
    """There is no such collection, photo, class or rule."""


class StateError(RegioError):
    """The request is valid, but the state of the store or the server does not allow it."""


class AccessError(RegioError):
    """The token is missing, revoked or read-only."""


class UnavailableError(RegioError):
    """The server is unreachable, overloaded or out of disk space, or the call timed out."""
