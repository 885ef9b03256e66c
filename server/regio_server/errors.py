"""Errors with a message for the caller. `transport.dispatch` maps each to a status code."""


class ServerError(Exception):
    """Base class of this package's errors."""


class InvalidArgumentError(ServerError):
    """The request is invalid regardless of the state of the store."""


class ResourceNotFoundError(ServerError):
    """The request refers to a resource that does not exist."""


class FailedPreconditionError(ServerError):
    """The request is valid, but the state of the store or the server does not allow it."""


class UnauthenticatedError(ServerError):
    """The request has no valid token."""


class PermissionDeniedError(ServerError):
    """The token lacks the required permission."""


class ResourceExhaustedError(ServerError):
    """A capacity limit of the server has been reached."""


class ServiceUnavailableError(ServerError):
    """The call was aborted for a transient reason, and is safe to retry."""


class DeadlineExceededError(ServerError):
    """The call was cancelled or exceeded its deadline."""
