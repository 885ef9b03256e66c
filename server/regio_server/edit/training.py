"""Training a collection's classes from a stream of labelled photos."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TypeVar

from regio_indexer.analysis import Analysis, hash_file_pixels
from regio_indexer.errors import BadInputError, BadMaskError
from regio_indexer.label import cross_validation
from regio_indexer.profiles.base import ClassSpec, RegionExample
from regio_indexer.store.collection import CollectionRow, CollectionSnapshot, load_vocabulary
from regio_indexer.store.read import read_analysis, read_batch
from regio_indexer.training import dataset, examples
from regio_indexer.training.annotations import ShapeAnnotation
from regio_indexer.training.dataset import TrainingPhotoSpool
from regio_indexer.training.examples import VOID_VALUE, GroundTruth, TrainingPhoto
from regio_server.context.request_context import RequestContext
from regio_server.edit import classes, rules
from regio_server.edit.collections import StepProgress
from regio_server.errors import FailedPreconditionError, InvalidArgumentError
from regio_server.validation.class_names import require_class, validate_class_names

PREFETCH_PER_WORKER = 3  # photos queued or in progress, per worker
NEGATIVE_SAMPLE_SIZE = 40  # stored photos used as negatives for examples without masks

TrainingFile = tuple[str, bytes, GroundTruth]  # filename, file contents, ground truth
Item = TypeVar("Item")


@dataclass(frozen=True)
class SkippedExample:
    name: str
    reason: str


@dataclass(frozen=True)
class TrainingResult:
    images: int
    trained: list[str]
    untrained: list[str]
    rules: int


def train_classes(
    context: RequestContext,
    collection_name: str,
    class_names: Sequence[str],
    files: Iterable[TrainingFile],
    may_have_title: bool,
) -> Iterator[StepProgress | SkippedExample | TrainingResult]:
    if not (class_names := validate_class_names(class_names)):
        raise InvalidArgumentError("the class list is empty")
    collection = context.load_collection(collection_name)
    collection.profile.prepare_cache(lambda *_: None)
    analyses = _submit_analyses(
        context, collection.row, _validate_training_files(files, len(class_names)), len(class_names)
    )
    last_failure = ""
    with closing(TrainingPhotoSpool()) as photos:
        for done_count, (filename, future) in enumerate(
            _prefetch_items(context, analyses), start=1
        ):
            try:
                photos.add_photo(context.wait_for_result(future))
            except BadMaskError as error:
                raise InvalidArgumentError(f"{filename}: {error}") from error
            except BadInputError as error:
                last_failure = f"; {filename}: {error}"
                yield SkippedExample(filename, str(error))
            yield "Analysing", done_count, 0
        if not photos:
            raise InvalidArgumentError(f"there is no usable photo to train on{last_failure}")
        photos.validate_masks(class_names, may_have_title)
        yield from _fit_models(context, collection, class_names, photos)


def _fit_models(
    context: RequestContext,
    collection: CollectionSnapshot,
    class_names: Sequence[str],
    photos: TrainingPhotoSpool,
) -> Iterator[StepProgress | TrainingResult]:
    yield "Fitting", 0, 0
    profile, name = collection.profile, collection.row.name
    with context.open_read_transaction(name) as (session, _):
        stored = read_batch(
            session, session.fetch_column("sample_images", count=NEGATIVE_SAMPLE_SIZE)
        )
    negatives = [stored.select_photo(index) for index in range(len(stored))] if stored else []
    specs = [
        class_row.spec
        if (class_row := collection.vocabulary.find_by_name(class_name))
        else ClassSpec(class_name)
        for class_name in class_names
    ]
    spec_names, sample = [spec.name for spec in specs], dataset.sample_region_photos(photos)
    models = profile.learner.train_region_models(
        spec_names, examples.build_examples(profile, sample, len(class_names), negatives)
    )
    object_models = profile.learner.train_object_models(specs, dataset.sample_box_examples(photos))
    masked_examples = [
        RegionExample(example.photo, example.class_fractions)
        for example in sample
        if example.class_fractions is not None
    ]
    folds = []
    for fold in cross_validation.predict_folds(profile, spec_names, masked_examples):
        folds.append(fold)
        yield "Trying rules", len(folds), cross_validation.FOLD_COUNT
    models_by_name = dict(zip(class_names, zip(models, object_models, strict=True), strict=True))
    helpful_pairs = cross_validation.select_rule_pairs(folds) if masked_examples else None
    yield _store_models(context, name, profile.version, models_by_name, photos, helpful_pairs)


def _submit_analyses(
    context: RequestContext, row: CollectionRow, files: Iterable[TrainingFile], class_count: int
) -> Iterator[tuple[str, Future[TrainingPhoto]]]:
    """Yield the filename and a future `TrainingPhoto` for each of `files`.

    A photo is analysed only if the collection has no photo with its content hash or pixel hash.
    """
    workers, use_detection_stage = context.app.workers, row.uses_detection_stage

    def find_or_hash_file(
        data: bytes, ground_truth: GroundTruth
    ) -> Analysis | Future[bytes] | BadInputError:
        digest = hashlib.sha256(data).digest()
        annotation = (
            ground_truth if isinstance(ground_truth, ShapeAnnotation) else ShapeAnnotation(())
        )
        if annotation.sha256 not in ("", digest.hex()):
            return BadInputError("its labels are for a file with another sha256; it was modified")
        if stored_analysis := _find_stored_analysis(
            context, row, digest, is_rotated=annotation.has_sidecar_orientation
        ):
            return stored_analysis
        if annotation.has_sidecar_orientation:
            return BadInputError("its labels assume its sidecar's rotation; export it as YOLO")
        return workers.submit(hash_file_pixels, data)

    lookups = (
        (filename, data, truth, find_or_hash_file(data, truth)) for filename, data, truth in files
    )
    for filename, data, truth, lookup in _prefetch_items(context, lookups):
        stored = lookup if isinstance(lookup, Analysis) else None
        if isinstance(lookup, Future):
            with suppress(BadInputError):  # the analysis fails too, and reports the error
                stored = _find_stored_analysis(
                    context, row, pixel_hash=context.wait_for_result(lookup)
                )
        if isinstance(lookup, BadInputError):
            failed = Future[TrainingPhoto]()
            failed.set_exception(lookup)
            yield filename, failed
        elif stored:
            yield (
                filename,
                workers.submit(
                    examples.build_training_photo, stored, truth, class_count, use_detection_stage
                ),
            )
        else:
            args = (
                data,
                truth,
                class_count,
                use_detection_stage,
                row.version,
                context.app.collection_cache.runtime,
            )
            yield filename, workers.submit(examples.analyse_training_photo, *args)


def _find_stored_analysis(
    context: RequestContext,
    row: CollectionRow,
    content_hash: bytes = b"",
    pixel_hash: bytes = b"",
    is_rotated: bool = False,
) -> Analysis | None:
    with context.open_read_transaction(row.name) as (session, _):
        values = {"content_hash": content_hash, "pixel_hash": pixel_hash, "is_rotated": is_rotated}
        image_id = session.fetch_value(
            "select_training_image_id", use_detection_stage=row.uses_detection_stage, **values
        )
        return read_analysis(session, image_id, row.version) if image_id else None


def _prefetch_items(context: RequestContext, items: Iterable[Item]) -> Iterator[Item]:
    """Yield `items`, reading ahead so that the tasks they submit keep the workers busy."""
    buffer = deque[Item]()
    for item in items:
        buffer.append(item)
        if len(buffer) >= PREFETCH_PER_WORKER * context.app.workers.concurrency:
            yield buffer.popleft()
    yield from buffer


def _validate_training_files(
    files: Iterable[TrainingFile], class_count: int
) -> Iterator[TrainingFile]:
    for filename, data, truth in files:
        if isinstance(truth, int) and truth >= class_count:
            raise InvalidArgumentError(
                f"{filename}: class index {truth} is out of range for {class_count} classes"
            )
        if isinstance(truth, bytes) and class_count > VOID_VALUE:
            raise InvalidArgumentError(
                f"a mask supports up to {VOID_VALUE} classes, but there are {class_count}"
            )
        if isinstance(truth, ShapeAnnotation):
            _validate_shapes(filename, truth, class_count)
        yield filename, data, truth


def _validate_shapes(filename: str, annotation: ShapeAnnotation, class_count: int) -> None:
    for shape in annotation.shapes:
        if shape.class_index >= class_count:
            raise InvalidArgumentError(
                f"{filename}: a shape's class index {shape.class_index} is out of range for "
                f"{class_count} classes"
            )
        if not all(0 <= edge <= 1 for edge in (*shape.box, *(shape.box_if_size_swapped or ()))):
            raise InvalidArgumentError(
                f"{filename}: a box must be in fractions of the photo, from 0 to 1"
            )
        if any(len(points) < 6 or len(points) % 2 for points in shape.polygons):
            raise InvalidArgumentError(
                f"{filename}: a polygon needs an x and a y for three points or more"
            )
        if not all(-1 <= value <= 2 for points in shape.polygons for value in points):
            raise InvalidArgumentError(f"{filename}: a polygon lies far outside the photo")
        if shape.run_lengths and sum(shape.run_lengths) != annotation.width * annotation.height:
            raise InvalidArgumentError(
                f"{filename}: a mask's runs do not add up to the photo's size"
            )


def _store_models(
    context: RequestContext,
    collection_name: str,
    version: str,
    models: dict[str, tuple[bytes | None, bytes | None]],  # name: (region model, object model)
    photos: TrainingPhotoSpool,
    helpful_pairs: set[tuple[int, int]] | None,  # None if no photo had a mask or an outline
) -> TrainingResult:
    with context.open_edit_transaction(collection_name) as (session, collection):
        if collection.row.version != version:
            raise FailedPreconditionError("the collection was reanalysed meanwhile; train it again")
        session.run("set_edit_origin", origin="learned", editor=context.caller)
        classes.add_classes(session, map(classes.ClassDefinition, models))
        vocabulary = load_vocabulary(session)
        class_ids = [require_class(vocabulary, name).class_id for name in models]
        for class_id, (model, object_model) in zip(class_ids, models.values(), strict=True):
            if model or object_model:
                session.run("set_models", class_id=class_id, model=model, object_model=object_model)
        if (stage := collection.profile.detection_stage) and any(
            pair[1] for pair in models.values()
        ):
            session.run("set_detector_version", detector=stage.version)
        learned = {}
        if helpful_pairs is not None:
            masks = (
                {
                    "pixel_hash": photo.pixel_hash,
                    "class_ids": [class_ids[index] for index in photo.class_indices],
                }
                for photo in photos
                if photo.class_fractions is not None
            )
            session.run_many("upsert_training_mask", masks)
            helpful_id_pairs = [
                (min(class_ids[a], class_ids[b]), max(class_ids[a], class_ids[b]))
                for a, b in helpful_pairs
            ]
            learned = rules.update_learned_rules(
                session, vocabulary, context.caller, class_ids, helpful_id_pairs
            )
    trained = [name for name, pair in models.items() if any(pair)]
    return TrainingResult(
        len(photos), trained, [name for name in models if name not in trained], len(learned)
    )
