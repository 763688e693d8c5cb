"""The periodic jobs that every worker runs. Each is safe when several workers run it at once."""

import logging
from collections.abc import Callable
from itertools import compress, repeat
from typing import Any

from django.conf import settings
from django.db.models import Exists, Q, QuerySet, Value
from django.db.models.functions import Now

from console import db
from console.actions.accounts.sessions import EXPIRED_SESSIONS, delete_expired_sessions
from console.actions.agents.degradation import degrade_if_due
from console.actions.agents.levels import resume_held_tasks
from console.actions.approvals.decisions import escalate_approvals, expire_approvals
from console.actions.form_idempotency import EXPIRED_FORMS, delete_expired_forms
from console.actions.operations.checkpoint_ttl import expire_checkpoints
from console.actions.operations.erasure import advance_erasures
from console.actions.operations.retention import prune
from console.actions.operations.rollups import roll_up
from console.actions.tasks.kept_runs import ORPHANS, let_go_of_orphans
from console.db.errors import UNREACHABLE
from console.models import (
    Approval,
    CheckpointTtl,
    DegradationRule,
    Delivery,
    Erasure,
    Evaluation,
    Retention,
    Rollout,
    Schedule,
    Task,
    Version,
    Worker,
)
from console.notifications.actions.deliveries import DELIVERY_RETENTION, delete_old_deliveries
from console.notifications.senders.dispatch import send_due_deliveries
from console.policy.lifecycle import Status
from console.queries.redaction import current_settings
from console.releases.actions.canaries import watch_canaries
from console.releases.actions.evaluations import advance_evaluations
from console.releases.actions.mirrors import mirror_traffic
from console.schedules.actions import fire_due_schedules
from console.server.actions.progress import EXPIRED_STREAMS, delete_expired_streams
from console.server.actions.threads import THREADS_TO_DELETE, finish_deletions
from console.server.state import UNSENT_REPLIES, send_manual_replies
from console.store.actions import EXPIRED_ITEMS, delete_expired_items
from console.tools.mcp.pool import probe_servers
from console.tracing.exporter import export_traces
from console.worker.registration import register_versions

logger = logging.getLogger(__name__)

# Each group has a thread and a database connection, and runs once a second. What waits on a network goes in
# a group apart from what only touches the database.
GROUPS: dict[str, list[Callable[[], object]]] = {
    "deliveries": [send_due_deliveries, delete_old_deliveries],
    "catalog": [register_versions, current_settings, send_manual_replies],
    "deadlines": [
        expire_approvals,
        escalate_approvals,
        resume_held_tasks,
        let_go_of_orphans,
        degrade_if_due,
        fire_due_schedules,
        watch_canaries,
        advance_evaluations,
        mirror_traffic,
        roll_up,
    ],
    "mcp": [probe_servers],
    "upkeep": [
        prune,
        expire_checkpoints,
        delete_expired_items,
        advance_erasures,
        finish_deletions,
        delete_expired_streams,
        delete_expired_sessions,
        delete_expired_forms,
    ],
    **({"traces": [export_traces]} if settings.TRACES else {}),
}

_PENDING = Approval.objects.pending()

# A job that is listed here runs only while it has such a row. One query asks for all of a group's.
_PRECONDITIONS: dict[Callable[[], object], QuerySet[Any]] = {
    send_due_deliveries: Delivery.objects.filter(status=Delivery.Status.PENDING),
    delete_old_deliveries: Delivery.objects.filter(created_at__lt=Now() - DELIVERY_RETENTION),
    register_versions: Version.objects.filter(Q(graph="") | Q(number=2)),
    expire_approvals: _PENDING.filter(expires_at__lte=Now()),
    escalate_approvals: _PENDING.filter(escalates_at__lte=Now()),
    resume_held_tasks: Task.objects.filter(status=Status.HELD),
    let_go_of_orphans: ORPHANS,
    degrade_if_due: DegradationRule.objects.all(),
    fire_due_schedules: Schedule.objects.filter(next_at__lte=Now()),
    watch_canaries: Rollout.objects.running(),
    advance_evaluations: Evaluation.objects.filter(status=Evaluation.Status.RUNNING),
    mirror_traffic: Rollout.objects.filter(kind=Rollout.Kind.SHADOW),
    prune: Retention.objects.all(),
    expire_checkpoints: CheckpointTtl.objects.filter(due_at__lte=Now()),
    delete_expired_items: EXPIRED_ITEMS,
    advance_erasures: Erasure.objects.all(),
    send_manual_replies: UNSENT_REPLIES,
    finish_deletions: THREADS_TO_DELETE,
    delete_expired_streams: EXPIRED_STREAMS,
    delete_expired_sessions: EXPIRED_SESSIONS,
    delete_expired_forms: EXPIRED_FORMS,
}


@db.Prepared
def _needed(group: str) -> QuerySet[Worker, Any]:
    asked = (Exists(_PRECONDITIONS[job]) if job in _PRECONDITIONS else Value(True) for job in GROUPS[group])
    return Worker.objects.values_list(*asked).order_by()[:1]  # Any one row will do to hang them on.


_failing: set[Callable[[], object]] = set()


def run_group(name: str) -> None:
    for job in compress(GROUPS[name], _needed.row(name) or repeat(True)):
        try:
            job()
            _failing.discard(job)
        except UNREACHABLE:
            raise
        except Exception:
            if job not in _failing:
                logger.exception("%s failed, and will be tried again", job.__name__)
            _failing.add(job)
