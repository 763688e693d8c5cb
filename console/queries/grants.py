"""Which grants are in force, and which calls one may let through."""

from collections.abc import Collection
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from console.models import Approval, Grant, Remember, Task, ToolRule
from console.models.level import global_level
from console.policy.levels import Level, Risk
from console.policy.lifecycle import UNFINISHED
from console.policy.questions import Shape
from console.policy.roles import Verb
from console.protocol.causes import Cause
from console.queries.access import Actor, can, tasks_for
from console.queries.people import users_who_may
from console.queries.rule_evaluation import RuleResult

_BY_CLASS = {"unclassed", "risky", "node_replaced"}
_BY_CLASS_OR_RULE = {*_BY_CLASS, "rule_asks", "spot_check"}


def _in_force() -> QuerySet[Grant]:
    """A grant rests on its giver's right to decide, and so is void without it."""
    lasts = Q(whole_thread=True) | Q(task__status__in=UNFINISHED)
    return Grant.objects.filter(lasts, by__in=users_who_may(Verb.DECIDE).values("pk"))


def grants_in_force(reader: Actor, thread_id: UUID | None = None) -> QuerySet[Grant]:
    """Newest first."""
    grants = _in_force().filter(task__in=tasks_for(reader)).select_related("tool__agent", "by")
    grants = grants.defer("tool__schema", "tool__agent__input_schema", "tool__agent__outline")
    return grants.filter(thread=thread_id) if thread_id else grants


def grants_for(task: Task, tool: ToolRule) -> QuerySet[Grant]:
    return _in_force().filter(Q(whole_thread=True) | Q(task=task.pk), thread=task.thread_id, tool=tool.pk)


def grant_may_cover(level: Level, judgement: RuleResult) -> bool:
    """A grant stands for one operator's approval at L3. A rule that cannot be evaluated might have refused."""
    names_approvers = judgement.rule is not None and judgement.rule.names_approvers
    outranked = judgement.risk == Risk.FORBIDDEN or judgement.unevaluable or names_approvers
    return level == Level.L3 and not outranked


def can_be_remembered(approval: Approval) -> bool:
    return approval.kind == Approval.Kind.ACTION and approval.shape == Shape.GATE


def asks_routinely(approval: Approval) -> bool:
    """Whether only its tool's class or a plain rule has asked, and nothing about this call or its task."""
    codes = Cause(approval.cause or []).codes
    has_terms = approval.needed > 1 or approval.groups or approval.barred or approval.escalate_to
    return can_be_remembered(approval) and bool(codes) and codes <= _BY_CLASS_OR_RULE and not has_terms


def remember_choices(approvals: Collection[Approval], user: User) -> dict[int, list[Remember]]:
    """Return, by approval, the choices that would keep a call like it from asking again."""
    routine = [one for one in approvals if one.status == Approval.Status.PENDING and asks_routinely(one)]
    if not routine or not can(user, Verb.DECIDE):
        return {}
    overall = global_level()
    choices: dict[int, list[Remember]] = {}
    for approval in routine:
        task, choices[approval.pk] = approval.task, []
        every_action_asks = task.origin_id or task.restored_from
        if {overall, task.agent.level or overall} == {Level.L3} and not every_action_asks:
            choices[approval.pk] += [Remember.TASK, Remember.THREAD]
        if can(user, Verb.CONFIGURE) and Cause(approval.cause).codes <= _BY_CLASS:
            choices[approval.pk] += [Remember.READ, Remember.WRITE]
    return choices
