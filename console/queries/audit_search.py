"""Finding entries of the audit log, for pages and the API alike."""

import re
from datetime import datetime
from functools import partial
from uuid import UUID

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import OuterRef, Q, Subquery, TextField
from django.db.models.functions import Cast

from console.models import AuditContent, AuditEntry, Task
from console.models.audit import ShortTaskId
from console.policy.roles import Verb
from console.protocol.values import as_text
from console.queries.access import require
from console.queries.keyset_pagination import Scan
from console.queries.names import any_case, spellings
from console.queries.text_search import ID, between, contains_words, may_contain, split_words

_COLUMNS = ("actor", "action", "subject", "subject_id")
_PIECE = re.compile(r"[\w.@/-]+")
# One step in the index for each action, where DISTINCT would read every entry.
_ACTIONS = """
    WITH RECURSIVE actions (name) AS (
        SELECT min(action) FROM console_auditentry
        UNION ALL
        SELECT (SELECT min(action) FROM console_auditentry WHERE action > name) FROM actions WHERE name IS NOT NULL
    ) SELECT name FROM actions WHERE name IS NOT NULL"""


def recorded_actions() -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(_ACTIONS)
        return [name for (name,) in cursor.fetchall()]


def search_audit_log(
    viewer: User,
    *,
    q: str = "",
    task: str = "",
    actor: str = "",
    action: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> Scan[AuditEntry]:
    """`task` is a task's id, or its first 8 characters."""
    require(viewer, Verb.OBSERVE)
    entries = AuditEntry.objects.filter(between("at", since, until)).alias(short_task=ShortTaskId())
    task, words = task.lower(), split_words(q)
    of_tasks = [task[:8]] if task else _tasks_meant(q.strip().lower())
    indexed = [
        *([Q(short_task__in=of_tasks)] if of_tasks else []),
        *([Q(action__in=spellings(action, recorded_actions()))] if action else []),
    ]
    content = AuditContent.objects.filter(entry=OuterRef("pk")).values(text=Cast("data", TextField()))
    matching = entries.alias(stored=Cast("data", TextField()), quoted=Subquery(content)).filter(
        *indexed, any_case("actor", actor) if actor else Q(), *map(_word_prefilter, words)
    )

    def matches_as_loaded(entry: AuditEntry) -> bool:
        return entry.task_id.startswith(task) and (not words or contains_words(_texts(entry), words))

    return Scan(
        entries.filter(*indexed[:1]),
        matching.select_related("content"),
        "at",
        partial(filter, matches_as_loaded),
    )


def _tasks_meant(text: str) -> list[str]:
    """If the text is a task's id, return it in short, with those of the reruns, whose entries quote it."""
    if not ID.fullmatch(text):
        return []
    entries = AuditEntry.objects.alias(short_task=ShortTaskId()).filter(short_task=text[:8]).order_by("at")
    if (first := entries.first()) is None or not ID.fullmatch(first.task_id):
        return []  # It may be an order number.
    reruns = Task.objects.filter(origin=UUID(first.task_id)).order_by().values_list("pk", flat=True)[:100]
    return [text[:8], *(str(pk)[:8] for pk in reruns)]


def _word_prefilter(word: str) -> Q:
    """Piece by piece: a row shows `level: L2` where its JSON has quotes, and "(none)" where it has nothing."""
    stored = (piece for piece in _PIECE.findall(word) if piece.casefold() not in AuditEntry.NO_VALUE)
    pieces = sorted(stored, key=len)[-3:]
    return Q(*(may_contain(piece, texts=_COLUMNS, json_texts=("stored", "quoted")) for piece in pieces))


def _texts(entry: AuditEntry) -> list[str]:
    facts = (f"{key}: {as_text(fact)}" for key, fact in entry.facts.items())
    return [
        *(getattr(entry, column) for column in _COLUMNS),
        entry.task_id and f"task {entry.task_id}",
        *facts,
    ]
