"""Creating approvals. Each function takes a locked task."""

from typing import Any

from console import db
from console.actions.tasks.transactions import record_call_event, record_event
from console.db import clock
from console.models import Approval, Call, Task, ToolRule
from console.policy.causes import in_english
from console.policy.lifecycle import Stop
from console.policy.questions import (
    ANY_DECISION,
    YES_OR_NO,
    Answer,
    Decision,
    Question,
    Shape,
    describe_budget,
    resume_value,
)
from console.protocol.causes import NO_CAUSE, Cause, because
from console.protocol.records import EditableState
from console.protocol.values import digest, mask_secrets, to_masked_json
from console.queries import repeated_actions, rule_evaluation
from console.queries.recorded_calls import find_recorded_calls

IN_DOUBT_DECISIONS = [Decision.RESPOND, Decision.APPROVE, Decision.REJECT]
STOPPED_PARTWAY = because("stopped_partway")
DEFAULT_BUDGET = "default_budget"  # The name of the question that asks to extend limits that nobody set.
_CAUSE_BY_SHAPE = {
    Shape.VALUE: because("graph_asks"),
    Shape.INBOX: because("graph_asks"),
    Shape.ELICITATION: because("server_asks"),
    Shape.BREAKPOINT: because("breakpoint"),
    Shape.BATCHED: because("middleware_asks"),
    Shape.PER_CALL: because("middleware_asks"),
}


def request_action_approval(
    task: Task,
    call: Call,
    rule: ToolRule,
    cause: Cause,
    earlier_call: Call | None = None,
) -> None:
    call.status = Call.Status.ASKED
    db.update(call) if call.pk else db.insert(call, needs_id=True)
    # The others' arguments only describe what has been built already, and perhaps signed.
    editable = call.kind == Call.Kind.TOOL and bool(not call.via or call.tool_call_id)
    decisions = [each for each in ANY_DECISION if editable or each != Decision.EDIT]
    _create_approval(
        task,
        call,
        kind=Approval.Kind.ACTION,
        tool=call.name,
        args=call.args_in_force,
        schema=rule.schema,
        description=rule.description,
        cause=cause,
        earlier_call=earlier_call,
        decisions=decisions,
    )


def mark_in_doubt(task: Task, call: Call, cause: Cause) -> None:
    """Ask a person whether an action that started but has no result took effect."""
    call.status = Call.Status.IN_DOUBT
    call.save()
    cause = (
        because("started", tool=call.name, at=f"{call.started_at:%Y-%m-%d %H:%M:%S}", worker=call.worker)
        + cause
    )
    record_call_event(task, "tool.in_doubt", call, reason=in_english(cause), cause=cause.sentences)
    decisions = [each for each in IN_DOUBT_DECISIONS if not (task.ended and each == Decision.APPROVE)]
    _create_approval(
        task,
        call,
        kind=Approval.Kind.IN_DOUBT,
        tool=call.name,
        args=call.args_in_force,
        cause=cause,
        decisions=decisions,
    )


def mark_unfinished_in_doubt(task: Task, cause: Cause) -> None:
    unfinished, doubted = (Call.Status.STARTED, Call.Status.SUSPENDED), set()
    for call in Call.objects.actions().filter(task=task.pk, status__in=unfinished):
        # An idempotent action is left for the next run to repeat, unless the task has ended.
        cut_off = call.status == Call.Status.STARTED and (task.ended or not call.repeatable)
        if not (cut_off or call.stopped_partway):
            continue
        if call.covered and call.place in doubted:
            # It runs again only if a person has its wrapper run again.
            call.status = Call.Status.NEW
            call.save(update_fields=["status"])
            record_call_event(task, "tool.suspended", call)
        else:
            mark_in_doubt(task, call, cause if cut_off else STOPPED_PARTWAY)
        doubted.add(call.key)


def ask_question(
    task: Task,
    question: Question,
    *,
    place: str,
    position: int,
    node: str,
    state: EditableState | None = None,
    interrupt: dict[str, Any] | None = None,
) -> None:
    """Record a graph's own interrupt once, however often its node reruns. A client is shown `interrupt`."""
    args: dict[str, Any] = (
        {"state": state.values, "keys": state.keys, "reducers": state.reducers} if state else {}
    )
    if interrupt and task.client:
        args["interrupt"] = interrupt
    call, created = task.calls.get_or_create(
        key=digest(place, "question", position),
        defaults={
            "kind": Call.Kind.QUESTION,
            "name": question.shape,
            "status": Call.Status.ASKED,
            "place": place,
            "position": position,
            "node": node,
            "superstep": state.superstep[:12] if state else "",
            "args": to_masked_json(args) or None,
        },
    )
    if not created or task.ended or question.shape == Shape.HAND_OVER:
        return
    if not task.live and _answer_in_shadow(task, call, question):
        return
    is_action = question.shape in (Shape.BATCHED, Shape.PER_CALL)
    for request in question.requests:
        tool = mask_secrets(request.tool)[:200]
        rule = task.agent.rules.filter(kind=ToolRule.Kind.TOOL, name=tool).first()
        _create_approval(
            task,
            call,
            kind=Approval.Kind.ACTION if is_action else Approval.Kind.QUESTION,
            shape=question.shape,
            tool=tool,
            args=to_masked_json(request.args),
            schema=to_masked_json(request.schema) or (rule.schema if rule else {}),
            description=request.description,
            cause=_CAUSE_BY_SHAPE[question.shape],
            decisions=request.decisions,
        )


def request_budget_approval(task: Task, stop: Stop) -> None:
    """Branches that run out together share one approval."""
    if task.approvals.pending().filter(kind=Approval.Kind.BUDGET).exists():
        return
    call = task.calls.create(
        key=digest("budget", task.last_seq),
        kind=Call.Kind.QUESTION,
        name=DEFAULT_BUDGET if stop.by_default else Shape.BUDGET,
        status=Call.Status.ASKED,
    )
    _create_approval(
        task,
        call,
        kind=Approval.Kind.BUDGET,
        shape=Shape.BUDGET,
        description=in_english(describe_budget(by_default=stop.by_default)),
        cause=stop.cause,
        decisions=YES_OR_NO,
    )


def _answer_in_shadow(task: Task, call: Call, question: Question) -> bool:
    """Answer without a person, and return whether that was possible.

    A recorded answer is used if there is one. Otherwise a request for permission is granted, since a shadow
    task performs nothing.
    """
    if answered := find_recorded_calls(task, key=call.key, name=call.name, status=Call.Status.ANSWERED):
        call.value = answered[0].value
    elif question.shape != Shape.VALUE and all(
        Decision.APPROVE in request.decisions for request in question.requests
    ):
        granted = [
            Answer(Decision.APPROVE, request.tool, to_masked_json(request.args))
            for request in question.requests
        ]
        call.value = resume_value(question.shape, granted)
    else:
        return False
    call.status = Call.Status.ANSWERED
    call.save()
    return True


def _describe_original_actions(task: Task, approval: Approval) -> Cause:
    """Describe the original task's actions, which an operator must know to approve in a live fork."""
    done = list(Call.objects.performed().filter(task__in=[each for each in task.lineage() if each.live]))
    if not done:
        return because("original_did_nothing")
    same = repeated_actions.was_performed(done, approval.tool, approval.args)
    warning = because("original_did_this") if same else NO_CAUSE
    return warning + because("original_performed", calls=repeated_actions.list_calls(done))


def set_cause(approval: Approval, cause: Cause) -> None:
    approval.reason, approval.cause = mask_secrets(in_english(cause)), to_masked_json(cause.sentences)
    approval.repeat = repeated_actions.repeat_of(cause)


def _create_approval(task: Task, call: Call, *, description: str = "", cause: Cause, **fields: Any) -> None:
    task.lease_cache.only_reads = task.lease_cache.none_pending = False
    approval = Approval(
        task=task, call=call, description=mask_secrets(description), created_at=clock.now(), **fields
    )
    approval.fingerprint = task.fingerprint
    judgement = rule_evaluation.evaluate_approval(task, approval)
    rule_evaluation.apply_terms(approval, task, judgement.rule if judgement else None)
    # Only the gate's own approval is sure to carry the tool's schema, which holds the defaults.
    has_tool_schema = approval.shape == Shape.GATE and approval.schema
    if not has_tool_schema and (tool := rule_evaluation.governing_tool(task, approval)):
        approval.tool_schema = tool.schema
    if task.origin_seq is not None and approval.kind == Approval.Kind.ACTION:
        cause += _describe_original_actions(task, approval)
    set_cause(approval, cause)
    approval.requester_id = task.requester_id
    db.insert(approval, needs_id=True)
    data = {"kind": approval.kind, "tool": approval.tool, "args": approval.args, "reason": approval.reason}
    data["cause"] = approval.cause
    if approval.shape == Shape.BREAKPOINT:
        data["breakpoint"] = True
    record_event(task, "approval.requested", approval=approval.pk, call=call.pk, **data)
