"""The `Collection` class: indexing, search, training and data access for one collection."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from regio import ingest, requests, results, training
from regio.classes import Classes
from regio.collection_resource import CollectionResource
from regio.errors import InvalidError
from regio.export import ExportReport, export_annotations, infer_format
from regio.export.labels import select_class_ids
from regio.export.originals import load_sanitized_original
from regio.files import read_file
from regio.ingest import ProgressCallback, Report
from regio.requests import (
    Filters,
    Mark,
    SketchBox,
    to_enum_name,
    to_image_ref,
    translate_argument_errors,
)
from regio.results import MATCH_THRESHOLD, Annotation, Correction, Hits, Image, Stage
from regio.rules import Rules
from regio.settings import AnyPath
from regio.status import Status, to_status
from regio.timeouts import deadline
from regio.transport import pagination
from regio_api.limits import MAX_PAGE_SIZE
from regio_api.paths import escape_path
from regio_api.v1 import annotations_pb2, collections_pb2, images_pb2, ingest_pb2, search_pb2
from regio_api.v1.duplicates_pb2 import ListDuplicatesRequest
from regio_api.v1.search_pb2 import Matching

if TYPE_CHECKING:
    from regio.vectors import Vectors

SEARCH_METHODS = ("combined", "acpv", "regions", "global")
MATCHING_RULES = ("nearest", "integrated")


@dataclass(frozen=True)
class Collection(CollectionResource):
    """A named set of photos with its classes and rules. Get one from `Client.collection`.

    `name` identifies it, and `profile` is `learned` or `classic`. Its methods share these
    parameters:

    - `image`, unless stated otherwise, is a stored photo's id (int) or key (str).
    - `timeout` is in seconds; the call raises `UnavailableError` when it expires.
    - `progress` is called as `progress(step, done, total)`; `total` is 0 if unknown.
    - `filters` are the keyword arguments that `Filters` lists.
    """

    profile: str

    @property
    def classes(self) -> Classes:
        """The collection's classes, to iterate over or edit."""
        return Classes(self._connection, self.name)

    @property
    def rules(self) -> Rules:
        """The collection's consistency rules, to iterate over or edit."""
        return Rules(self._connection, self.name)

    def search(
        self,
        text: str | None = None,
        *,
        typed: str | None = None,
        where: str | None = None,
        image: AnyPath | bytes | None = None,
        like: int | str | None = None,
        box: Sequence[float] | None = None,
        region: int | None = None,
        sketch: Iterable[SketchBox] = (),
        avoid: str | Sequence[str] = (),
        relevant: Iterable[Mark] = (),
        irrelevant: Iterable[Mark] = (),
        method: str = "combined",
        rule: str | None = None,
        layout: float | None = None,
        looks: float | None = None,
        colour: float = 0,
        shape: float = 0,
        min_score: float | None = None,
        limit: int = 20,
        page: str | None = None,
        explain: bool = False,
        timeout: float | None = None,
        **filters: Unpack[Filters],
    ) -> Hits:
        """Return the best hits for any combination of query parts; see docs/searching.md.

        - `text`: a word or a sentence.
        - `typed`: free-form search box input, which the server parses.
        - `where`: a spatial query, such as `dog on sofa and not person`.
        - `image`: an example photo, as a path or as the file's content.
        - `like`: an example photo that is stored, by id or key. It excludes `image`.
        - `box`: restricts the example to (x0, y0, x1, y1), in fractions of the photo.
        - `region`: restricts the example to a region or object id. It excludes `box`.
        - `sketch`: a layout, as (box, word) or (box, word, colour) tuples.
        - `avoid`: up to 10 terms that the photo should not show.
        - `relevant`, `irrelevant`: relevance feedback, as photo ids or (photo id, region id).
        - `method`: how an example is compared: `combined`, `acpv`, `regions` or `global`.
        - `rule`: how regions are paired: `nearest`, `integrated`, or None for the default.
        - `layout`: the reward, from 0 to 1, for matched regions that keep their arrangement.
        - `looks`, `colour`, `shape`: the weights, from 0 to 1, of the descriptor, the colours
          and the shape of `box` or `region`.
        - `min_score`: hits with a lower score are omitted.
        - `limit`: the maximum number of hits.
        - `page`: `Hits.next_page` from the previous call with the same query.
        - `explain`: fill in `Hits.stages` and `Hit.parts`.
        - `timeout`: seconds for the whole search.
        - `filters`: restrict the photos that are searched.
        """
        if (image is not None and like is not None) or (box is not None and region is not None):
            raise InvalidError("give one of image and like, and at most one of box and region")
        with deadline(timeout), translate_argument_errors():
            if limit < 1:
                raise InvalidError(f"the limit must be 1 or more, not {limit}")
            example = search_pb2.Example(
                data=None if image is None else read_file(image),
                image_id=self.image(like).id if isinstance(like, str) else like,
                box=None if box is None else requests.to_box(box),
                region_id=region,
            )
            request = search_pb2.SearchRequest(
                collection=self.name,
                text=text,
                typed=typed,
                where=where,
                example=example if example.ListFields() else None,
                sketch=requests.to_sketch(sketch),
                avoid=requests.to_sequence(avoid),
                filter=requests.to_filter(filters),
                method=search_pb2.Method.Value(to_enum_name("method", method, SEARCH_METHODS)),
                matching=Matching(
                    rule=Matching.Rule.Value(to_enum_name("rule", rule, MATCHING_RULES))
                    if rule
                    else None,
                    layout=layout,
                    looks=looks,
                    colour=colour,
                    shape=shape,
                ),
                relevant=requests.to_marks(relevant),
                irrelevant=requests.to_marks(irrelevant),
                min_score=min_score,
                limit=min(limit, MAX_PAGE_SIZE),
                page_token=page,
                explain=explain,
            )
            return self._fetch_all_pages(request, limit)

    def _fetch_all_pages(self, request: search_pb2.SearchRequest, limit: int) -> Hits:
        hits = Hits()
        hits._load_preview = self.preview
        while True:
            response = self._connection.call_unary(self._connection.search.Search, request)
            hits += map(results.to_hit, response.hits)
            hits.next_page = response.next_page_token or None
            hits.reading, hits.notes = response.reading, tuple(response.notes)
            hits.suggestion = response.suggestion
            hits.stages += tuple(
                Stage(stage.name, stage.source, stage.photos, stage.seconds)
                for stage in response.stages
            )
            if response.HasField("matches"):
                match_count = sum(
                    hit.score >= MATCH_THRESHOLD and not hit.mentioned_in for hit in hits
                )
                hits.matches = max(hits.matches or 0, response.matches, match_count)
                hits.matches_exact = response.matches_exact
            if len(hits) >= limit or not hits.next_page:
                if not any(hit.mentioned_in for hit in hits):  # text matches keep server order
                    hits.sort(key=lambda hit: -hit.score)
                return hits
            request.page_token, request.limit = (
                hits.next_page,
                min(limit - len(hits), MAX_PAGE_SIZE),
            )

    # Ingestion.

    def index(
        self,
        *folders: AnyPath,
        progress: ProgressCallback | None = None,
        reread: bool = False,
        exclude: str | Sequence[str] = (),
    ) -> Report:
        """Index `folders` (directories, files or s3:// prefixes); block until searchable.

        `reread` reads files even if they appear unchanged. `exclude` gives patterns to skip,
        which are stored for later runs. `progress` receives updates.
        """
        return ingest.index_paths(
            self._remote, folders, progress, reread, requests.to_sequence(exclude)
        )

    def look_closer(self, progress: ProgressCallback | None = None, *, wait: bool = True) -> None:
        """Run the detection stage (the closer look), which finds the objects in each photo.

        With `wait`, block until every photo is processed and report to `progress`. Without it,
        return at once; the server then processes photos in the background while it runs.
        """
        request = collections_pb2.LookCloserRequest(collection=self.name, in_background=not wait)
        for update in self._connection.read_stream(
            self._connection.collections.LookCloser(request)
        ):
            if progress:
                progress(update.progress.step, update.progress.done, update.progress.total)
        if wait:
            self._wait_for_relabelling(progress)

    def watch(
        self,
        *folders: AnyPath,
        stop: threading.Event | None = None,
        progress: ProgressCallback | None = None,
        exclude: str | Sequence[str] = (),
    ) -> Iterator[Report]:
        """Index `folders` now and after every change, and yield the reports.

        Iteration ends when `stop` is set. `progress` and `exclude` are as in `index`.
        """
        return ingest.watch_paths(
            self._remote, folders, stop, progress, requests.to_sequence(exclude)
        )

    def prune(self, *folders: AnyPath, dry_run: bool = False, force: bool = False) -> list[str]:
        """Remove the photos under `folders` whose files no longer exist, and return their paths.

        `dry_run` only returns the paths. Removing over a tenth of a directory needs `force`.
        """
        return ingest.prune_images(self._remote, folders, dry_run, force)

    def upload(
        self,
        photos: Mapping[str, AnyPath | bytes],
        metadata: Mapping[str, Mapping[str, Any]] | None = None,
        versions: Mapping[str, str] | None = None,
        *,
        timeout: float | None = None,
    ) -> Report:
        """Store `photos`, which maps keys of your choice to paths or file contents.

        `metadata` maps keys to JSON objects. `versions` maps keys to version strings, which
        `needed` compares to tell which photos to send. `timeout` covers the whole upload.
        """
        report, metadata, versions = Report(), metadata or {}, versions or {}
        with translate_argument_errors():
            for key in photos:  # validate now: gRPC hides exceptions from a request iterator
                ingest_pb2.IngestRequest.Header(key=key, version=versions.get(key))
            uploads = [
                ingest.FileUpload(
                    key,
                    partial(bytes, photo) if isinstance(photo, bytes) else Path(photo).read_bytes,
                    versions.get(key, ""),
                    json.dumps(metadata[key]) if key in metadata else None,
                )
                for key, photo in photos.items()
            ]
        with deadline(timeout):
            ingest.upload_files(self._remote, uploads, "upload", report.record_result)
        return report

    def needed(self, versions: Mapping[str, str]) -> list[str]:
        """Return the keys of `versions` (up to 10,000) that are not stored at that version."""
        request = ingest_pb2.FindNeededRequest(collection=self.name)
        with translate_argument_errors():
            for key, version in versions.items():
                request.files.add(key=key, version=version)
        return [
            file.key
            for file in self._connection.call_unary(
                self._connection.ingest.FindNeeded, request
            ).needed
        ]

    def set_metadata(self, image: int | str, metadata: Mapping[str, Any]) -> None:
        """Replace the metadata of `image` with `metadata`. Re-indexing its file preserves it."""
        with translate_argument_errors():
            request = images_pb2.SetMetadataRequest(
                collection=self.name, image=to_image_ref(image), metadata_json=json.dumps(metadata)
            )
        self._connection.call_unary(self._connection.images.SetMetadata, request)

    def remove(self, *images: int | str, timeout: float | None = None) -> int:
        """Delete `images` (ids or keys) from the store, within `timeout`; files are not touched.

        Returns the number of photos that existed and were deleted.
        """
        request = images_pb2.DeleteImagesRequest(
            collection=self.name, images=map(to_image_ref, images)
        )
        return self._connection.call_unary(
            self._connection.images.DeleteImages, request, timeout
        ).deleted

    def roots(self) -> dict[str, str]:
        """Return the location of each root (indexed directory), by root name."""
        return ingest.CollectionRoots(self._remote).locations

    def move_root(self, name: str, location: AnyPath) -> None:
        """Record that the root `name` is now at `location`, a directory or an s3:// prefix."""
        resolved = str(
            location if "://" in str(location) else Path(location).expanduser().resolve()
        )
        root = ingest_pb2.Root(name=name, location=escape_path(resolved))
        request = ingest_pb2.MoveRootRequest(collection=self.name, root=root)
        self._connection.call_unary(self._connection.ingest.MoveRoot, request)

    def list_exclusions(self) -> dict[str, list[str]]:
        """Return the patterns that `exclude=` has stored, by root name, relative to that root."""
        return ingest.CollectionRoots(self._remote).patterns

    def remove_exclusion(self, exclusion: AnyPath, *, root: str | None = None) -> None:
        """Remove `exclusion`, a listed pattern or an excluded path, from `root` or every root."""
        ingest.CollectionRoots(self._remote).remove_exclusion(os.fspath(exclusion), root)

    # Training and corrections.

    def train(
        self, folder: AnyPath, *, progress: ProgressCallback | None = None
    ) -> training.TrainingReport:
        """Train on the dataset at `folder`, report to `progress`, and wait for relabelling.

        The dataset is COCO JSON, YOLO, images with masks, or one directory of photos per class.
        """
        report = training.train_collection(
            self._connection, self.name, training.read_training_set(folder), progress
        )
        self._wait_for_relabelling(progress)
        return report

    def correct(
        self, image: int | str, region: int, label: str | None, *, teach: bool = False
    ) -> int:
        """Set the label of `region` (a region or object id) in `image`; return the correction id.

        A `label` of None means none of the classes. With `teach`, the correction is also a
        training example, as in the method `teach`.
        """
        return self._send_correction(image, region, label, teach, dry_run=False).correction_id

    def teach(
        self, image: int | str, region: int, label: str | None, *, dry_run: bool = False
    ) -> results.Taught:
        """Correct `region` (a region or object id) in `image`, and train on the correction.

        It becomes a positive example of `label` and a negative example of the model's label.
        `dry_run` reports the effect on other photos and saves nothing.
        """
        response = self._send_correction(image, region, label, True, dry_run)
        return results.Taught(response.correction_id or None, results.to_effect(response.effect))

    def _send_correction(
        self, image: int | str, region: int, label: str | None, teach: bool, dry_run: bool
    ) -> annotations_pb2.CorrectLabelResponse:
        with translate_argument_errors():
            request = annotations_pb2.CorrectLabelRequest(
                collection=self.name,
                image=to_image_ref(image),
                region_id=region,
                label=label,
                teach=teach,
                dry_run=dry_run,
            )
        response = self._connection.call_unary(self._connection.annotations.CorrectLabel, request)
        if teach and not dry_run:
            self._wait_for_relabelling()
        return response

    def corrections(self) -> list[Correction]:
        """Return the collection's manual corrections."""
        request = annotations_pb2.ListCorrectionsRequest(collection=self.name)
        return [
            Correction(c.id, c.image_id or None, c.key, c.label or None, c.teaches, c.orphaned)
            for c in self._connection.call_unary(
                self._connection.annotations.ListCorrections, request
            ).corrections
        ]

    def remove_correction(self, correction_id: int) -> None:
        """Delete the correction `correction_id`, and wait for relabelling."""
        request = annotations_pb2.DeleteCorrectionRequest(
            collection=self.name, correction_id=correction_id
        )
        self._connection.call_unary(self._connection.annotations.DeleteCorrection, request)
        self._wait_for_relabelling()

    def reanalyse(self, *, force: bool = False, progress: ProgressCallback | None = None) -> None:
        """Re-analyse the photos with the server's current model, and report to `progress`.

        This discards trained classes, so it requires `force` if there are any.
        """
        request = collections_pb2.ReanalyseRequest(collection=self.name, force=force)
        for update in self._connection.read_stream(self._connection.collections.Reanalyse(request)):
            if progress:
                progress(update.progress.step, update.progress.done, update.progress.total)
        self._wait_for_relabelling(progress)

    def wait(
        self, progress: ProgressCallback | None = None, *, timeout: float | None = None
    ) -> None:
        """Block until the labels reflect every edit so far, including edits made in SQL.

        `progress` receives updates, and `timeout` limits the wait.
        """
        with deadline(timeout):
            self._wait_for_relabelling(progress)

    # Data access.

    def status(self, *, timeout: float | None = None) -> Status:
        """Return the collection's counts, recent jobs and failures, within `timeout`."""
        with deadline(timeout):
            return to_status(self._fetch_status())

    def images(self, **filters: Unpack[Filters]) -> Iterator[Image]:
        """Yield the stored photos that match `filters`, in insertion order."""
        with translate_argument_errors():
            request = images_pb2.ListImagesRequest(
                collection=self.name, filter=requests.to_filter(filters), page_size=MAX_PAGE_SIZE
            )
        while True:
            page = self._connection.call_unary(self._connection.images.ListImages, request)
            yield from map(results.to_image, page.images)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def duplicates(self, *, progress: ProgressCallback | None = None) -> list[list[Image]]:
        """Return groups of duplicates, each with its best copy first, and report to `progress`.

        Resized, cropped, retouched and captioned copies count as duplicates.
        """
        request = ListDuplicatesRequest(collection=self.name, page_size=MAX_PAGE_SIZE)
        groups: list[list[Image]] = []
        while True:
            page = self._connection.call_unary(self._connection.duplicates.ListDuplicates, request)
            groups += (list(map(results.to_image, group.images)) for group in page.groups)
            if progress and page.HasField("progress"):
                progress(page.progress.step, page.progress.done, page.progress.total)
            if not page.next_page_token:
                return groups
            request.page_token = page.next_page_token

    def image(self, image: int | str, *, timeout: float | None = None) -> Image:
        """Return the record of the stored photo `image`, within `timeout`."""
        request = images_pb2.GetImageRequest(collection=self.name, image=to_image_ref(image))
        return results.to_image(
            self._connection.call_unary(self._connection.images.GetImage, request, timeout).image
        )

    def preview(self, image: int | str, *, timeout: float | None = None) -> bytes:
        """Return the JPEG preview of the stored photo `image`, within `timeout`."""
        request = images_pb2.GetPreviewRequest(collection=self.name, image=to_image_ref(image))
        return self._connection.call_unary(
            self._connection.images.GetPreview, request, timeout
        ).jpeg

    def annotate(
        self,
        photo: AnyPath | bytes | int,
        *,
        all_levels: bool = False,
        timeout: float | None = None,
    ) -> Annotation:
        """Return the labelled regions and objects of `photo`, within `timeout`.

        `photo` is a stored photo's id, or a path or file content, which is analysed but not
        stored. `all_levels` includes the regions of every pyramid level, not only the partition.
        """
        request = annotations_pb2.AnnotateRequest(collection=self.name, all_levels=all_levels)
        if isinstance(photo, int):
            request.image.CopyFrom(to_image_ref(photo))
        else:
            request.data = read_file(photo)
        response = self._connection.call_unary(
            self._connection.annotations.Annotate, request, timeout
        )
        return results.to_annotation(response.annotation, response.preview, response.notes)

    def annotations(
        self, *, masks: bool = True, ids: Iterable[int] | None = None, **filters: Unpack[Filters]
    ) -> Iterator[Annotation]:
        """Yield the annotations of stored photos in id order, without previews.

        `ids` and `filters` restrict the photos. `masks=False` omits the regions' masks.
        """
        with translate_argument_errors():
            request = annotations_pb2.ExportAnnotationsRequest(
                collection=self.name, without_masks=not masks, filter=requests.to_filter(filters)
            )
        stream = self._connection.annotations.ExportAnnotations
        for response in pagination.paginate_by_id(
            self._connection, stream, request, ids, lambda response: response.annotation.image.id
        ):
            yield results.to_annotation(response.annotation)

    def vectors(
        self, *, objects: bool = False, ids: Iterable[int] | None = None, **filters: Unpack[Filters]
    ) -> "Vectors":
        """Return the embeddings of whole photos or, with `objects`, of their annotated objects.

        `ids` and `filters` restrict the photos.
        """
        from regio.vectors import to_vectors

        with translate_argument_errors():
            request = annotations_pb2.ExportVectorsRequest(
                collection=self.name, objects=objects, filter=requests.to_filter(filters)
            )
        stream = self._connection.annotations.ExportVectors
        responses = pagination.paginate_by_id(
            self._connection, stream, request, ids, lambda response: response.image_id
        )
        return to_vectors(responses, objects)

    def export(
        self,
        out: AnyPath,
        *,
        objects: bool = False,
        classes: str | Sequence[str] = (),
        min_confidence: float = 0,
        ids: Iterable[int] | None = None,
        progress: ProgressCallback | None = None,
        **filters: Unpack[Filters],
    ) -> ExportReport:
        """Write regions or, with `objects`, objects to `out`, and report to `progress`.

        `out` is NAME.json (COCO), NAME.csv or, for objects only, a new directory (YOLO).
        `classes` selects classes with their descendants; the default is all. Labels that score
        below `min_confidence` are omitted. `ids` and `filters` restrict the photos.
        """
        path = Path(out).expanduser()
        masks = infer_format(path, objects) == "coco" and not objects
        annotations = self.annotations(masks=masks, ids=ids, **filters)
        return export_annotations(
            annotations,
            select_class_ids(list(self.classes), requests.to_sequence(classes)),
            partial(load_sanitized_original, self._connection, self.name),
            self.preview,
            path,
            objects,
            min_confidence,
            progress,
        )

    @property
    def _remote(self) -> ingest.RemoteCollection:
        return ingest.RemoteCollection(self._connection, self.name)
