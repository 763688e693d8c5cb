"""Daily quotas and spend caps, which decide when a task may start, and the limit on submissions."""

import math
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Count, F, Q, QuerySet, Sum
from django.utils.translation import ngettext

from console import db
from console.actions.tasks.budgets import in_dollars, in_tokens
from console.actions.tasks.transactions import record_limit
from console.db import clock
from console.db.locks import lock_quotas
from console.errors import TooManyRequests
from console.models import Agent, Quota, Task
from console.policy.lifecycle import UNFINISHED, Reason, Status, Stop, failure
from console.protocol.causes import Cause, because


class Scope(Enum):
    """Whose tasks count towards a limit."""

    END_USER = auto()  # Whichever account submits them.
    OWN = auto()  # An account's, except those that count for an end user.
    ACCOUNT = auto()  # All of an account's.


def tasks_in(scope: Scope, requester: Any, user: Any) -> Q:
    """It mirrors `Task.charged_user`."""
    if scope == Scope.END_USER:
        return Q(user=user, user__gt="", origin=None)  # SQLite needs the condition of the partial index.
    return Q(requester=requester) & (Q(user="") | Q(origin__isnull=False) if scope == Scope.OWN else Q())


@db.Prepared
def _quotas(*, requester: db.Param, user: db.Param) -> QuerySet[Quota]:
    return Quota.objects.filter(Q(user=requester) | Q(user=None, end_user__in=["", user])).order_by()


@db.Prepared
def _nth_newest(
    n: int, scope: Scope, *, requester: db.Param, user: db.Param, since: db.Param
) -> QuerySet[Task, Any]:
    recent = Task.objects.filter(tasks_in(scope, requester, user), created_at__gt=since, background=False)
    return recent.order_by("-created_at").values_list("created_at")[n - 1 : n]


@db.cached_setting
def quotas_of(requester: int, user: str) -> dict[Scope, Quota]:
    """Return the quotas that apply. An account's own holds whichever end users it names."""
    rows = {(row.user_id, row.end_user): row for row in _quotas.all(requester=requester, user=user)}
    everyone = rows.get((None, "")) or Quota()
    found = {Scope.END_USER: rows.get((None, user), everyone)} if user else {}
    if own := rows.get((requester, "")):
        found[Scope.ACCOUNT] = own
    return found or {Scope.OWN: everyone}


def check_submission_rate(requester: User, user: str = "") -> None:
    minute_ago = clock.now() - timedelta(minutes=1)
    for scope, quota in quotas_of(requester.pk, user).items():
        limit = quota.submissions_per_minute
        for (oldest,) in _nth_newest.rows(limit, scope, requester=requester.pk, user=user, since=minute_ago):
            wait = math.ceil((oldest - minute_ago).total_seconds())
            message = (
                ngettext(
                    "This end user may start %(limit)s task a minute. Try again in %(wait)s s.",
                    "This end user may start %(limit)s tasks a minute. Try again in %(wait)s s.",
                    limit,
                )
                if scope == Scope.END_USER
                else ngettext(
                    "You may start %(limit)s task a minute. Try again in %(wait)s s.",
                    "You may start %(limit)s tasks a minute. Try again in %(wait)s s.",
                    limit,
                )
            )
            raise TooManyRequests(message % {"limit": limit, "wait": wait}, retry_after=wait)


def delay_if_over_quota(task: Task, *, starting: bool) -> Stop | None:
    """Return the `Stop` that delays an unstarted task over a quota. A started task has only its budget."""
    if (
        task.started_at
        or task.is_replay
        or task.background
        or not (exceeded := _exceeded_quota(task, starting))
    ):
        return None
    cause, days = exceeded
    agent = task.agent
    if agent.over_quota == Agent.OverQuota.CHEAPER and agent.cheaper_model:
        if starting:
            task.economy = True
            record_limit(task, "quota", cause + because("cheaper_model", model=agent.cheaper_model))
        return None
    start = _midnight() + timedelta(days=days)
    cause += because("starts_later", day=f"{start:%Y-%m-%d}")
    record_limit(task, "quota", cause)
    return Stop(Status.QUEUED, Reason.QUOTA_EXCEEDED, cause, (start - clock.now()).total_seconds())


def before_unpriced_call(task: Task, model: str) -> Stop | None:
    """Stop the task if a dollar limit applies: it cannot count an unpriced model, so would never trip."""
    # No limit applies, or an unpriced call was already allowed.
    if task.background or task.economy or task.cost is None:
        return None
    if task.agent.daily_spend_cap is not None:
        cause = because("unpriced_cap", model=model)
    elif any(
        quota.daily_cost is not None for quota in quotas_of(task.requester_id, task.charged_user).values()
    ):
        cause = because("unpriced_quota", model=model)
    else:
        return None
    return failure(Reason.NO_PRICE, cause + because("add_price"))


def recheck_delayed_tasks() -> None:
    """Make delayed tasks due after limits change. A worker delays again any that is still over quota."""
    now = clock.now()
    # Not by stop reason, which a pause replaces. Only a quota delays a task that has never started.
    Task.objects.filter(status__in=UNFINISHED, started_at=None, not_before__gt=now).update(not_before=now)


def _midnight() -> datetime:
    return clock.now().replace(hour=0, minute=0, second=0, microsecond=0)


def _tasks_started_today() -> QuerySet[Task]:
    return Task.objects.filter(started_at__gte=_midnight()).exclude(mode=Task.Mode.REPLAY)


def _exceeded_quota(task: Task, starting: bool) -> tuple[Cause, int] | None:
    """Return which quota is used up, and in how many days there will be room.

    A task counts on the day that it starts.
    """
    quotas = quotas_of(task.requester_id, task.charged_user).items()
    if used_up := [found for scope, quota in quotas if (found := _used_up(task, scope, quota, starting))]:
        return max(used_up, key=lambda found: found[1])
    if (cap := task.agent.daily_spend_cap) is not None:
        spent = (
            _tasks_started_today()
            .filter(agent=task.agent)
            .aggregate(cost=Sum(F("known_cost") + F("reserved_cost"), default=0))
        )
        if spent["cost"] >= cap:
            return because("spend_cap_reached", limit=in_dollars(cap)), 1
    return None


def _used_up(task: Task, scope: Scope, quota: Quota, starting: bool) -> tuple[Cause, int] | None:
    if (quota.daily_tasks, quota.daily_tokens, quota.daily_cost) == (None, None, None):
        return None
    if starting:
        lock_quotas()  # So that two workers cannot both take a user's last slot.
    counted = tasks_in(scope, task.requester_id, task.user) & Q(background=False)
    used = (
        _tasks_started_today()
        .filter(counted)
        .aggregate(
            tasks=Count("pk"),
            tokens=Sum(F("input_tokens") + F("output_tokens") + F("reserved_tokens"), default=0),
            cost=Sum(F("known_cost") + F("reserved_cost"), default=0),
        )
    )
    shared = scope == Scope.ACCOUNT and bool(task.charged_user)
    code = "service_quota_used_up" if shared else "quota_used_up"
    if quota.daily_tasks and (not starting or used["tasks"] >= quota.daily_tasks):
        ahead = Task.objects.filter(
            counted, status=Status.QUEUED, started_at=None, created_at__lt=task.created_at
        )
        if shared:  # Tasks that wait for their own end user's quota take no place from other end users.
            ahead = ahead.exclude(Q(stop_reason=Reason.QUOTA_EXCEEDED) & ~Q(user=task.user))
        if days := (min(used["tasks"], quota.daily_tasks) + ahead.count()) // quota.daily_tasks:
            return because(code, limit=because("tasks", count=quota.daily_tasks)), days
    if quota.daily_tokens is not None and used["tokens"] >= quota.daily_tokens:
        return because(code, limit=in_tokens(quota.daily_tokens)), 1
    if quota.daily_cost is not None and used["cost"] >= quota.daily_cost:
        return because(code, limit=in_dollars(quota.daily_cost)), 1
    return None
