"""What a decided approval does to its call and its task. Each function takes a locked task."""

from typing import Any

from console import db
from console.actions.approvals.approval_requests import DEFAULT_BUDGET
from console.actions.audit import Erasable, audit
from console.actions.tasks.transactions import has_pending_approvals, record_event, set_status
from console.db import clock
from console.models import Approval, Call, Task
from console.policy import questions
from console.policy.lifecycle import Reason, Status, Stop, failure
from console.policy.questions import Decision, Shape
from console.policy.roles import Verb
from console.protocol.causes import because, stored_cause, verbatim
from console.protocol.values import digest
from console.queries.access import Actor, can
from console.queries.large_values import whole
from console.queries.tool_sessions import lost_sessions


def finalize(
    task: Task, approval: Approval, status: Approval.Status, actor: Actor, *, covers: bool = True
) -> None:
    """Without `covers`, approving a graph's own question about a tool leaves that tool's gate to decide."""
    approval.status, approval.decided_by, approval.decided_at = status, actor.username, clock.now()
    if (
        covers
        and approval.shape != Shape.GATE
        and approval.tool
        and can(actor, Verb.DECIDE)
        and approval.decision in (Decision.APPROVE, Decision.EDIT)
    ):
        approval.covers = digest(approval.tool, whole(approval.args_in_force, task.thread_id))
    approval.session_lost = bool(approval.call.session) and approval.pk in lost_sessions([approval])
    others_pending = has_pending_approvals(task, besides=approval.pk)
    db.update(approval)
    data = {
        "tool": approval.tool,
        "args": approval.edited_args,
        "message": approval.message,
        "value": approval.value,
    }
    if approval.needed > 1:
        data["votes"] = approval.votes
    if approval.edited_by:
        data["edited_by"] = approval.edited_by
    if approval.decided_with:
        data["decided_with"] = approval.decided_with
    record_event(
        task, f"approval.{status}", approval=approval.pk, call=approval.call_id, by=actor.username, **data
    )
    audit_decision(f"approval.{approval.status_for_decider}", approval, actor, data)

    if approval.shape == Shape.GATE:
        _apply_decision_to_call(approval, approval.call)
    else:
        _answer_question(approval.call)
    db.update(approval.call, ["status", "approved", "edited_args", "value", "message"])
    if task.ended:
        return
    if approval.kind == Approval.Kind.BUDGET and approval.decision == Decision.APPROVE:
        task.extensions += approval.call.name == DEFAULT_BUDGET
        task.allowances += approval.call.name != DEFAULT_BUDGET
    if approval.kind == Approval.Kind.BUDGET and approval.decision == Decision.REJECT:
        cause = stored_cause(approval.cause, approval.reason) + because("no_more_budget")
        set_status(task, failure(Reason.BUDGET_EXCEEDED, cause), by=actor.username)
    elif approval.decision == Decision.REJECT and approval.rejection_ends_task:
        why = because("not_decided") if status == Approval.Status.EXPIRED else verbatim(approval.message)
        cause = because("rejected", by=actor.username) + why
        set_status(task, Stop(Status.CANCELLED, Reason.REJECTED, cause), by=actor.username)
    elif task.status == Status.WAITING and not others_pending:
        set_status(task, Stop(Status.QUEUED))


def audit_decision(action: str, approval: Approval, actor: Actor, data: dict[str, Any]) -> None:
    defaults = {"defaults": known_defaults} if (known_defaults := approval.known_defaults) else {}
    personal = {key: value for key, value in data.items() if key in ("args", "message", "value")}
    content = Erasable({"asked": approval.args, **personal, **defaults}, task=approval.task_id)
    rest = {key: value for key, value in data.items() if key not in personal}
    audit(action, approval, content, actor=actor, task=approval.task_id, **rest)


def _apply_decision_to_call(approval: Approval, call: Call) -> None:
    in_doubt = approval.kind == Approval.Kind.IN_DOUBT
    if approval.decided_with:
        # Nobody has seen this call, so its gate judges it anew: the level or the grant may change until then.
        call.status = Call.Status.NEW
    elif approval.decision in (Decision.APPROVE, Decision.EDIT):
        call.status, call.approved = Call.Status.APPROVED, True
        if approval.decision == Decision.EDIT:
            call.edited_args = approval.edited_args
    elif approval.decision == Decision.RESPOND:
        call.status, call.value = Call.Status.ANSWERED, approval.value
        call.message = (
            approval.message or "A person confirmed that this call took effect. Its result was lost."
        )
    else:
        what = "found that this call did not take effect" if in_doubt else "rejected this call"
        why = f" Reason: {approval.message}" if approval.message else ""
        call.status = Call.Status.REFUSED
        call.message = f"A person {what}. It was not carried out; do not try it again.{why}"


def _answer_question(call: Call) -> None:
    approvals = list(call.approvals.all())
    if all(approval.status != Approval.Status.PENDING for approval in approvals):
        answers = [
            questions.Answer(
                approval.decision, approval.tool, approval.args_in_force, approval.message, approval.value
            )
            for approval in approvals
        ]
        call.status, call.value = Call.Status.ANSWERED, questions.resume_value(approvals[0].shape, answers)
