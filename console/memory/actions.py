"""Agents' long-term memories of users."""

from collections.abc import Sequence

from django.db import DatabaseError, connection, transaction
from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.db.short_transactions import short_transaction
from console.errors import Invalid, NotFound
from console.memory.queries import find_similar, memories_for, memories_of, vector_text
from console.protocol.task_context import TaskContext
from console.protocol.values import mask_secrets
from console.queries.access import Actor

MAX_PER_USER = 500  # Per agent. The oldest are deleted first.
_DUPLICATE_SIMILARITY = 0.97


@transaction.atomic
def delete_memory(memory_id: int, *, actor: Actor) -> None:
    if (memory := memories_for(actor).filter(pk=memory_id).first()) is None:
        raise NotFound(_("There is no such memory."))
    audit("memory.deleted", memory, actor=actor)  # Without its text: the log is never erased.
    memory.delete()


def ensure_pgvector() -> None:
    if connection.vendor != "postgresql":
        return
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except DatabaseError as error:
        raise Invalid(
            _(
                "Memory needs pgvector. Install it on the PostgreSQL server, and run CREATE EXTENSION "
                "vector as a superuser. PostgreSQL says: %(cause)s"
            )
            % {"cause": str(error).splitlines()[0]},
            field="memory.enabled",
        ) from error


@short_transaction()
def save_facts(context: TaskContext, embedder: str, facts: dict[str, Sequence[float]]) -> None:
    """Save the facts. Each replaces any near-duplicate, so saving twice is harmless."""
    own = memories_of(context)
    owner = {"user_id": context.user_id, "end_user": context.end_user, "agent_id": context.agent_id}
    for text, vector in facts.items():
        duplicates = find_similar(context, embedder, vector, threshold=_DUPLICATE_SIMILARITY)
        own.filter(pk__in=[memory.pk for memory in duplicates]).delete()
        own.create(
            **owner,
            task_id=context.task_id,
            text=mask_secrets(text),
            embedder=embedder,
            vector=vector_text(vector),
        )
    own.filter(pk__in=list(own.values_list("pk", flat=True)[MAX_PER_USER:])).delete()
