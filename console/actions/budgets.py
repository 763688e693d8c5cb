"""A task's budget. Each function takes a task that is locked, or only reads the one it is given."""

from decimal import Decimal

from console.actions.changes import note_limit
from console.models import Task, ToolRule
from console.policy.lifecycle import Reason, Stop, failure


def _spent(limit: object, what: str, reason: Reason = Reason.BUDGET_EXCEEDED) -> Stop:
    return failure(reason, f"The task has used up its budget of {limit} {what}.")


def before_model_call(task: Task, tokens: int, cost: Decimal | None) -> Stop | None:
    """`tokens` and `cost` are estimates for the prompt. What calls in flight have reserved counts as used."""
    agent, times = task.agent, task.allowances
    if task.model_calls >= agent.budget_model_calls * times:
        return _spent(agent.budget_model_calls * times, "model calls")
    if task.tokens + task.reserved_tokens + tokens > agent.budget_tokens * times:
        return _spent(f"{agent.budget_tokens * times:,}", "tokens")
    if agent.budget_cost is not None:
        if task.known_cost + task.reserved_cost + (cost or 0) > agent.budget_cost * times:
            return _spent(f"{(agent.budget_cost * times).normalize():f}", "US dollars")
        if cost is None and task.cost is not None:
            task.cost = None  # So that a call which waits for its provider says this only once.
            note_limit(
                task,
                "cost",
                "This model's price is unknown, so the money budget cannot count it. Add a price.",
            )
    return None


def before_tool_call(task: Task, rule: ToolRule) -> Stop | None:
    if rule.max_calls is None:
        return None
    limit = rule.max_calls * task.allowances
    made = task.calls.filter(kind=rule.kind, name=rule.name).count()
    return _spent(limit, f"calls of {rule.name}") if made >= limit else None


def before_step(task: Task, steps_taken: int) -> Stop | None:
    limit = task.agent.budget_steps * task.allowances
    return _spent(limit, "steps", Reason.STEP_LIMIT) if steps_taken >= limit else None


def while_running(task: Task, seconds: float) -> Stop | None:
    limit = task.agent.budget_seconds * task.allowances
    return _spent(limit, "seconds of running time") if seconds >= limit else None
