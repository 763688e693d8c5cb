"""Agents' long-term memories of users."""

import json
import math
import operator
from collections.abc import Sequence
from uuid import UUID

from django.contrib.auth.models import AnonymousUser, User
from django.db import DatabaseError, connection, transaction
from django.db.models import FloatField, QuerySet
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.errors import Invalid, NotFound
from console.models import Memory
from console.policy.roles import Verb
from console.policy.values import mask_secrets
from console.queries.access import Actor, can

MAX_PER_USER = 500  # Per agent. The oldest are deleted first.
_DUPLICATE_SIMILARITY = 0.97


def memories_for(actor: Actor | AnonymousUser) -> QuerySet[Memory]:
    if can(actor, Verb.CONFIGURE):
        return Memory.objects.all()
    if isinstance(actor, User) and can(actor, Verb.ENTER):
        return Memory.objects.filter(user=actor)
    return Memory.objects.none()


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


def find_similar(
    user_id: int, agent_id: int, embedder: str, vector: Sequence[float], *, threshold: float
) -> list[Memory]:
    """Search by cosine similarity, best first. One user has few memories, so the search is exact."""
    own = Memory.objects.filter(user=user_id, agent=agent_id, embedder=embedder)
    if connection.vendor == "postgresql":
        # CASE, since the distance may be computed before the filter, and other models' vectors differ in
        # size.
        sql = "CASE WHEN embedder = %s THEN 1 - (console_memory.vector::vector <=> %s::vector) END"
        scored = own.annotate(similarity=RawSQL(sql, [embedder, _as_text(vector)], FloatField()))
        return list(scored.filter(similarity__gte=threshold).order_by("-similarity").defer("vector"))
    # Not sqlite-vec: the Python builds of pyenv and macOS cannot load SQLite extensions.
    scores = {memory: _cosine(json.loads(memory.vector), vector) for memory in own}
    return sorted((memory for memory in scores if scores[memory] >= threshold), key=lambda one: -scores[one])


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
        own.create(**owner, text=mask_secrets(text), embedder=embedder, vector=_as_text(vector))
    own.filter(pk__in=list(own.values_list("pk", flat=True)[MAX_PER_USER:])).delete()


def _as_text(vector: Sequence[float]) -> str:
    return json.dumps([round(float(part), 5) for part in vector], separators=(",", ":"))


def _cosine(one: Sequence[float], other: Sequence[float]) -> float:
    return sum(map(operator.mul, one, other)) / (math.hypot(*one) * math.hypot(*other) or 1)
