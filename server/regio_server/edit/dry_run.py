"""Apply an edit of rules or classes, and either commit it or roll it back as a dry run."""

from collections.abc import Callable
from typing import TypeVar

import psycopg

from regio_indexer.store.collection import CollectionSnapshot
from regio_server.context.request_context import RequestContext
from regio_server.edit.effects import EditEffect, estimate_effect
from regio_server.errors import FailedPreconditionError
from regio_sql.session import Session

Result = TypeVar("Result")


def apply_edit(
    context: RequestContext,
    collection_name: str,
    dry_run: bool,
    if_revision: int | None,
    edit: Callable[[Session, CollectionSnapshot], Result],
) -> tuple[Result, EditEffect | None]:
    """Run `edit` in a transaction, and return its result and, for a dry run, its effect.

    With `dry_run`, the edit is executed, the affected photos are labelled in memory, and the
    transaction is rolled back. If `if_revision` is given, it must be the current revision.
    """
    with context.open_edit_transaction(collection_name) as (session, collection):
        if if_revision is not None and collection.row.revision != if_revision:
            raise FailedPreconditionError(
                f"the classes or rules have been edited since revision {if_revision}, so nothing "
                "was changed; read them again"
            )
        _ = collection.profile  # fail early if this server cannot load the profile
        result = edit(session, collection)
        if not dry_run:
            return result, None
        effect = estimate_effect(context, session, collection.vocabulary)
        raise psycopg.Rollback
    return result, effect
