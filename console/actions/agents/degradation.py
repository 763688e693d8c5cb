"""Lowers a level when a rule's metric crosses its threshold."""

from datetime import datetime, timedelta

from django.db.models import Count, Q, Sum
from django.template.defaultfilters import pluralize

from console.actions.agents.levels import lock_level, set_level
from console.db import clock
from console.db.short_transactions import short_transaction
from console.models import Approval, Call, DegradationRule, LevelChange, Task
from console.policy.levels import Level
from console.policy.lifecycle import Status
from console.queries.access import SYSTEM

Metric = DegradationRule.Metric


def degrade_if_due() -> None:
    for rule in DegradationRule.objects.select_related("agent").order_by("drop_to"):
        changes = LevelChange.objects.filter(agent=rule.agent)
        last = changes.first()
        if (last.level if last else Level.L3) <= rule.drop_to:
            continue
        # Ignore what happened before a person last set the level, so that it cannot undo their change.
        last_manual_change = changes.exclude(by=SYSTEM.username).values_list("at", flat=True).first()
        minutes = 60 if rule.metric == Metric.HOURLY_SPEND else rule.window_minutes
        since = clock.now() - timedelta(minutes=minutes)
        if reason := _breach_reason(rule, max(since, last_manual_change or since)):
            with short_transaction():
                lock_level(rule.agent_id)
                if changes.first() == last:  # Otherwise another worker, or a person, changed it first.
                    set_level(
                        rule.drop_to, reason, actor=SYSTEM, agent_name=rule.agent.name if rule.agent else None
                    )


def _breach_reason(rule: DegradationRule, since: datetime) -> str | None:
    of_agent = Q(task__agent=rule.agent) if rule.agent else Q()
    calls = Call.objects.filter(of_agent, kind=Call.Kind.MODEL, finished_at__gte=since)
    if rule.metric == Metric.HOURLY_SPEND:
        spent = calls.aggregate(cost=Sum("cost", default=0))["cost"]
        over = spent > rule.threshold
        return (
            f"Automatic: ${spent:.2f} was spent within an hour, over the ${rule.threshold:g} set."
            if over
            else None
        )
    if rule.metric == Metric.PROVIDER_ERRORS:
        what, counts = (
            "model requests failed",
            calls.aggregate(bad=Sum("errors", default=0), all=Sum("tries", default=0)),
        )
    elif rule.metric == Metric.TASK_FAILURES:
        tasks = (
            Task.objects.live().filter(ended_at__gte=since, answered_by="").exclude(status=Status.CANCELLED)
        )
        tasks = tasks.filter(agent=rule.agent) if rule.agent else tasks
        what, counts = (
            "tasks failed",
            tasks.aggregate(bad=Count("pk", filter=Q(status=Status.FAILED)), all=Count("pk")),
        )
    else:
        approvals = Approval.objects.filter(of_agent, kind=Approval.Kind.ACTION, decided_at__gte=since)
        approvals = approvals.filter(status__in=Approval.STATUS_AFTER.values())
        rejected = Q(status=Approval.Status.REJECTED)
        what, counts = (
            "actions were rejected",
            approvals.aggregate(bad=Count("pk", filter=rejected), all=Count("pk")),
        )
    if counts["all"] < rule.min_samples or 100 * counts["bad"] <= rule.threshold * counts["all"]:
        return None
    return (
        f"Automatic: {counts['bad']} of {counts['all']} {what} within {rule.window_minutes} "
        f"minute{pluralize(rule.window_minutes)}, over the {rule.threshold:g}% set."
    )
