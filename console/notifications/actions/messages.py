"""Builds the text of notifications. Their readers may have no role at all, so everything is redacted."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from console.models import Approval, Event, LevelChange, Rollout, Schedule, Task
from console.notifications.actions.outcome import link_to
from console.policy.chat_text import one_line
from console.policy.invisible import reveal_invisible
from console.policy.levels import Level
from console.policy.lifecycle import Reason
from console.protocol.records import Via
from console.protocol.values import as_text
from console.queries.people import is_person
from console.queries.redaction import redact, redactor

_MAX_ARGUMENTS = 6
_MAX_CAUSES = 8
_COMPUTED_PLACEHOLDER = "(worked out as the tool runs)"


@dataclass(frozen=True)
class Message:
    title: str
    text: str
    path: str
    tone: str  # One of Apprise's: info, warning or failure.


@dataclass(frozen=True)
class FailureMessage(Message):
    # Its line in a summary. That outlives the erasure of any one task, so this quotes nothing of it.
    cause: str


def _build_message(title: str, facts: dict[str, Any], path: str, tone: str) -> Message:
    # Redact before truncating: half a credit card number would not be recognised.
    mask = redactor()
    lines = (f"{name}: {one_line(reveal_invisible(mask(fact)), 400)}" for name, fact in facts.items() if fact)
    return Message(one_line(reveal_invisible(mask(title)), 150), "\n".join(lines), path, tone)


def _format_arguments(args: Any) -> str:
    def format_value(value: Any) -> str:
        return one_line(reveal_invisible(as_text(value)), 100)

    args = redact(args)
    if not isinstance(args, dict):
        return "" if args is None else format_value(args)
    pairs = [f"{name} = {format_value(value)}" for name, value in list(args.items())[:_MAX_ARGUMENTS]]
    return ", ".join(pairs) + (", …" if len(args) > _MAX_ARGUMENTS else "")


def _request_facts(task: Task) -> dict[str, str]:
    return {"For": task.requester.username if is_person(task.requester) else "", "Request": task.title}


def approval_message(task: Task, approval: Approval, *, escalated: bool) -> Message:
    in_doubt = approval.kind == Approval.Kind.IN_DOUBT
    if in_doubt:
        title = f"In doubt: did {task.agent}'s {approval.tool} happen?"
    elif approval.kind == Approval.Kind.BUDGET:
        title = f"{task.agent} asks for more budget"
    elif approval.call.via in (Via.COMMAND, Via.HTTP, Via.MAIL):  # Their names begin with a verb.
        title = f"{task.agent} wants to {approval.tool}"
    elif approval.call.via == Via.WRITE:
        title = f"{task.agent} wants to write data in the node {approval.tool}"
    else:
        title = (
            f"{task.agent} wants to run {approval.tool}" if approval.tool else f"{task.agent} has a question"
        )
    facts = {
        "Arguments" if approval.tool else "Question": _format_arguments(approval.args_in_force),
        "Defaults": _format_arguments(
            approval.known_defaults | dict.fromkeys(approval.computed_defaults, _COMPUTED_PLACEHOLDER)
        ),
        "Edited by": approval.edited_by,
        "Why": approval.reason,
        "Beware": task.restored_from
        and "The task was restored from a backup, and may have done this already.",
        "Fork": task.origin_seq and "This is a live fork of an earlier task.",
        **_request_facts(task),
        "Expires": approval.expires_at and f"{approval.expires_at:%Y-%m-%d %H:%M} UTC",
    }
    title = f"Escalated to {approval.escalate_to}: {title}" if escalated else title
    return _build_message(
        title, facts, f"/admin/approvals/{approval.pk}/", "failure" if in_doubt else "warning"
    )


def failure_message(task: Task) -> Message:
    reason = Reason(task.stop_reason or Reason.ERROR).label
    facts = {"Why": task.stop_detail or reason, **_request_facts(task)}
    message = _build_message(f"A task of {task.agent} failed", facts, f"/admin/tasks/{task.pk}/", "failure")
    return FailureMessage(**vars(message), cause=f"{task.agent} ({reason})")


def burst_message(causes: Counter[str], first: datetime, last: datetime) -> Message:
    named = dict(causes.most_common(_MAX_CAUSES))
    facts = {
        **{one_line(reveal_invisible(cause), 150): str(count) for cause, count in named.items()},
        "Other causes": (rest := causes.total() - sum(named.values())) and str(rest),
        "When": f"{first:%Y-%m-%d %H:%M:%S} to {last:%H:%M:%S} UTC",
    }
    return _build_message(f"{causes.total():,} tasks failed", facts, "/admin/tasks/failures/", "failure")


def level_message(change: LevelChange) -> Message:
    title = f"{change.agent or 'All agents'}: level {change.previous} → {change.level}"
    tone = "info" if change.level == Level.L3 else "warning"
    return _build_message(title, {"By": change.by, "Why": change.reason}, "/admin/", tone)


def schedule_message(schedule: Schedule, problem: str) -> Message:
    path = f"/admin/console/schedule/{schedule.pk}/change/"
    return _build_message(f"The schedule “{schedule}” did not run", {"Why": problem}, path, "failure")


def rollback_message(canary: Rollout) -> Message:
    path = f"/admin/releases/agents/{canary.agent_id}/?version={canary.candidate.number}"
    return _build_message(f"The {canary} was rolled back", {"Why": canary.reason}, path, "failure")


def webhook_payload(task: Task, event: Event) -> dict[str, Any]:
    mask = redactor()
    pending = task.approvals.pending().values("id", "kind", "tool") if event.kind == "task.waiting" else ()
    data = {
        "id": str(task.pk),
        "agent": task.agent.name,
        "thread": str(task.thread_id),
        "status": event.kind.removeprefix("task."),
        "seq": event.seq,
        "answer": mask(task.answer) or None,
        "stop_reason": event.data.get("stop_reason"),
        "stop_detail": mask(event.data.get("detail")),
        "approvals": [
            {**one, "tool": one["tool"] or None, "url": link_to(f"/admin/approvals/{one['id']}/")}
            for one in pending
        ],
    }
    return {"type": event.kind, "timestamp": event.at.isoformat(), "data": data}
