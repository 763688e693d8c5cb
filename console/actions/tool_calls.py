"""The tool gate's transactions, which classed nodes use too. Each function takes a task that is locked."""

from dataclasses import dataclass
from typing import Any

from console.actions import ledger
from console.actions.cards import ask_about_action, doubt, record_call
from console.actions.ledger import Ruling
from console.models import Call, Task, ToolRule
from console.policy import loops
from console.policy.levels import Level, Risk, Verdict, verdict, why_it_asks
from console.policy.lifecycle import WAIT, Reason, Stop, failure
from console.policy.values import shown

LOOP_WARNING = (
    "Warning: you have now made the same calls three times in a row. "
    "If you repeat them, the task will be stopped. Change your approach, or give your answer."
)


@dataclass(frozen=True)
class Definition:
    """What a tool says of itself."""

    description: str
    schema: dict[str, Any]


def begin(task: Task, draft: Call, definition: Definition, *, inside_action: bool) -> Ruling:
    """Check authority and record the start in one transaction, or say why the call does not start."""
    call = ledger.find(task, draft)
    if ledger.answers(task, call):
        return Ruling(call)
    if call.status == Call.Status.STARTED and not call.repeatable:
        doubt(task, call, "The database connection broke as it was starting.")
    if call.status in (Call.Status.ASKED, Call.Status.IN_DOUBT):
        return Ruling(call, WAIT)
    level = ledger.authority(task, inside_action=inside_action)
    if isinstance(level, Stop):
        return Ruling(call, level)

    rule = _rule(task, call, definition)
    if call.pk is None:
        if stop := _guard_against_loops(task, call):
            return Ruling(call, stop)
        task.tool_calls += 1
    elif call.status == Call.Status.APPROVED and _changed_since_asked(call, definition):
        detail = f"The arguments that {call.name} takes changed after it was approved, so it did not run."
        return Ruling(call, failure(Reason.AGENT_CHANGED, detail))
    return _judge(task, call, rule, level)


def _judge(task: Task, call: Call, rule: ToolRule, level: Level) -> Ruling:
    call.risk = rule.risk_in_force
    call.repeatable = rule.idempotent or call.risk == Risk.READ
    ruled = verdict(level, rule.risk_in_force)
    if ruled == Verdict.REFUSE:
        return _refuse(task, call, "forbidden", f"{call.name} is forbidden here. It was not carried out.")
    if call.is_action and not call.approved:
        call.approved = _spend_graphs_approval(task, call)
    if call.pk is None and not call.approved and (rejection := _earlier_rejection(task, call)):
        return _refuse(task, call, "rejected", rejection)
    if ruled == Verdict.ASK and not call.approved:
        ask_about_action(
            task, call, rule, why_it_asks(call.name, rule.risk_in_force, classed=bool(rule.risk))
        )
        return Ruling(call, WAIT)
    ledger.start(task, call)
    facts = {"risk": call.risk, "level": level, "verdict": "approved" if call.approved else "run"}
    record_call(task, "tool.started", call, args=call.args_in_force, **facts)
    return Ruling(call, timeout=rule.timeout_in_force)


def finish(task: Task, call: Call, result: bytes, to_show: Any) -> None:
    call.result, call.error_type, call.message = result, "", ""
    record_call(
        task, "tool.finished", call, result=to_show, duration_ms=ledger.close(task, call, Call.Status.DONE)
    )


def fail(task: Task, call: Call, error: BaseException, described: str, *, again: bool = False) -> None:
    call.error_type, call.message = f"{type(error).__module__}:{type(error).__qualname__}", shown(str(error))
    duration = ledger.close(task, call, Call.Status.NEW if again else Call.Status.FAILED)
    record_call(task, "tool.failed", call, error=described, duration_ms=duration)


def suspend(task: Task, call: Call) -> None:
    ledger.close(task, call, Call.Status.SUSPENDED)
    record_call(task, "tool.suspended", call)


def _rule(task: Task, call: Call, definition: Definition) -> ToolRule:
    rule, _ = ToolRule.objects.get_or_create(
        agent=task.agent, kind=call.kind, name=call.name, defaults=vars(definition)
    )
    # The card shows the tool as this worker has it, whatever was discovered at start-up.
    rule.description, rule.schema = definition.description, definition.schema
    return rule


def _changed_since_asked(call: Call, definition: Definition) -> bool:
    def takes(schema: dict[str, Any]) -> dict[str, Any]:
        return {
            name: isinstance(of, dict) and of.get("type") for name, of in schema.get("properties", {}).items()
        }

    asked = call.approvals.filter(kind="action").values_list("schema", flat=True).last()
    return asked is not None and takes(asked) != takes(definition.schema)


def _guard_against_loops(task: Task, call: Call) -> Stop | None:
    if call.kind != Call.Kind.TOOL:
        return None
    recent = task.calls.filter(kind=Call.Kind.TOOL).order_by("-id").values_list("digest", flat=True)
    match loops.judge([*reversed(recent[: loops.MEMORY]), call.digest]):
        case loops.Loop.STOP:
            return failure(Reason.LOOP_DETECTED, f"The agent kept repeating the same calls of {call.name}.")
        case loops.Loop.WARN:
            call.warning = LOOP_WARNING
    return None


def _spend_graphs_approval(task: Task, call: Call) -> bool:
    """A person who answered the graph's own question about this very call is not asked again."""
    card = task.approvals.filter(covers=call.digest).first()
    return card is not None and bool(task.approvals.filter(pk=card.pk).update(covers=""))


def _earlier_rejection(task: Task, call: Call) -> str | None:
    rejected = task.calls.filter(
        digest=call.digest, status=Call.Status.REFUSED, approvals__status__in=("rejected", "expired")
    )
    return rejected.values_list("message", flat=True).first()


def _refuse(task: Task, call: Call, why: str, message: str) -> Ruling:
    call.message = message
    ledger.close(task, call, Call.Status.REFUSED)
    record_call(task, "tool.refused", call, args=call.args_in_force, verdict=why, reason=message)
    return Ruling(call)
