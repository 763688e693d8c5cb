"""Agents' long-term memories of users."""

from collections.abc import Sequence
from uuid import UUID

from django.db import DatabaseError, connection, transaction
from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.errors import Invalid, NotFound
from console.memory.queries import find_similar, memories_for, vector_text
from console.models import Memory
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


@transaction.atomic
def save_facts(
    user_id: int, agent_id: int, task_id: UUID, embedder: str, facts: dict[str, Sequence[float]]
) -> None:
    """Save the facts. Each replaces any near-duplicate, so saving twice is harmless."""
    own = Memory.objects.filter(user=user_id, agent=agent_id)
    for text, vector in facts.items():
        duplicates = find_similar(user_id, agent_id, embedder, vector, threshold=_DUPLICATE_SIMILARITY)
        own.filter(pk__in=[memory.pk for memory in duplicates]).delete()
        owner = {"user_id": user_id, "agent_id": agent_id, "task_id": task_id}
        own.create(**owner, text=mask_secrets(text), embedder=embedder, vector=vector_text(vector))
    own.filter(pk__in=list(own.values_list("pk", flat=True)[MAX_PER_USER:])).delete()
