"""The figures at the top of every page."""

from typing import Any

from django.contrib.auth.models import AnonymousUser

from console.models import Approval
from console.models.level import global_level
from console.policy.lifecycle import Status
from console.queries.access import Actor, approvals_for, tasks_for
from console.queries.queues import unserved_queues, worker_queues


def console_state(user: Actor | AnonymousUser) -> dict[str, Any]:
    """`pending` and `manual` count only what this user may see."""
    workers = worker_queues()
    return {
        "level": global_level().value,
        "pending": approvals_for(user).filter(status=Approval.Status.PENDING).count(),
        "manual": tasks_for(user).filter(status=Status.MANUAL).count(),
        "workers": len(workers),
        "unserved": unserved_queues(workers),
    }
