"""Readings of threads, which are seen through their tasks."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import OuterRef, Prefetch, Subquery

from console.models import Task
from console.queries.keyset_pagination import Scan
from console.queries.search import search_tasks


def search_threads(viewer: User, *, q: str = "", several_turns: bool = False, **criteria: Any) -> Scan[Task]:
    """Find the last task of each thread. Its `thread.first_tasks` has the first. Any one turn may match `q`."""
    scan = search_tasks(viewer, **criteria)
    # Not NOT EXISTS, which PostgreSQL may answer by reading every task.
    newest = Task.objects.filter(thread=OuterRef("thread")).order_by("-number").values("number")[:1]
    last = scan.matching.filter(number=Subquery(newest), number__gt=1 if several_turns else 0)
    first = Task.objects.filter(number=1).only("title", "thread", "requester").order_by()
    scan = replace(scan, matching=last.prefetch_related(Prefetch("thread__tasks", first, "first_tasks")))
    return _with_turn_among(scan, search_tasks(viewer, q=q)) if q else scan


def _with_turn_among(threads: Scan[Task], turns: Scan[Task]) -> Scan[Task]:
    candidates = turns.matching.order_by()
    candidate = Subquery(candidates.filter(thread=OuterRef("thread")).values("number")[:1])
    matching = threads.matching.alias(candidate=candidate).filter(candidate__isnull=False)

    def post_filter(batch: list[Task]) -> list[Task]:
        kept = list(threads.post_filter(batch))
        found = turns.post_filter([turn for last in kept for turn in vars(last.thread)["candidates"]])
        matched = {turn.thread_id for turn in found}
        return [last for last in kept if last.thread_id in matched]

    return replace(
        threads,
        matching=matching.prefetch_related(Prefetch("thread__tasks", candidates, "candidates")),
        post_filter=post_filter,
    )


def replaced_turns(turns: Sequence[Task]) -> set[Task]:
    """Return the tasks of one thread that a client has gone back on, by editing a message or asking again.

    The last checkpoint of such a task is no ancestor of the thread's newest.
    """
    served = [turn for turn in turns if turn.client and turn.ended]
    replaced = {turn for turn in served if (turn.client or {}).get("rolled_back")}
    if not (oldest := min((turn.checkpoint for turn in served if turn.checkpoint), default="")):
        return replaced
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT checkpoint_id, parent_checkpoint_id, metadata FROM checkpoints "
            "WHERE thread_id = %s AND checkpoint_ns = '' AND checkpoint_id >= %s ORDER BY checkpoint_id",
            [str(served[0].thread_id), oldest],
        )
        rows = cursor.fetchall()
    parents = {checkpoint: parent or "" for checkpoint, parent, _ in rows}
    last_written = {json.loads(metadata).get("task"): checkpoint for checkpoint, _, metadata in rows}
    ancestors, reached = set(), max(parents, default="")
    while reached in parents:
        ancestors.add(reached)
        reached = parents[reached]
    # Ids rise with time. Nothing is known of those before a gap that retention has left.
    left_behind = {task for task, last in last_written.items() if last > reached and last not in ancestors}
    return replaced | {turn for turn in served if str(turn.pk) in left_behind}
