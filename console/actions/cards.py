"""Putting cards in the inbox. Each function takes a task that is locked."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from console.actions.changes import record
from console.models import Approval, Call, Task, ToolRule
from console.policy.lifecycle import Stop
from console.policy.questions import ANY_DECISION, YES_OR_NO, Decision, Question, Shape
from console.policy.values import digest, plain, shown

IN_DOUBT_DECISIONS = [Decision.RESPOND, Decision.APPROVE, Decision.REJECT]
_WHY = {
    Shape.VALUE: "The graph itself stopped to ask.",
    Shape.INBOX: "The graph itself stopped to ask.",
    Shape.BREAKPOINT: "The graph has a breakpoint here.",
    Shape.BATCHED: "The graph's own approval middleware asks about this tool.",
    Shape.PER_CALL: "The graph's own approval middleware asks about this tool.",
}


def record_call(task: Task, kind: str, call: Call, /, **data: Any) -> None:
    subject = "model" if call.kind == Call.Kind.MODEL else "tool"
    record(task, kind, call=call.pk, node=call.node, place=call.place, **{subject: call.name}, **data)


def ask_about_action(task: Task, call: Call, rule: ToolRule, reason: str) -> None:
    call.status = Call.Status.ASKED
    call.save()
    decisions = (
        ANY_DECISION if call.kind == Call.Kind.TOOL else [d for d in ANY_DECISION if d != Decision.EDIT]
    )
    _open(
        task,
        call,
        kind=Approval.Kind.ACTION,
        tool=call.name,
        args=call.args_in_force,
        schema=rule.schema,
        description=rule.description,
        reason=reason,
        decisions=decisions,
    )


def doubt(task: Task, call: Call, cause: str) -> None:
    """Ask a person whether an action that started, and has no result, took effect."""
    call.status = Call.Status.IN_DOUBT
    call.save()
    reason = (
        f"{call.name} started at {call.started_at:%Y-%m-%d %H:%M:%S} UTC on worker {call.worker}. {cause}"
    )
    record_call(task, "tool.in_doubt", call, reason=reason)
    decisions = [each for each in IN_DOUBT_DECISIONS if not (task.ended and each == Decision.APPROVE)]
    _open(
        task,
        call,
        kind=Approval.Kind.IN_DOUBT,
        tool=call.name,
        args=call.args_in_force,
        reason=reason,
        decisions=decisions,
    )


def doubt_unfinished_actions(task: Task, cause: str) -> None:
    started = task.calls.actions().filter(status=Call.Status.STARTED)
    # An idempotent action is left for the next run to repeat, if there is to be one.
    for call in started if task.ended else started.filter(repeatable=False):
        doubt(task, call, cause)


def ask_question(task: Task, question: Question, *, place: str, position: int, node: str) -> None:
    """Record a graph's own pause, once, however often its node runs."""
    call, new = task.calls.get_or_create(
        key=digest(place, "question", position),
        defaults={
            "kind": Call.Kind.QUESTION,
            "name": question.shape,
            "status": Call.Status.ASKED,
            "place": place,
            "position": position,
            "node": node,
        },
    )
    if not new or task.ended or question.shape == Shape.HAND_OVER:
        return
    is_action = question.shape in (Shape.BATCHED, Shape.PER_CALL)
    for card in question.cards:
        tool = shown(card.tool)[:200]
        rule = task.agent.rules.filter(kind=ToolRule.Kind.TOOL, name=tool).first()
        _open(
            task,
            call,
            kind=Approval.Kind.ACTION if is_action else Approval.Kind.QUESTION,
            shape=question.shape,
            tool=tool,
            args=plain(card.args),
            schema=plain(card.schema) or (rule.schema if rule else {}),
            description=card.description,
            reason=_WHY[question.shape],
            decisions=card.decisions,
        )


def ask_for_budget(task: Task, stop: Stop) -> None:
    call = task.calls.create(
        key=digest("budget", task.last_seq),
        kind=Call.Kind.QUESTION,
        name=Shape.BUDGET,
        status=Call.Status.ASKED,
    )
    _open(
        task,
        call,
        kind=Approval.Kind.BUDGET,
        shape=Shape.BUDGET,
        description="Approving gives the task its whole budget once more. Rejecting ends it with what it has so far.",
        reason=stop.detail,
        decisions=YES_OR_NO,
    )


def _open(task: Task, call: Call, *, description: str = "", reason: str, **fields: Any) -> None:
    card = Approval(task=task, call=call, description=shown(description), reason=shown(reason), **fields)
    # Only a person can say whether an action happened, so that card never expires.
    if task.agent.approval_expiry and card.kind != Approval.Kind.IN_DOUBT:
        card.expires_at = timezone.now() + timedelta(seconds=task.agent.approval_expiry)
    card.save()
    facts = {"kind": card.kind, "tool": card.tool, "args": card.args, "reason": card.reason}
    record(task, "approval.requested", approval=card.pk, call=call.pk, **facts)
