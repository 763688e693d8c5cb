"""A task's budget. Each function takes a locked task, or only reads the task."""

from decimal import Decimal

from console.actions.tasks.transactions import record_limit
from console.models import Agent, Task, ToolRule
from console.policy.lifecycle import Reason, Status, Stop
from console.protocol.causes import NO_CAUSE, Cause, because

# A default running time is enforced at the gates, where the run can wait. This is for code that reaches none.
_GRACE_SECONDS = 600
# An action that stopped halfway to ask would be left in doubt. It may use this many times a default limit to finish.
_ACTION_LEEWAY = 10


def asks_for_more(task: Task, stop: Stop) -> bool:
    """Whether a person is asked for a larger budget, in place of this stop."""
    if stop.reason not in (Reason.BUDGET_EXCEEDED, Reason.STEP_LIMIT) or task.background or task.ended:
        return False
    return stop.by_default or (task.live and task.agent.over_budget == Agent.OverBudget.ASK)


def before_model_call(
    task: Task, tokens: int, cost: Decimal | None, *, counts: bool = True, inside_action: bool = False
) -> Stop | None:
    """`tokens` and `cost` are estimates for the prompt. Reservations of calls in flight count as used.

    Without `counts`, the call is not one of the budget's model calls.
    """
    if (dollars := task.cost_limit) is not None:
        if task.known_cost + task.reserved_cost + (cost or 0) > dollars:
            return _exceeded(in_dollars(dollars))
        if cost is None and task.cost is not None:
            task.cost = None  # So a call that waits for its provider records this only once.
            record_limit(task, "cost", because("unpriced_budget"))
    needed = {"model_calls": task.model_calls + counts, "tokens": task.tokens + task.reserved_tokens + tokens}
    leeway = _ACTION_LEEWAY if inside_action else 1
    return _first_exceeded(task, leeway, tokens, **needed, seconds=task.running_seconds)


def before_tool_call(task: Task, rule: ToolRule) -> Stop | None:
    if rule.max_calls is not None:
        limit = rule.max_calls * task.allowances
        if task.calls.filter(kind=rule.kind, name=rule.name).without_checks().count() >= limit:
            return _exceeded(because("tool_calls", count=limit, tool=rule.name))
    return _first_exceeded(task, seconds=task.running_seconds)


def before_step(task: Task, steps_so_far: int) -> Stop | None:
    return _first_exceeded(task, steps=steps_so_far + 1)


def while_running(task: Task, seconds: float) -> Stop | None:
    return _first_exceeded(
        task, seconds=seconds - (0 if task.agent.has_budget_of("seconds") else _GRACE_SECONDS)
    )


def in_dollars(amount: Decimal) -> Cause:
    return because("dollars", amount=f"{amount.normalize():f}")


def in_tokens(count: int) -> Cause:
    return because("tokens", count=count, amount=f"{count:,}")


def _exceeded(
    limit: Cause, reason: Reason = Reason.BUDGET_EXCEEDED, note: Cause = NO_CAUSE, *, by_default: bool = False
) -> Stop:
    # These are checked with an estimate for the next call, so some of them are still left.
    code = "would_exceed" if limit.codes <= {"tokens", "dollars"} else "over_budget"
    return Stop(Status.FAILED, reason, because(code, limit=limit) + note, by_default=by_default)


def _first_exceeded(task: Task, leeway: int = 1, call_tokens: int = 0, /, **needed: float) -> Stop | None:
    """A limit that someone set comes first, since more of the others would not help.

    `leeway` multiplies only the default limits. `call_tokens` is the next call's share of the tokens needed.
    """
    budget = task.budget._asdict()
    over = [part for part, amount in needed.items() if amount > budget[part]]
    over = [part for part in over if task.agent.has_budget_of(part) or needed[part] > budget[part] * leeway]
    if not over:
        return None
    part = max(over, key=task.agent.has_budget_of)
    limit = in_tokens(budget[part]) if part == "tokens" else because(part, count=budget[part])
    reason = Reason.STEP_LIMIT if part == "steps" else Reason.BUDGET_EXCEEDED
    note = because("call_estimate", tokens=in_tokens(call_tokens)) if part == "tokens" else NO_CAUSE
    return _exceeded(limit, reason, note, by_default=not task.agent.has_budget_of(part))
