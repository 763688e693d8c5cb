"""Deciding an approval. The decision is written to the ledger, where the gate reads it."""

from contextlib import suppress
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from console import db
from console.actions.approvals.approval_requests import set_cause
from console.actions.approvals.decision_input import NO_VALUE, store_input
from console.actions.approvals.outcomes import audit_decision, finalize
from console.actions.approvals.remembering import remember_decision
from console.actions.audit import audit
from console.actions.tasks.transactions import lock_task, record_event
from console.db import clock
from console.errors import Conflict, Forbidden, Invalid, NotFound
from console.models import Approval, Remember, Task
from console.policy.causes import for_reader
from console.policy.levels import Risk
from console.policy.questions import Decision
from console.policy.roles import Verb
from console.protocol.causes import NO_CAUSE, because
from console.protocol.values import sanitize_text, sanitize_value
from console.queries import rule_evaluation
from console.queries.access import SYSTEM, Actor, approvals_for, can, may_answer, require

_with_call = db.Prepared(lambda *, approval: Approval.objects.select_related("call").filter(pk=approval))


def decide(
    approval_id: int,
    decision: str,
    *,
    actor: Actor,
    args: Any = None,
    message: str = "",
    value: Any = NO_VALUE,
    revision: int | None = None,
    remember: str | None = None,
) -> Approval:
    """Record a decision.

    The approval stays pending if it needs more votes. `revision` is the revision of the approval that the
    person saw. With `remember`, the task's other approvals that it covers get this one as their `decided_with`.
    """
    found = approvals_for(actor).filter(pk=approval_id).values_list("task", "expires_at").order_by()
    task_id, expires_at = next(iter(found), (None, None))
    if task_id is None:
        raise NotFound(_("There is no such approval."))
    if not can(actor, Verb.DECIDE) and not may_answer(actor, Approval.objects.get(pk=approval_id)):
        require(actor, Verb.DECIDE)
    if remember and remember not in Remember.values:
        raise Invalid(
            _("Choose one of: %(choices)s.") % {"choices": ", ".join(Remember.values)}, field="remember"
        )
    if remember and decision != Decision.APPROVE:
        raise Invalid(_("Only a plain approval can be remembered."), field="remember")
    if expires_at:
        expire_approvals(Approval.objects.filter(pk=approval_id))
    # Two operators can click together; the lock makes the slower one see the first decision.
    with lock_task(task_id) as task:
        (approval,) = _with_call.all(approval=approval_id)
        approval.task = task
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
        for other in remember_decision(task, approval, remember, actor) if remember else ():
            other.decided_with = approval.pk
            finalize(task, other, Approval.Status.APPROVED, actor)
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
                _("With these arguments it would be refused. %(why)s") % {"why": for_reader(judgement.cause)},
                field="args",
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
        set_cause(
            approval, because("edited", by=actor.username) + (judgement.cause if judgement else NO_CAUSE)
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
    audit_decision(kind, approval, actor, data)
