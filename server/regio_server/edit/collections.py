"""Create and delete collections, and migrate a collection to a new analysis version."""

import queue
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from regio_indexer import profiles
from regio_indexer.analysis import analyse_photo
from regio_indexer.profiles.base import ProgressCallback
from regio_indexer.store import maintenance
from regio_indexer.store.analyses import remove_from_index, write_analyses
from regio_indexer.store.collection import CollectionSnapshot, store_estimated_priors
from regio_indexer.store.correction_transfer import update_example_descriptors
from regio_indexer.store.labels import relabel_photos
from regio_server.context.request_context import POLL_INTERVAL_SECONDS, RequestContext
from regio_server.edit import classes
from regio_server.edit.defaults import add_default_classes
from regio_server.errors import FailedPreconditionError, InvalidArgumentError, ResourceNotFoundError
from regio_server.validation.class_names import validate_class_names
from regio_sql.session import Session

DEFAULT_PROFILE = "learned"
PAGE_SIZE = 64

StepProgress = tuple[str, int, int]  # step, done, total


def prepare_profile(context: RequestContext, profile_name: str) -> Iterator[StepProgress]:
    profile = profiles.load_profile(
        profile_name or DEFAULT_PROFILE, context.app.collection_cache.runtime
    )
    return stream_progress(profile.prepare_cache)


def stream_progress(function: Callable[[ProgressCallback], None]) -> Iterator[StepProgress]:
    """Run `function` in a thread, and yield the progress that it reports to its callback."""
    updates: queue.SimpleQueue[StepProgress] = queue.SimpleQueue()
    executor = ThreadPoolExecutor(1)
    future = executor.submit(function, lambda *progress: updates.put(progress))
    executor.shutdown(wait=False)
    while not (future.done() and updates.empty()):
        with suppress(queue.Empty):
            yield updates.get(timeout=POLL_INTERVAL_SECONDS / 10)
    future.result()


def get_or_create_collection(
    context: RequestContext,
    collection_name: str,
    profile_name: str,
    class_names: Sequence[str],
    enable_detection: bool,
) -> CollectionSnapshot:
    class_names = validate_class_names(class_names)
    try:
        collection = context.load_collection(collection_name)
    except ResourceNotFoundError:
        _create_collection(
            context, collection_name, profile_name or DEFAULT_PROFILE, class_names, enable_detection
        )
        collection = context.load_collection(collection_name)
    if profile_name not in ("", collection.row.profile_name):
        raise InvalidArgumentError(
            f"collection {collection_name!r} has the profile {collection.row.profile_name!r}, not "
            f"{profile_name[:100]!r}; name another collection with --collection"
        )
    return collection


def _create_collection(
    context: RequestContext,
    collection_name: str,
    profile_name: str,
    class_names: Sequence[str],
    enable_detection: bool,
) -> None:
    if not re.fullmatch(r"\w([\w .-]{0,98}\w)?", collection_name):
        raise InvalidArgumentError(
            f"{collection_name[:100]!r} is no collection name; use up to 100 letters and digits, "
            "with spaces, dots, dashes or underscores between them"
        )
    profile = profiles.load_profile(profile_name, context.app.collection_cache.runtime)
    # Prepare the cache first, so that a failed download does not leave a collection behind.
    profile.prepare_cache(lambda *_: None)
    with context.app.database.open_session() as unbound, unbound.connection.transaction():
        values = {
            "name": collection_name,
            "version": profile.version,
            "closer_look": enable_detection,
        }
        if collection_id := unbound.fetch_value("create_collection", **values):
            session = unbound.bind_collection(collection_id)
            session.run("disable_deferred_triggers")
            if class_names or not profile.learner.default_classes:
                classes.add_classes(session, map(classes.ClassDefinition, class_names))
            else:
                add_default_classes(session, profile.learner.default_classes)
            collection = context.load_uncommitted_collection(session)
            store_estimated_priors(session, collection)
            session.run("set_labelled_revision", revision=collection.row.revision)
            session.run("create_partitions")


def delete_collection(context: RequestContext, collection_name: str) -> None:
    with context.open_edit_transaction(collection_name) as (session, collection):
        context.app.database.cancel_maintenance(collection.row.id)
        session.run("set_short_lock_timeout")
        session.run("delete_collection")
    context.app.collection_cache.evict_collection(collection.row.id)


def reanalyse_collection(
    context: RequestContext, collection_name: str, force: bool
) -> Iterator[StepProgress]:
    """Reanalyse all photos in one transaction, so searches never mix old and new descriptors."""
    yield from prepare_profile(context, context.load_collection(collection_name).row.profile_name)
    with context.open_edit_transaction(collection_name) as (session, old):
        profile = profiles.load_profile(old.row.profile_name, old.runtime)
        version, detector = (
            profile.version,
            profile.detection_stage and profile.detection_stage.version,
        )
        if version == old.row.version and old.row.detector in (None, detector):
            return
        if not force and any(
            class_row.object_model or (class_row.is_trained and version != old.row.version)
            for class_row in old.vocabulary.classes
        ):
            raise FailedPreconditionError(
                f"collection {collection_name!r} has trained classes, which belong to its old "
                "descriptors; use --force, and train again afterwards"
            )
        taught_count = session.run("clear_taught_descriptors")
        session.run("set_version", version=version)
        new, total = (
            context.load_uncommitted_collection(session),
            session.fetch_value("count_all_images"),
        )
        for done_count, ids in _iter_id_pages(session):
            _analyse_previews(context, session, new, ids)
            yield "Analysing", done_count, total
        remove_from_index(session, session.fetch_column("select_missing_ids"))
        maintenance.refresh_statistics(session, new)
        if taught_count:
            new = context.load_uncommitted_collection(session)
            for done_count, ids in _iter_id_pages(session):
                relabel_photos(session, new, ids)
                yield "Labelling", done_count, total


def _iter_id_pages(session: Session) -> Iterator[tuple[int, list[int]]]:
    done_count, ids = 0, [0]
    while ids := session.fetch_column("select_all_id_page", after=ids[-1], count=PAGE_SIZE):
        done_count += len(ids)
        yield done_count, ids


def _analyse_previews(
    context: RequestContext, session: Session, collection: CollectionSnapshot, image_ids: list[int]
) -> None:
    previews = {
        image_id: session.fetch_value("select_preview", id=image_id) for image_id in image_ids
    }
    futures = {
        image_id: context.app.workers.submit(
            analyse_photo, preview, collection.row.version, collection.runtime
        )
        for image_id, preview in previews.items()
    }
    analyses = {
        image_id: replace(context.wait_for_result(future), preview=previews[image_id])
        for image_id, future in futures.items()
    }
    session.run("delete_analyses", ids=image_ids)
    write_analyses(session, collection, analyses)
    update_example_descriptors(
        session, {image_id: analysis.regions for image_id, analysis in analyses.items()}
    )
