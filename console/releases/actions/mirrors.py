"""Reruns a share of live tasks on a candidate in shadow, each after it ends and has all its results."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Q

from console.actions import wakeups
from console.actions.agents.locks import lock_agent
from console.actions.periodic_jobs import process_each
from console.actions.tasks.reruns import clone_task
from console.actions.tasks.submissions import enqueue_new_task
from console.actions.tasks.transactions import lock_task, set_status
from console.db import clock
from console.db.short_transactions import short_transaction
from console.errors import NotFound
from console.models import Mirror, Rollout, Task, Version
from console.policy.lifecycle import ENDED, UNFINISHED, Reason, Status, Stop
from console.protocol.causes import Cause, because
from console.protocol.values import digest
from console.queries.access import SYSTEM
from console.releases.actions.traffic import end_rollout
from console.releases.queries.shadow_traffic import actions_of
from console.releases.queries.task_results import (
    HistoryTooLarge,
    hand_over_call_id,
    history_of,
    outcome_of,
    prepend_history,
    tool_use_of,
)
from console.releases.rules.canary import in_traffic_share

MAX_MIRRORS = 1000  # The rollout ends here, so that a forgotten one does not spend for ever.
MAX_WAITING = 100  # Live tasks are skipped while this many mirrors are waiting.
_COMMIT_LAG = timedelta(seconds=10)  # A task's end is committed slightly after its `ended_at`.
_MAX_SCANNED_TASKS = 5000


def mirror_traffic() -> None:
    waiting = Mirror.objects.filter(compared=False)
    unwanted = waiting.exclude(rollout__status__in=(Rollout.Status.RUNNING, Rollout.Status.FINISHED))
    cancel_background_tasks(unwanted.values_list("shadow", flat=True), because("shadow_traffic_stopped"))
    running = Rollout.objects.running().filter(kind=Rollout.Kind.SHADOW).select_related("candidate")
    ended = waiting.filter(shadow__status__in=ENDED).select_related("live", "shadow")[:MAX_WAITING]
    try:
        process_each(running, _mirror_sample)
    finally:
        process_each(ended, _compare)


def cancel_background_tasks(task_ids: Collection[UUID | None], cause: Cause) -> None:
    for pk in filter(None, task_ids):
        with suppress(NotFound), lock_task(Task.objects.filter(pk=pk, status__in=UNFINISHED)) as task:
            set_status(task, Stop(Status.CANCELLED, Reason.CANCELLED, cause))


def _mirror_sample(rollout: Rollout) -> None:
    now = clock.now()
    ended = Task.objects.live().filter(
        agent=rollout.agent_id,
        version=rollout.baseline_id,
        origin=None,
        steps__gt=0,
        status__in=(Status.SUCCEEDED, Status.FAILED),
        ended_at__gte=max(rollout.started_at, rollout.looked_at - _COMMIT_LAG),
    )
    fresh = ended.exclude(pk__in=rollout.mirrors.values("live")).order_by("-ended_at")
    chosen = [
        pk
        for pk in fresh.values_list("pk", flat=True)[:_MAX_SCANNED_TASKS]
        if in_traffic_share(rollout.percent, pk)
    ]
    for pk in reversed(chosen[:MAX_WAITING]):
        with short_transaction():
            lock_agent(rollout.agent_id)
            if not _mirror_task(rollout, pk):
                break
    Rollout.objects.filter(pk=rollout.pk).update(looked_at=now)


def _mirror_task(rollout: Rollout, task_id: UUID) -> bool:
    """Start a shadow of the task, if possible. Return False if no more are wanted for now."""
    counts = rollout.mirrors.aggregate(
        all=Count("pk"),
        waiting=Count("pk", filter=Q(compared=False)),
        same=Count("pk", filter=Q(live=task_id)),
    )
    if counts["waiting"] >= MAX_WAITING or not Rollout.objects.running().filter(pk=rollout.pk).exists():
        return False
    live = Task.objects.select_related("agent", "requester").get(pk=task_id)
    resumes = live.number > 1 and _checkpoints_compatible(rollout.candidate, rollout.baseline)
    try:
        history = [] if resumes else history_of(live)
    except HistoryTooLarge:
        return True
    if counts["same"] or history is None:
        return True
    shadow = clone_task(live, live.requester, Task.Mode.SHADOW)
    shadow.version, shadow.background = rollout.candidate, True
    if not resumes:
        shadow.checkpoint, shadow.input = "", prepend_history(history, live.input)
    enqueue_new_task(shadow, by=SYSTEM.username)
    rollout.mirrors.create(live=live, shadow=shadow)
    if counts["all"] + 1 >= MAX_MIRRORS:
        end_rollout(rollout, Rollout.Status.FINISHED, f"It mirrored {MAX_MIRRORS:,} tasks.", actor=SYSTEM)
    return True


def _checkpoints_compatible(candidate: Version, baseline: Version) -> bool:
    """A checkpoint names the nodes and channels of the graph that wrote it."""
    if candidate.graph or baseline.graph:
        return candidate.graph == baseline.graph
    structural_keys = ("pattern", "members", "output", "memory")
    return all(candidate.definition[key] == baseline.definition[key] for key in structural_keys)


def _compare(mirror: Mirror) -> None:
    live, shadow, row = mirror.live, mirror.shadow, Mirror.objects.filter(pk=mirror.pk)
    if shadow.stop_reason == Reason.CANCELLED and not mirror.rollout.running:
        row.delete()  # It shows nothing about the candidate.
        return
    actions, hand_over_id = actions_of([live.pk, shadow.pk]), hand_over_call_id(live)
    actions[live.pk] = [call for call in actions[live.pk] if hand_over_id is None or call.pk < hand_over_id]
    action_counts = [
        Counter(digest(tool_use_of(call)) for call in actions[task.pk]) for task in (live, shadow)
    ]
    outcome = outcome_of(live)
    row.update(
        compared=True,
        outcome_differs=outcome != outcome_of(shadow),
        actions_differ=action_counts[0] != action_counts[1],
        answer_differs=outcome != Reason.HANDED_OVER
        and _comparable_answer(live) != _comparable_answer(shadow),
    )
    wakeups.console_changed()


def _comparable_answer(task: Task) -> Any:
    if task.answer or not isinstance(task.output, dict):
        return task.answer.split() or task.output
    return {key: value for key, value in task.output.items() if key != "messages"}
