"""Which grants are in force, and which calls one may let through."""

from collections.abc import Collection
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from console.models import Approval, Call, Grant, Remember, Task, ToolRule
from console.models.level import global_level
from console.policy.levels import Level, stricter
from console.policy.lifecycle import UNFINISHED
from console.policy.questions import Shape
from console.policy.roles import Verb
from console.protocol.causes import Cause
from console.queries.access import Actor, can, tasks_for
from console.queries.people import users_who_may
from console.queries.rule_evaluation import RuleResult

_BY_CLASS = {"unclassed", "risky", "node_replaced"}  # The causes that a class does away with.
_GRANTABLE = {"unclassed", "risky", "rule_asks"}


def _in_force() -> QuerySet[Grant]:
    """A grant rests on its giver's right to decide, and so is void without it."""
    lasts = Q(whole_thread=True) | Q(task__status__in=UNFINISHED)
    return Grant.objects.filter(lasts, by__in=users_who_may(Verb.DECIDE).values("pk"))


def grants_in_force(reader: Actor, thread_id: UUID | None = None) -> QuerySet[Grant]:
    """Newest first."""
    grants = _in_force().filter(task__in=tasks_for(reader)).select_related("tool__agent", "by")
    grants = grants.defer("tool__schema", "tool__agent__input_schema", "tool__agent__outline")
    return grants.filter(thread=thread_id) if thread_id else grants


def covering(task: Task) -> Q:
    """Of the grants in the task's thread, those that reach the task."""
    return Q(whole_thread=True) | Q(task=task.pk)


def grants_for(task: Task, tool: ToolRule) -> QuerySet[Grant]:
    return _in_force().filter(covering(task), thread=task.thread_id, tool=tool.pk)


def grant_may_cover(level: Level, judgement: RuleResult) -> bool:
    """A grant stands for one operator's approval at L3, of a call that only its class or a plain rule stops."""
    names_approvers = judgement.rule is not None and judgement.rule.names_approvers
    return level == Level.L3 and judgement.cause.codes <= _GRANTABLE and not names_approvers


def was_rejected_in_thread(task: Task, call: Call) -> bool:
    rejections = Approval.objects.filter(status__in=(Approval.Status.REJECTED, Approval.Status.EXPIRED))
    return rejections.filter(task__thread=task.thread_id, call__digest=call.digest).exists()


def can_be_remembered(approval: Approval) -> bool:
    return approval.kind == Approval.Kind.ACTION and approval.shape == Shape.GATE


def asks_routinely(approval: Approval) -> bool:
    """Whether only its tool's class or a plain rule has asked, and nothing about this call or its task."""
    codes = Cause(approval.cause or []).codes
    has_terms = approval.needed > 1 or approval.groups or approval.barred or approval.escalate_to
    return can_be_remembered(approval) and bool(codes) and codes <= _BY_CLASS | _GRANTABLE and not has_terms


def remember_choices(approvals: Collection[Approval], user: User) -> dict[int, list[Remember]]:
    """Return, by approval, the choices that would keep a call like it from asking again."""
    routine = [one for one in approvals if one.status == Approval.Status.PENDING and asks_routinely(one)]
    if not routine or not can(user, Verb.DECIDE):
        return {}
    overall = global_level()
    choices: dict[int, list[Remember]] = {}
    for approval in routine:
        task, choices[approval.pk] = approval.task, []
        codes = Cause(approval.cause or []).codes
        grantable = codes <= _GRANTABLE and not (task.origin_id or task.restored_from)
        if stricter(overall, task.agent.level) == Level.L3 and grantable:
            choices[approval.pk] += [Remember.TASK, Remember.THREAD]
        if can(user, Verb.CONFIGURE) and codes <= _BY_CLASS:
            choices[approval.pk] += [Remember.READ, Remember.WRITE]
    return choices
