"""A collection's consistency rules. An edit blocks until the photos are relabelled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from regio.collection_resource import CollectionResource
from regio.ingest import ProgressCallback
from regio.requests import translate_argument_errors
from regio.results import Effect
from regio_api.v1 import rules_pb2 as pb


@dataclass(frozen=True)
class Rule:
    """The `consistency`, from 0 to 1, of `class_a` and `class_b` occurring together."""

    class_a: str
    class_b: str
    consistency: float
    origin: str = "manual"


class Rules(CollectionResource):
    """The consistency rules of a collection.

    With `dry_run`, an edit saves nothing and returns its `Effect`. Otherwise it blocks until the
    photos are relabelled, and returns None.
    """

    def __iter__(self) -> Iterator[Rule]:
        """Yield each `Rule` of the collection."""
        request = pb.ListRulesRequest(collection=self.name)
        return map(
            _to_rule, self._connection.call_unary(self._connection.rules.ListRules, request).rules
        )

    def set(self, a: str, b: str, consistency: float, *, dry_run: bool = False) -> Effect | None:
        """Set the rule for classes `a` and `b` to `consistency` (0 to 1), unless `dry_run`."""
        return self.edit([Rule(a, b, consistency)], dry_run=dry_run)

    def remove(self, a: str, b: str, *, dry_run: bool = False) -> Effect | None:
        """Remove the rule for classes `a` and `b`, unless `dry_run`."""
        return self.edit(remove=[(a, b)], dry_run=dry_run)

    def edit(
        self,
        set: Iterable[Rule] = (),
        remove: Iterable[tuple[str, str]] = (),
        *,
        dry_run: bool = False,
        progress: ProgressCallback | None = None,
    ) -> Effect | None:
        """Atomically store the rules in `set` and delete those of the class pairs in `remove`.

        `dry_run` only returns the effect. `progress` receives relabelling updates.
        """
        request = pb.EditRulesRequest(collection=self.name, dry_run=dry_run)
        with translate_argument_errors():
            for rule in set:
                request.set.add(**vars(rule))
            for a, b in remove:
                request.remove.add(class_a=a, class_b=b)
        response = self._connection.call_unary(self._connection.rules.EditRules, request)
        return self._finish_edit(response.effect, dry_run, progress)

    def learn(
        self, *, dry_run: bool = False, progress: ProgressCallback | None = None
    ) -> tuple[list[Rule], Effect | None]:
        """Learn rules from the stored photos' labels, and return them with the edit's result.

        After training on masks, only the rules that training kept are learned. `dry_run` saves
        nothing and returns the effect. `progress` receives relabelling updates.
        """
        request = pb.LearnRulesRequest(collection=self.name, dry_run=dry_run)
        response = self._connection.call_unary(self._connection.rules.LearnRules, request)
        return list(map(_to_rule, response.rules)), self._finish_edit(
            response.effect, dry_run, progress
        )


def _to_rule(rule: pb.Rule) -> Rule:
    return Rule(rule.class_a, rule.class_b, rule.consistency, rule.origin)
