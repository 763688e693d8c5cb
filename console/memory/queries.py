"""Who may see which memories, and which are like a text."""

import json
import math
import operator
from collections.abc import Sequence

from django.contrib.auth.models import AnonymousUser, User
from django.db import connection
from django.db.models import FloatField, QuerySet
from django.db.models.expressions import RawSQL

from console.models import Memory
from console.policy.roles import Verb
from console.protocol.task_context import TaskContext
from console.queries.access import Actor, can


def memories_for(actor: Actor | AnonymousUser) -> QuerySet[Memory]:
    if can(actor, Verb.CONFIGURE):
        return Memory.objects.all()
    if isinstance(actor, User) and can(actor, Verb.ENTER):
        return Memory.objects.filter(user=actor)
    return Memory.objects.none()


def memories_of(context: TaskContext) -> QuerySet[Memory]:
    """Return what the task's agent remembers of the one for whom the task runs."""
    own = Memory.objects.filter(agent=context.agent_id, end_user=context.end_user)
    return own if context.end_user else own.filter(user=context.user_id)


def find_similar(
    context: TaskContext, embedder: str, vector: Sequence[float], *, threshold: float
) -> list[Memory]:
    """Search by cosine similarity, best first. One user has few memories, so the search is exact."""
    own = memories_of(context).filter(embedder=embedder)
    if connection.vendor == "postgresql":
        # CASE, since the distance may be computed before the filter, and other models' vectors differ in size.
        sql = "CASE WHEN embedder = %s THEN 1 - (console_memory.vector::vector <=> %s::vector) END"
        scored = own.annotate(similarity=RawSQL(sql, [embedder, vector_text(vector)], FloatField()))
        return list(scored.filter(similarity__gte=threshold).order_by("-similarity").defer("vector"))
    # Not sqlite-vec: the Python builds of pyenv and macOS cannot load SQLite extensions.
    scores = {memory: _cosine(json.loads(memory.vector), vector) for memory in own}
    return sorted((memory for memory in scores if scores[memory] >= threshold), key=lambda one: -scores[one])


def vector_text(vector: Sequence[float]) -> str:
    return json.dumps([round(float(part), 5) for part in vector], separators=(",", ":"))


def _cosine(one: Sequence[float], other: Sequence[float]) -> float:
    return sum(map(operator.mul, one, other)) / (math.hypot(*one) * math.hypot(*other) or 1)
