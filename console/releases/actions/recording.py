"""Makes a case from a real task, with its tool results and people's corrections to its actions."""

from typing import Any, get_args
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from console.actions.tasks.attachments import attachments_of, link_attachments
from console.errors import Conflict, NotFound
from console.models import Agent, Approval, Call, Case, Recording, Task
from console.policy.questions import Shape
from console.policy.roles import Verb
from console.protocol.attachments import digests_in
from console.protocol.large_values import values_in
from console.protocol.values import digest
from console.queries.access import Actor, require, tasks_for
from console.queries.large_values import whole
from console.queries.pruned import lock_unpruned_task
from console.releases.actions.cases import ensure_set, lock_set, populate_case, record_set_change
from console.releases.queries.task_results import hand_over_call_id, history_of, outcome_of
from console.releases.rules.cases import Outcome

DEFAULT_SET_NAME = "From real tasks"
_CORRECTED = (Approval.Status.REJECTED, Approval.Status.EDITED)
_MAX_SCANNED_APPROVALS = 1000
_MAX_SUGGESTIONS = 10
_MAX_TOOLS = 50


def can_become_case(task: Task) -> bool:
    return task.ended and task.origin_id is None and not task.background


@transaction.atomic
def case_from_task(task_id: UUID, *, actor: Actor, set_name: str = "") -> Case:
    task = tasks_for(actor).select_related("agent").filter(pk=task_id).first()
    if task is None:
        raise NotFound(_("There is no such task."))
    require(actor, Verb.RELEASE)
    if not can_become_case(task):
        raise Conflict(
            _("A case is made from a task that has ended, and is no replay, fork or background task.")
        )
    lock_unpruned_task(task)
    if (history := history_of(task)) is None:
        raise Conflict(
            _("This is a later turn of a thread that keeps no messages, so a case cannot hold its past.")
        )
    case_set = lock_set(ensure_set(task.agent, set_name or DEFAULT_SET_NAME, actor=actor))
    if existing := case_set.cases.filter(source=task).first():
        return existing
    # Questions that ask for permission are left out: in shadow, the candidate is always granted it.
    answered = Q(kind=Call.Kind.QUESTION, name__in=(Shape.VALUE, Shape.ELICITATION))
    rows = (
        task.calls.filter(answered | Q(kind__in=(Call.Kind.TOOL, Call.Kind.NODE)))
        .without_checks()
        .exclude(place="")
    )
    hand_over_id = hand_over_call_id(task)
    calls = [call for call in (rows.filter(pk__lt=hand_over_id) if hand_over_id else rows) if call.settled]
    given = {"input": task.input, "name": task.title, "history": history, **_expected_checks(task, calls)}
    case = Case(set=case_set, source=task, author=actor.username, user=task.user, **task.settings_columns())
    populate_case(case, given | task.masked_settings | {"user": task.user}, actor)
    case.save()
    results = [
        [bytes(call.result or b""), call.value, call.message, call.args, call.edited_args] for call in calls
    ]
    used = digests_in([case.input, case.history, results]) | values_in(results)
    link_attachments(used & attachments_of(thread=task.thread_id), case=case)
    Recording.objects.bulk_create(
        Recording(case=case, **row) for call in calls for row in _recording_rows(call)
    )
    record_set_change(case_set, "case.added", actor, case=case.pk, task=task.pk)
    return case


def _recording_rows(call: Call) -> list[dict[str, Any]]:
    fields = {name: getattr(call, name) for name in Recording.COPIED}
    if call.edited_args is None:
        return [fields]
    # A version that gets the arguments right by itself is given the result too.
    return [fields, fields | {"digest": digest(call.name, call.edited_args), "edited_args": None}]


def _expected_checks(task: Task, calls: list[Call]) -> dict[str, Any]:
    """Build the case's checks from what the task did, with people's edits and rejections applied."""
    approvals = task.approvals.filter(kind=Approval.Kind.ACTION, status__in=_CORRECTED)
    edited = [
        {"name": c.tool, "args": whole(_edited_arguments(c), task.thread_id)}
        for c in approvals
        if c.status == Approval.Status.EDITED
    ]
    tools = [call for call in calls if call.kind == Call.Kind.TOOL and call.status != Call.Status.REFUSED]
    called_names = {call.name for call in tools}
    # What a model chose matters more than what the graph's code calls every time.
    chosen = dict.fromkeys(call.name for call in [call for call in tools if call.tool_call_id] or tools)
    rejected = [
        {
            "name": approval.tool,
            "args": whole(approval.args, task.thread_id) if approval.tool in called_names else {},
        }
        for approval in approvals
        if approval.status == Approval.Status.REJECTED
    ]
    called = [*edited, *({"name": name} for name in chosen if name not in {tool["name"] for tool in edited})]
    intent, outcome = task.output.get("intent") if isinstance(task.output, dict) else None, outcome_of(task)
    went_well = outcome in get_args(Outcome)
    return {
        "outcome": outcome if went_well and task.steps else None,
        "intent": intent[:200]
        if isinstance(intent, str) and outcome == "succeeded" and not rejected
        else None,
        "tools_called": called[:_MAX_TOOLS] if went_well else edited[:_MAX_TOOLS],
        "tools_not_called": [tool for tool in rejected if tool not in edited][:_MAX_TOOLS],
    }


def _edited_arguments(approval: Approval) -> dict[str, Any]:
    """Return only the arguments that a person changed: a model never words the rest the same way twice."""
    original = approval.call.args if approval.call.kind == Call.Kind.TOOL else approval.args
    return {key: value for key, value in approval.args_in_force.items() if original.get(key) != value}


def suggested_approvals(agent: Agent) -> list[Approval]:
    """Return recently rejected or edited approvals whose tasks are not cases yet."""
    recent = (
        Approval.objects.filter(status__in=_CORRECTED).order_by("-id").values("pk")[:_MAX_SCANNED_APPROVALS]
    )
    approvals = Approval.objects.filter(
        pk__in=recent,
        kind=Approval.Kind.ACTION,
        task__agent=agent,
        task__origin=None,
        task__ended_at__isnull=False,
        task__cases=None,
        task__thread__prunings=None,
    )
    return list(
        approvals.select_related("task")
        .defer("task__input", "task__output")
        .order_by("-id")[:_MAX_SUGGESTIONS]
    )
