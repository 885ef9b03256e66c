"""Exceptions with user-facing messages."""

import errno


class IndexerError(Exception):
    """The base class of this package's errors."""


class BadInputError(IndexerError):
    """A photo, mask, box or training set is invalid."""


class ModelError(IndexerError):
    """The model cannot be downloaded, prepared or run."""


class ClusterError(IndexerError):
    """The analysis cluster is unreachable, possibly temporarily."""


class VersionError(IndexerError):
    """A collection's descriptors were computed by a model other than the loaded one."""


class BadMaskError(BadInputError):
    """A training mask does not match its photo or the class list."""


def is_out_of_space(error: BaseException) -> bool:
    """Return whether `error` is caused by a full disk or quota rather than by the input."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
