"""Whether what stopped a task still stands: its budget may have been raised since, and so may the level."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from console.models import Agent, Task, ToolRule
from console.models.level import global_level
from console.policy.budgets import Budget
from console.policy.levels import Level
from console.policy.lifecycle import Reason


def retry_effect(task: Task) -> str:
    """Say what a retry of a failed task would do."""
    goes_on = _("Goes on from where it stopped.")
    if task.stop_reason not in (Reason.BUDGET_EXCEEDED, Reason.STEP_LIMIT):
        return goes_on
    if not task.stop_cause:  # An older version did not record which limit it was.
        return _("It stops again, unless the agent's budget has been raised since.")
    if not (limit := (_parameters(task, "over_budget") or _parameters(task, "would_exceed")).get("limit")):
        return goes_on
    part, spent = limit[0]["code"], limit[0]["params"]
    now = _limit_now(task, part, spent)
    if now is None or now > Decimal(spent["count"] if "count" in spent else spent["amount"]):
        return _("The budget has been raised since. It goes on from where it stopped.")
    is_default = part in Budget._fields and not task.agent.has_budget_of(part)
    if not task.background and (is_default or (task.live and task.agent.over_budget == Agent.OverBudget.ASK)):
        return _("It asks for more budget again.")
    return _("An admin must raise the agent's budget first.")


def _limit_now(task: Task, part: str, spent: dict[str, Any]) -> Decimal | int | None:
    if part in Budget._fields:
        return getattr(task.budget_now, part)
    if part == "dollars":
        return task.cost_limit_now
    limits = ToolRule.objects.filter(agent=task.agent_id, name=spent["tool"]).exclude(max_calls=None)
    limit = limits.values_list("max_calls", flat=True).first()
    return None if limit is None else limit * task.allowances


def still_at_l1(tasks: Iterable[Task]) -> set[Task]:
    """Return those that cannot go back to their agent yet."""
    all_off = global_level() == Level.L1
    off = set(Agent.objects.filter(level=Level.L1).values_list("name", flat=True))
    return {
        task
        for task in tasks
        if all_off or off & {task.agent.name, _parameters(task, "member_at_l1").get("member")}
    }


def _parameters(task: Task, code: str) -> dict[str, Any]:
    for sentence in task.stop_cause or []:
        match sentence:  # A viewer's may be redacted.
            case {"code": found, "params": dict(parameters)} if found == code:
                return parameters
    return {}
