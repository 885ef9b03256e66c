from collections.abc import Iterator
from itertools import groupby

from regio_api.v1 import classes_pb2 as pb
from regio_api.v1.common_pb2 import Failure
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.training.annotations import AnnotatedShape, ShapeAnnotation
from regio_server.context.request_context import RequestContext
from regio_server.edit import classes, dry_run, training
from regio_server.edit.defaults import add_default_classes
from regio_server.errors import InvalidArgumentError
from regio_server.transport.handlers.conversions import (
    receive_start_message,
    to_effect,
    to_progress,
)
from regio_sql.session import Session

SERVICE = pb.DESCRIPTOR.services_by_name["ClassService"]


def list_classes(context: RequestContext, request: pb.ListClassesRequest) -> pb.ListClassesResponse:
    with context.open_read_transaction(request.collection) as (session, collection):
        rows = collection.vocabulary.classes
        estimated_priors = dict(session.fetch_rows("select_estimated_priors"))
    return pb.ListClassesResponse(
        classes=[
            pb.Class(
                name=row.name,
                synonyms=row.synonyms,
                parent=row.parent,
                trained=row.is_trained,
                id=row.class_id,
                looks_for=row.prompts,
                prior=row.prior or estimated_priors.get(row.class_id),
            )
            for row in sorted(rows, key=lambda item: item.name.lower())
        ]
    )


def edit_classes(context: RequestContext, request: pb.EditClassesRequest) -> pb.EditClassesResponse:
    def apply_edits(session: Session, collection: CollectionSnapshot) -> None:
        session.run("set_edit_origin", origin="carried", editor=context.caller)
        for kind, edits in groupby(request.edits, lambda edit: edit.WhichOneof("edit")):
            if kind == "add":
                classes.add_classes(session, (_from_class(edit.add) for edit in edits))
                continue
            for edit in edits:
                if kind == "remove":
                    _remove_class(session, edit.remove, context.caller)
                elif kind == "rename":
                    classes.rename_class(session, edit.rename.name, edit.rename.to, context.caller)
                elif kind == "merge":
                    classes.merge_class(session, edit.merge.name, edit.merge.to, context.caller)
                elif kind == "unset":
                    unset = edit.unset
                    classes.unset_class_fields(
                        session, unset.name, unset.synonyms, unset.parent, unset.prior
                    )
                elif kind == "defaults":
                    add_default_classes(session, collection.profile.learner.default_classes)
                else:
                    raise InvalidArgumentError("an edit must add, unset, remove, rename or merge")

    revision = request.if_revision if request.HasField("if_revision") else None
    _, effect = dry_run.apply_edit(
        context, request.collection, request.dry_run, revision, apply_edits
    )
    return pb.EditClassesResponse(effect=to_effect(effect))


def _remove_class(session: Session, edit: pb.ClassEdit.Remove, editor: str) -> None:
    max_correction_id = edit.max_correction_id if edit.HasField("max_correction_id") else None
    classes.remove_class(session, edit.name, edit.force, max_correction_id, editor)


def _from_class(message: pb.Class) -> classes.ClassDefinition:
    prior = message.prior if message.HasField("prior") else None
    return classes.ClassDefinition(
        message.name, message.synonyms, message.parent, message.looks_for, prior
    )


def train(
    context: RequestContext, requests: Iterator[pb.TrainRequest]
) -> Iterator[pb.TrainResponse]:
    start = receive_start_message(requests).start
    labelled = map(_from_training_example, requests)
    for event in training.train_classes(
        context, start.collection, start.classes, labelled, start.may_have_title
    ):
        if isinstance(event, training.SkippedExample):
            yield pb.TrainResponse(failure=Failure(path=event.name, reason=event.reason))
        elif isinstance(event, training.TrainingResult):
            yield pb.TrainResponse(result=pb.TrainResponse.Result(**vars(event)))
        else:
            yield pb.TrainResponse(progress=to_progress(event))


def _from_training_example(request: pb.TrainRequest) -> training.TrainingFile:
    example = request.example
    if not example.WhichOneof("truth"):
        raise InvalidArgumentError(
            "after the start, each message is a photo with a mask, shapes or a class"
        )
    if example.HasField("shapes"):
        message = example.shapes
        shapes = [_from_shape(shape) for shape in message.shapes]
        annotation = ShapeAnnotation(
            shapes, message.width, message.height, message.sha256, message.turned_by_sidecar
        )
        return example.name, example.data, annotation
    truth = example.mask if example.HasField("mask") else example.class_number
    return example.name, example.data, truth


def _from_shape(message: pb.Shape) -> AnnotatedShape:
    box, swapped_box = (
        (b.x0, b.y0, b.x1, b.y1) for b in (message.box, message.box_if_size_swapped)
    )
    polygons = [list(polygon.points) for polygon in message.polygons]
    alternative = swapped_box if message.HasField("box_if_size_swapped") else None
    return AnnotatedShape(
        message.class_number, box, polygons, list(message.runs), message.crowd, alternative
    )
