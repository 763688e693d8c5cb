"""Deciding an approval. The decision is written to the ledger, where the gate reads it."""

from contextlib import suppress
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from console.actions.approvals.approval_requests import DEFAULT_BUDGET
from console.actions.approvals.decision_input import NO_VALUE, store_input
from console.actions.audit import Erasable, audit
from console.actions.tasks.transactions import lock_task, pending_approvals, record_event, set_status
from console.db import clock
from console.errors import Conflict, Forbidden, Invalid, NotFound
from console.models import Approval, Call, Task
from console.policy import questions
from console.policy.levels import Risk
from console.policy.lifecycle import Reason, Status, Stop, failure
from console.policy.questions import Decision, Shape
from console.policy.roles import Verb
from console.protocol.values import digest, sanitize_text, sanitize_value
from console.queries import rule_evaluation
from console.queries.access import SYSTEM, Actor, approvals_for, can, may_answer, require
from console.queries.tool_sessions import lost_sessions


def decide(
    approval_id: int,
    decision: str,
    *,
    actor: Actor,
    args: Any = None,
    message: str = "",
    value: Any = NO_VALUE,
    revision: int | None = None,
) -> Approval:
    """Record a decision.

    The approval stays pending if it needs more votes. `revision` is the revision of the approval that the
    person saw.
    """
    task_id = approvals_for(actor).filter(pk=approval_id).values_list("task", flat=True).first()
    if task_id is None:
        raise NotFound(_("There is no such approval."))
    if not can(actor, Verb.DECIDE) and not may_answer(actor, Approval.objects.get(pk=approval_id)):
        require(actor, Verb.DECIDE)
    expire_approvals(Approval.objects.filter(pk=approval_id))
    # Two operators can click together; the lock makes the slower one see the first decision.
    with lock_task(Task.objects.filter(pk=task_id)) as task:
        approval = task.approvals.select_related("call").get(pk=approval_id)
        if approval.status != Approval.Status.PENDING:
            raise Conflict(_not_pending_message(approval))
        _check_revision(approval, decision, args, revision)
        store_input(
            approval, decision, sanitize_value(args), sanitize_text(message).strip(), sanitize_value(value)
        )
        if decision in (Decision.APPROVE, Decision.EDIT):
            _vote(task, approval, actor, edited=decision == Decision.EDIT)
        else:
            finalize(task, approval, Approval.STATUS_AFTER[Decision(decision)], actor)
    return approval


def expire_approvals(queryset: QuerySet[Approval] | None = None) -> None:
    approvals = Approval.objects.all() if queryset is None else queryset
    overdue = approvals.filter(status=Approval.Status.PENDING, expires_at__lte=clock.now())
    for approval_id, task_id in overdue.values_list("pk", "task"):
        with suppress(Approval.DoesNotExist), lock_task(Task.objects.filter(pk=task_id)) as task:
            approval = overdue.select_related("call").get(pk=approval_id)
            approval.message = "Nobody decided in time."
            finalize(task, approval, Approval.Status.EXPIRED, SYSTEM)


def escalate_approvals() -> None:
    due = Approval.objects.pending().filter(escalates_at__lte=clock.now())
    for approval_id, task_id in due.values_list("pk", "task"):
        with suppress(Approval.DoesNotExist), lock_task(Task.objects.filter(pk=task_id)) as task:
            approval = due.get(pk=approval_id)
            approval.escalates_at, approval.groups = (
                None,
                approval.groups and [*approval.groups, approval.escalate_to],
            )
            approval.save()
            record_event(
                task,
                "approval.escalated",
                approval=approval.pk,
                call=approval.call_id,
                tool=approval.tool,
                group=approval.escalate_to,
            )
            audit("approval.escalated", approval, actor=SYSTEM, task=task.pk, group=approval.escalate_to)


def rename_approver(user: User) -> None:
    """Update the user's name on pending approvals that they have voted on or are barred from."""

    def renamed(names: list[str], ids: list[Any]) -> list[str]:
        return [user.username if id == user.pk else name for name, id in zip(names, ids, strict=True)]

    pending = Approval.objects.pending()
    for pk, task_id, voters, barred in pending.values_list("pk", "task", "voter_ids", "barred_ids"):
        if user.pk in (*voters, *barred):
            with suppress(NotFound, Approval.DoesNotExist), lock_task(Task.objects.filter(pk=task_id)):
                approval = pending.get(pk=pk)
                approval.votes = renamed(approval.votes, approval.voter_ids)
                approval.barred = renamed(approval.barred, approval.barred_ids)
                approval.save(update_fields=["votes", "barred"])


def _not_pending_message(approval: Approval) -> str:
    names = {"status": Approval.Status(approval.status_for_decider).label.lower(), "by": approval.decided_by}
    if approval.decided_by:
        return _("This approval is no longer pending: it was %(status)s by %(by)s.") % names
    return _("This approval is no longer pending: it was %(status)s.") % names


def _check_revision(approval: Approval, decision: str, args: Any, revision: int | None) -> None:
    """A vote covers only the arguments that the person saw, so refuse it if they were edited since."""
    is_current = approval.revision == (revision or 0) or (
        decision == Decision.APPROVE and args == approval.args_in_force
    )
    if decision in (Decision.APPROVE, Decision.EDIT) and not is_current:
        raise Conflict(
            _("Someone has edited the arguments. Read the approval again: it is at revision %(revision)s.")
            % {"revision": approval.revision}
        )


def _vote(task: Task, approval: Approval, actor: Actor, *, edited: bool) -> None:
    if reason := rule_evaluation.ineligibility_reason(approval, actor):
        raise Forbidden(reason)
    if edited:
        judgement = rule_evaluation.evaluate_approval(task, approval)
        if judgement and judgement.risk == Risk.FORBIDDEN:
            raise Invalid(
                _("With these arguments it would be refused. %(why)s") % {"why": judgement.why}, field="args"
            )
        rule_evaluation.apply_terms(approval, task, judgement.rule if judgement else None)
        approval.edited_by = actor.username
    elif rule_evaluation.voter_id(actor) in approval.voter_ids:
        raise Conflict(str(rule_evaluation.ALREADY_VOTED_MESSAGE))
    if not rule_evaluation.ineligibility_reason(approval, actor):
        approval.votes, approval.voter_ids = (
            [*approval.votes, actor.username],
            [*approval.voter_ids, rule_evaluation.voter_id(actor)],
        )
    if len(approval.votes) >= approval.needed:
        status = Approval.Status.APPROVED if approval.edited_args is None else Approval.Status.EDITED
        return finalize(task, approval, status, actor)
    if edited:
        approval.revision += 1
        approval.reason = (
            f"{actor.username} edited the arguments. {judgement.why if judgement else ''}".strip()
        )
    approval.save()
    kind = "approval.revised" if edited else "approval.voted"
    data = {
        "tool": approval.tool,
        "args": approval.args_in_force,
        "votes": approval.votes,
        "needed": approval.needed,
    }
    record_event(task, kind, approval=approval.pk, call=approval.call_id, by=actor.username, **data)
    _audit(kind, approval, actor, data)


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
        approval.covers = digest(approval.tool, approval.args_in_force)
    approval.session_lost = bool(approval.call.session) and approval.pk in lost_sessions([approval])
    approval.save()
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
    record_event(
        task, f"approval.{status}", approval=approval.pk, call=approval.call_id, by=actor.username, **data
    )
    _audit(f"approval.{approval.status_for_decider}", approval, actor, data)

    if approval.shape == Shape.GATE:
        _apply_decision_to_call(approval, approval.call)
    else:
        _answer_question(approval.call)
    approval.call.save()
    if task.ended:
        return
    if approval.kind == Approval.Kind.BUDGET and approval.decision == Decision.APPROVE:
        task.extensions += approval.call.name == DEFAULT_BUDGET
        task.allowances += approval.call.name != DEFAULT_BUDGET
    if approval.kind == Approval.Kind.BUDGET and approval.decision == Decision.REJECT:
        set_status(
            task,
            failure(Reason.BUDGET_EXCEEDED, f"{approval.reason} No more was granted."),
            by=actor.username,
        )
    elif approval.decision == Decision.REJECT and approval.rejection_ends_task:
        detail = f"Rejected by {actor.username}. {approval.message}".strip()
        set_status(task, Stop(Status.CANCELLED, Reason.REJECTED, detail), by=actor.username)
    elif task.status == Status.WAITING and not pending_approvals(task):
        set_status(task, Stop(Status.QUEUED))


def _audit(action: str, approval: Approval, actor: Actor, data: dict[str, Any]) -> None:
    defaults = {"defaults": known_defaults} if (known_defaults := approval.known_defaults) else {}
    personal = {key: value for key, value in data.items() if key in ("args", "message", "value")}
    content = Erasable({"asked": approval.args, **personal, **defaults}, task=approval.task_id)
    rest = {key: value for key, value in data.items() if key not in personal}
    audit(action, approval, content, actor=actor, task=approval.task_id, **rest)


def _apply_decision_to_call(approval: Approval, call: Call) -> None:
    in_doubt = approval.kind == Approval.Kind.IN_DOUBT
    if approval.decision in (Decision.APPROVE, Decision.EDIT):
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
