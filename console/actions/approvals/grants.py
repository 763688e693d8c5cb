"""Giving, using and revoking grants."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _

from console.actions import wakeups
from console.actions.audit import audit
from console.db import clock
from console.errors import NotFound
from console.models import Approval, Call, Grant, Task, ToolRule
from console.policy.levels import Level
from console.policy.roles import Verb
from console.queries import rule_evaluation
from console.queries.access import SYSTEM, Actor, require
from console.queries.grants import (
    grant_may_cover,
    grants_for,
    grants_in_force,
    was_rejected_in_thread,
)


def give_grant(task: Task, tool: ToolRule, actor: User, *, whole_thread: bool, approval: Approval) -> None:
    if not grants_for(task, tool).filter(whole_thread__gte=whole_thread).exists():
        grant = Grant.objects.create(
            tool=tool,
            thread_id=task.thread_id,
            task=task,
            whole_thread=whole_thread,
            by=actor,
            created_at=clock.now(),
        )
        _audit("grant.given", grant, actor, approval=approval.pk)


@transaction.atomic
def revoke_grant(grant_id: int, *, actor: Actor) -> Grant:
    """No call starts on it once this has returned."""
    grant = grants_in_force(actor).select_for_update(of=["self"]).filter(pk=grant_id).first()
    if grant is None:
        raise NotFound(_("There is no such grant, or it has ended."))
    require(actor, Verb.DECIDE)
    _revoke(grant, actor)
    return grant


def revoke_grants_of(tool: ToolRule) -> None:
    """For a tool that is no longer the one that people had seen."""
    for grant in tool.grants.all():
        _revoke(grant, SYSTEM)


def _revoke(grant: Grant, actor: Actor) -> None:
    _audit("grant.revoked", grant, actor, uses=grant.uses)
    Grant.objects.filter(pk=grant.pk).delete()
    wakeups.task_changed(grant.task_id)


def lock_covering_grant(
    task: Task, call: Call, tool: ToolRule, level: Level, judgement: rule_evaluation.RuleResult
) -> Grant | None:
    """The lock lasts until the call's start is committed, which orders that start and a revocation."""
    if not grant_may_cover(level, judgement):
        return None
    grant = grants_for(task, tool).select_related("by").select_for_update(of=["self"], no_key=True).first()
    return None if grant and was_rejected_in_thread(task, call) else grant


def count_use(grant: Grant) -> None:
    Grant.objects.filter(pk=grant.pk).update(uses=F("uses") + 1)


def _audit(action: str, grant: Grant, actor: Actor, **data: int) -> None:
    about = {"tool": grant.tool.name, "scope": grant.scope, "task": grant.task_id, "thread": grant.thread_id}
    audit(action, grant, actor=actor, **about, **data)
    wakeups.console_changed()
