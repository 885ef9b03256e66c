import math
from collections.abc import Iterator, Mapping, Sequence

from regio_api.v1 import search_pb2 as pb
from regio_indexer.describe.geometry import is_object
from regio_indexer.label.class_names import clean_class_name
from regio_server.context.request_context import RequestContext
from regio_server.errors import InvalidArgumentError
from regio_server.images.lookup import count_items_within_page
from regio_server.search import engine, spatial
from regio_server.search.match.regions import DEFAULT_LAYOUT_WEIGHT, DEFAULT_RULE, MatchingRule
from regio_server.search.paging import decode_page_token, encode_page_token
from regio_server.search.ranking import RankedHit
from regio_server.search.request import (
    ExampleImage,
    MatchingOptions,
    RelevanceMark,
    SearchMethod,
    SearchSpec,
)
from regio_server.transport.handlers.conversions import (
    from_box,
    from_filter,
    resolve_page_size,
    to_box,
    to_image,
)

SERVICE = pb.DESCRIPTOR.services_by_name["SearchService"]
MAX_TEXT_LENGTH = 1000
MAX_AVOIDED_TERMS = 10
MAX_MARKS = 200

_METHOD_BY_ENUM: dict[int, SearchMethod] = {
    pb.METHOD_UNSPECIFIED: "combined",
    pb.METHOD_COMBINED: "combined",
    pb.METHOD_ACPV: "acpv",
    pb.METHOD_REGIONS: "regions",
    pb.METHOD_GLOBAL: "global",
}
_RULE_BY_ENUM: dict[int, MatchingRule] = {
    pb.Matching.RULE_UNSPECIFIED: DEFAULT_RULE,
    pb.Matching.RULE_NEAREST: "nearest",
    pb.Matching.RULE_INTEGRATED: "integrated",
}


def search(context: RequestContext, request: pb.SearchRequest) -> pb.SearchResponse:
    spec = from_request(request)
    page = engine.run_search(context, request.collection, spec)
    response = pb.SearchResponse(
        reading="".join(span.text for span in page.interpretation),
        reading_parts=[pb.ReadingPart(**vars(span)) for span in page.interpretation],
        suggestion=page.suggestion,
        terms=page.terms,
        notes=page.notes,
        matches=page.match_count,
        matches_exact=page.is_count_exact,
        stages=[pb.Stage(**vars(stage)) for stage in page.stages if request.explain],
    )
    for hit in page.hits:
        parts = (
            pb.ScorePart(clause=clause, score=score)
            for clause, score in hit.clause_scores.items()
            if request.explain
        )
        image, regions = (
            to_image(page.images[hit.image_id]),
            _to_matched_regions(hit, page.vocabulary.name_by_id),
        )
        response.hits.add(
            image=image,
            score=hit.score,
            regions=regions,
            parts=parts,
            mentioned_in=hit.text_match_fields,
            copies=[
                to_image(page.images[image_id])
                for image_id in page.duplicate_ids.get(hit.image_id, ())
            ],
        )
    del response.hits[count_items_within_page(hit.ByteSize() for hit in response.hits) :]
    if page.has_more or len(response.hits) < len(page.hits):
        returned_ids = {hit.image.id for hit in response.hits}
        response.next_page_token = encode_page_token(spec.seen_ids | returned_ids)
    return response


def _to_matched_regions(
    hit: RankedHit, name_by_id: Mapping[int, str]
) -> Iterator[pb.MatchedRegion]:
    shapes, labels = hit.regions, hit.labels
    columns = shapes["number"], shapes["box"], is_object(shapes), labels["class_id"], labels["kept"]
    rows = zip(*(column.tolist() for column in columns), hit.terms, strict=True)
    for region_id, box, is_object_row, class_ids, kept_count, term in rows:
        label_names = [
            name_by_id[class_id] for class_id in class_ids[:kept_count] if class_id in name_by_id
        ]
        yield pb.MatchedRegion(
            region_id=region_id,
            box=to_box(box),
            labels=label_names,
            term=term,
            is_object=is_object_row,
        )


def from_request(request: pb.SearchRequest) -> SearchSpec:
    if request.method not in _METHOD_BY_ENUM or request.matching.rule not in _RULE_BY_ENUM:
        raise InvalidArgumentError(
            "the method or the matching rule is not one that this server knows"
        )
    if len(request.avoid) > MAX_AVOIDED_TERMS:
        raise InvalidArgumentError(f"a search may avoid up to {MAX_AVOIDED_TERMS} things")
    if math.isnan(request.min_score):
        raise InvalidArgumentError("the minimum score is not a number")
    text, typed = _validate_text(request.text), _validate_text(request.typed)
    where = spatial.parse_query(request.where) if request.where.strip() else None
    boxes = [spatial.SketchBox(from_box(b.box), b.word, b.colour) for b in request.sketch]
    example = _from_example(request.example) if request.HasField("example") else None
    if conflicting_ids := {mark.image_id for mark in request.relevant} & {
        mark.image_id for mark in request.irrelevant
    }:
        raise InvalidArgumentError(
            f"photo {min(conflicting_ids)} is marked both relevant and irrelevant"
        )
    spec = SearchSpec(
        matching=_from_matching(request.matching),
        limit=resolve_page_size(request.limit, 20),
        text=text,
        typed=typed,
        where=where,
        sketch=spatial.build_sketch_query(boxes) if boxes else None,
        example=example,
        avoid=[term for term in map(_validate_text, request.avoid) if term],
        filter=from_filter(request.filter),
        method=_METHOD_BY_ENUM[request.method],
        relevant=_from_marks(request.relevant),
        irrelevant=_from_marks(request.irrelevant),
        min_score=request.min_score,
        seen_ids=decode_page_token(request.page_token),
    )
    if spec.is_listing and (spec.avoid or spec.irrelevant or not request.filter.ListFields()):
        raise InvalidArgumentError(
            "there is nothing to search for; give words, a photo or an arrangement"
        )
    return spec


def _validate_text(text: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidArgumentError(
            f"a text may have up to {MAX_TEXT_LENGTH} characters, not {len(text)}"
        )
    return clean_class_name(text)


def _from_example(example: pb.Example) -> ExampleImage:
    if not example.WhichOneof("photo"):
        raise InvalidArgumentError("a box or a region needs a photo to be part of")
    photo = example.data if example.HasField("data") else example.image_id
    if example.HasField("box"):
        return ExampleImage(photo, from_box(example.box))
    return ExampleImage(photo, example.region_id if example.HasField("region_id") else None)


def _from_matching(message: pb.Matching) -> MatchingOptions:
    layout = message.layout if message.HasField("layout") else DEFAULT_LAYOUT_WEIGHT
    weights = message.looks if message.HasField("looks") else 1.0, message.colour, message.shape
    if not all(0 <= weight <= 1 for weight in (layout, *weights)) or not any(weights):
        raise InvalidArgumentError(
            "layout, looks, colour and shape are weights from 0 to 1, "
            "and one of the last three must be above 0"
        )
    return MatchingOptions(_RULE_BY_ENUM[message.rule], layout, *weights)


def _from_marks(marks: Sequence[pb.Mark]) -> list[RelevanceMark]:
    if len(marks) > MAX_MARKS:
        raise InvalidArgumentError(f"a search may carry up to {MAX_MARKS} marks of each kind")
    return [
        RelevanceMark(mark.image_id, mark.region_id if mark.HasField("region_id") else None)
        for mark in marks
    ]
