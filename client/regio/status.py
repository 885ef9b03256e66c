"""The result types of `Collection.status`."""

from dataclasses import dataclass
from datetime import datetime

from regio.ingest import Failure
from regio_api.paths import unescape_path
from regio_api.v1 import collections_pb2 as pb


@dataclass(frozen=True)
class Job:
    """An ingest job and its photo counts."""

    id: int
    description: str
    state: str  # running, finished or interrupted
    expected: int  # 0 if unknown
    done: int
    failed: int
    started: datetime


@dataclass(frozen=True)
class CloserLook:
    """The state of the detection stage."""

    waiting: int  # the number of photos that it has not processed
    running: bool
    seconds_left: float | None
    failure: str | None  # the error that blocks it, if any


@dataclass(frozen=True)
class Status:
    """A collection's counts, recent jobs and failures."""

    name: str
    profile: str
    version: str
    images: int
    classes: int
    rules: int
    pending: int  # the number of photos that await relabelling
    relabel_failure: str | None  # the error that blocks relabelling, if any
    orphaned_corrections: int
    jobs: list[Job]  # the latest five
    failure_count: int
    failures: list[Failure]  # the latest hundred
    missing: int  # the number of photos whose files are missing; not counted in `images`
    closer_look: CloserLook | None  # None if the collection has no detection stage


def to_status(response: pb.GetStatusResponse) -> Status:
    jobs = [
        Job(
            job.id,
            job.description,
            pb.Job.State.Name(job.state).removeprefix("STATE_").lower(),
            job.expected,
            job.done,
            job.failed,
            datetime.fromisoformat(job.started),
        )
        for job in response.jobs
    ]
    return Status(
        response.collection.name,
        response.collection.profile,
        response.collection.version,
        response.images,
        response.classes,
        response.rules,
        response.pending,
        response.relabel_failure.reason or None,
        response.orphaned_corrections,
        jobs,
        response.failure_count,
        [
            Failure(failure.key, unescape_path(failure.path), failure.reason)
            for failure in response.failures
        ],
        response.missing,
        _to_closer_look(response.closer_look) if response.HasField("closer_look") else None,
    )


def _to_closer_look(message: pb.CloserLook) -> CloserLook:
    seconds = message.seconds_left if message.HasField("seconds_left") else None
    return CloserLook(message.waiting, message.running, seconds, message.failure or None)
