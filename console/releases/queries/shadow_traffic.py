"""What shadow traffic has found."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import Avg, Count, F, Q

from console.models import Call, Rollout

DIFFERS = Q(outcome_differs=True) | Q(actions_differ=True) | Q(answer_differs=True)


def actions_of(task_ids: Collection[UUID]) -> dict[UUID, list[Call]]:
    found = defaultdict(list)
    for call in Call.objects.actions().filter(task__in=task_ids).only("task", "kind", "name", "via", "args"):
        found[call.task_id].append(call)
    return found


def summary(rollout: Rollout) -> dict[str, Any]:
    done = Q(compared=True)
    priced = done & Q(live__cost__isnull=False, shadow__cost__isnull=False)
    means = {
        f"{side}_{name}": Avg(value, filter=condition)
        for side in ("live", "shadow")
        for name, value, condition in (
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
