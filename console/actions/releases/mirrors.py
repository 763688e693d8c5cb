"""Gives a share of live tasks to a candidate in shadow, each once it has ended and all its results are there."""

from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Avg, Count, F, Q
from django.utils import timezone

from console.actions import wakeups
from console.actions.access import SYSTEM
from console.actions.changes import changing, move, short_transaction
from console.actions.chores import each_apart
from console.actions.errors import NotFound
from console.actions.releases.conduct import after_history, handed_over_at, history_of, outcome_of, use_of
from console.actions.reruns import from_start_of
from console.actions.submissions import accept
from console.actions.versions import end_rollout, lock_agent
from console.models import Call, Mirror, Rollout, Task, Version
from console.policy.canary import in_share
from console.policy.lifecycle import ENDED, UNFINISHED, Reason, Status, Stop
from console.policy.values import digest

MOST_MIRRORS = 1000  # Then it ends, so that one that is forgotten does not spend for ever.
MOST_WAITING = 100  # While so many have not run, live tasks are passed over.
DIFFERS = Q(outcome_differs=True) | Q(actions_differ=True) | Q(answer_differs=True)
_LATE = timedelta(seconds=10)  # A task's end is committed a little after the time that it bears.
_MOST_READ = 5000


def mirror_traffic() -> None:
    waiting = Mirror.objects.filter(compared=False)
    unwanted = waiting.exclude(rollout__status__in=(Rollout.Status.RUNNING, Rollout.Status.FINISHED))
    withdraw(unwanted.values_list("shadow", flat=True), "Its shadow traffic was stopped.")
    running = Rollout.objects.running().filter(kind=Rollout.Kind.SHADOW).select_related("candidate")
    ended = waiting.filter(shadow__status__in=ENDED).select_related("live", "shadow")[:MOST_WAITING]
    try:
        each_apart(running, _take_share)
    finally:
        each_apart(ended, _compare)


def withdraw(task_ids: Collection[UUID | None], why: str) -> None:
    for pk in filter(None, task_ids):
        with suppress(NotFound), changing(Task.objects.filter(pk=pk, status__in=UNFINISHED)) as task:
            move(task, Stop(Status.CANCELLED, Reason.CANCELLED, why))


def _take_share(rollout: Rollout) -> None:
    now = timezone.now()
    ended = Task.objects.live().filter(
        agent=rollout.agent_id,
        version=rollout.baseline_id,
        origin=None,
        steps__gt=0,
        status__in=(Status.SUCCEEDED, Status.FAILED),
        ended_at__gte=max(rollout.started_at, rollout.looked_at - _LATE),
    )
    fresh = ended.exclude(pk__in=rollout.mirrors.values("live")).order_by("-ended_at")
    chosen = [pk for pk in fresh.values_list("pk", flat=True)[:_MOST_READ] if in_share(rollout.percent, pk)]
    for pk in reversed(chosen[:MOST_WAITING]):
        with short_transaction():
            lock_agent(rollout.agent_id)
            if not _mirror(rollout, pk):
                break
    Rollout.objects.filter(pk=rollout.pk).update(looked_at=now)


def _mirror(rollout: Rollout, task_id: UUID) -> bool:
    """False if no more are wanted for now."""
    counts = rollout.mirrors.aggregate(
        all=Count("pk"),
        waiting=Count("pk", filter=Q(compared=False)),
        same=Count("pk", filter=Q(live=task_id)),
    )
    if counts["waiting"] >= MOST_WAITING or not Rollout.objects.running().filter(pk=rollout.pk).exists():
        return False
    live = Task.objects.select_related("agent", "requester").get(pk=task_id)
    resumes = live.number > 1 and _reads_checkpoints_of(rollout.candidate, rollout.baseline)
    history = [] if resumes else history_of(live)
    if counts["same"] or history is None:
        return True
    shadow = from_start_of(live, live.requester, Task.Mode.SHADOW)
    shadow.version, shadow.background = rollout.candidate, True
    if not resumes:
        shadow.checkpoint, shadow.input = "", after_history(history, live.input)
    accept(shadow, by=SYSTEM.username)
    rollout.mirrors.create(live=live, shadow=shadow)
    if counts["all"] + 1 >= MOST_MIRRORS:
        end_rollout(rollout, Rollout.Status.FINISHED, f"It mirrored {MOST_MIRRORS:,} tasks.", actor=SYSTEM)
    return True


def _reads_checkpoints_of(candidate: Version, baseline: Version) -> bool:
    """A checkpoint names the nodes and channels of the graph that wrote it."""
    if candidate.graph or baseline.graph:
        return candidate.graph == baseline.graph
    shaping = ("pattern", "members", "output", "memory")
    return all(candidate.definition[key] == baseline.definition[key] for key in shaping)


def actions_of(task_ids: Collection[UUID]) -> dict[UUID, list[Call]]:
    found = defaultdict(list)
    for call in Call.objects.actions().filter(task__in=task_ids).only("task", "kind", "name", "args"):
        found[call.task_id].append(call)
    return found


def _compare(mirror: Mirror) -> None:
    live, shadow, this = mirror.live, mirror.shadow, Mirror.objects.filter(pk=mirror.pk)
    if shadow.stop_reason == Reason.CANCELLED and not mirror.rollout.running:
        this.delete()  # It shows nothing about the candidate.
        return
    actions, last = actions_of([live.pk, shadow.pk]), handed_over_at(live)
    actions[live.pk] = [call for call in actions[live.pk] if last is None or call.pk < last]
    asked = [Counter(digest(use_of(call)) for call in actions[task.pk]) for task in (live, shadow)]
    outcome = outcome_of(live)
    this.update(
        compared=True,
        outcome_differs=outcome != outcome_of(shadow),
        actions_differ=asked[0] != asked[1],
        answer_differs=outcome != Reason.HANDED_OVER and _said(live) != _said(shadow),
    )
    wakeups.console_changed()


def _said(task: Task) -> Any:
    if task.answer or not isinstance(task.output, dict):
        return task.answer.split() or task.output
    return {key: value for key, value in task.output.items() if key != "messages"}


def summary(rollout: Rollout) -> dict[str, Any]:
    done = Q(compared=True)
    priced = done & Q(live__cost__isnull=False, shadow__cost__isnull=False)
    means = {
        f"{side}_{name}": Avg(value, filter=among)
        for side in ("live", "shadow")
        for name, value, among in (
            ("cost", F(f"{side}__cost"), priced),
            ("tokens", F(f"{side}__input_tokens") + F(f"{side}__output_tokens"), done),
        )
    }
    found = rollout.mirrors.aggregate(
        tasks=Count("pk", filter=done),
        waiting=Count("pk", filter=~done),
        outcomes=Count("pk", filter=Q(outcome_differs=True)),
        actions=Count("pk", filter=Q(actions_differ=True)),
        answers=Count("pk", filter=Q(answer_differs=True)),
        **means,
    )
    return found | {name: float(found[name]) for name in means if found[name] is not None}
