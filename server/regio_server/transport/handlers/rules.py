from regio_api.v1 import rules_pb2 as pb
from regio_indexer.store.collection import CollectionSnapshot
from regio_server.context.request_context import RequestContext
from regio_server.edit import dry_run, rules
from regio_server.errors import InvalidArgumentError
from regio_server.transport.handlers.conversions import to_effect
from regio_sql.session import Session

SERVICE = pb.DESCRIPTOR.services_by_name["RuleService"]


def list_rules(context: RequestContext, request: pb.ListRulesRequest) -> pb.ListRulesResponse:
    with context.open_read_transaction(request.collection) as (session, _):
        return pb.ListRulesResponse(rules=_load_rules(session))


def edit_rules(context: RequestContext, request: pb.EditRulesRequest) -> pb.EditRulesResponse:
    for rule in request.set:
        if not rule.HasField("consistency"):
            raise InvalidArgumentError(
                f"the rule for {rule.class_a!r} and {rule.class_b!r} has no value"
            )
    changes = {(rule.class_a, rule.class_b): rule.consistency for rule in request.set}
    removals = [(rule.class_a, rule.class_b) for rule in request.remove]

    def apply_edits(session: Session, collection: CollectionSnapshot) -> None:
        rules.apply_rule_edits(session, collection.vocabulary, changes, removals, context.caller)

    revision = request.if_revision if request.HasField("if_revision") else None
    _, effect = dry_run.apply_edit(
        context, request.collection, request.dry_run, revision, apply_edits
    )
    return pb.EditRulesResponse(effect=to_effect(effect))


def learn_rules(context: RequestContext, request: pb.LearnRulesRequest) -> pb.LearnRulesResponse:
    def apply_learned_rules(session: Session, collection: CollectionSnapshot) -> list[pb.Rule]:
        rules.update_learned_rules(session, collection.vocabulary, context.caller)
        return [rule for rule in _load_rules(session) if rule.origin == "learned"]

    revision = request.if_revision if request.HasField("if_revision") else None
    learned, effect = dry_run.apply_edit(
        context, request.collection, request.dry_run, revision, apply_learned_rules
    )
    return pb.LearnRulesResponse(rules=learned, effect=to_effect(effect))


def _load_rules(session: Session) -> list[pb.Rule]:
    return [pb.Rule(**row._asdict()) for row in session.fetch_rows("select_rules")]
