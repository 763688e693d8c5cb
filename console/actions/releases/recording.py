"""Makes a case of a real task, with what its tools answered and what people made of its actions."""

from typing import Any, get_args
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from console.actions.access import Actor, require, tasks_for
from console.actions.errors import Conflict, NotFound
from console.actions.operations.pruned import require_whole
from console.actions.releases.cases import ensure_set, fill_in, lock_set, note_change
from console.actions.releases.conduct import handed_over_at, history_of, outcome_of
from console.models import Agent, Approval, Call, Case, Recording, Task
from console.policy.cases import Outcome
from console.policy.questions import Shape
from console.policy.roles import Verb
from console.policy.values import digest

USUAL_SET = "From real tasks"
_CORRECTED = (Approval.Status.REJECTED, Approval.Status.EDITED)
_LOOKED_THROUGH = 1000
_MOST_TOOLS = 50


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
    require_whole(task)
    if (history := history_of(task)) is None:
        raise Conflict(
            _("This is a later turn of a thread that keeps no messages, so a case cannot hold its past.")
        )
    cases = lock_set(ensure_set(task.agent, set_name or USUAL_SET, actor=actor))
    if made := cases.cases.filter(source=task).first():
        return made
    # A person's leave to act is left out: in shadow it is granted, to whatever the candidate asks.
    answered = Q(kind=Call.Kind.QUESTION, name__in=(Shape.VALUE, Shape.ELICITATION))
    rows = task.calls.filter(answered | Q(kind__in=(Call.Kind.TOOL, Call.Kind.NODE))).exclude(place="")
    last = handed_over_at(task)
    calls = [call for call in (rows.filter(pk__lt=last) if last else rows) if call.settled]
    given = {"input": task.input, "name": task.title, "history": history, **_expected(task, calls)}
    case = fill_in(Case(set=cases, source=task, author=actor.username), given)
    case.save()
    Recording.objects.bulk_create(Recording(case=case, **row) for call in calls for row in _copies(call))
    note_change(cases, "case.added", actor, case=case.pk, task=task.pk)
    return case


def _copies(call: Call) -> list[dict[str, Any]]:
    same = {name: getattr(call, name) for name in Recording.COPIED}
    if call.edited_args is None:
        return [same]
    # A version that gets the arguments right by itself is given the result too.
    return [same, same | {"digest": digest(call.name, call.edited_args), "edited_args": None}]


def _expected(task: Task, calls: list[Call]) -> dict[str, Any]:
    """What the task did, as people corrected it."""
    cards = task.approvals.filter(kind=Approval.Kind.ACTION, status__in=_CORRECTED)
    edited = [{"name": c.tool, "args": _corrected(c)} for c in cards if c.status == Approval.Status.EDITED]
    tools = [call for call in calls if call.kind == Call.Kind.TOOL and call.status != Call.Status.REFUSED]
    made = {call.name for call in tools}
    # What a model chose matters more than what the graph's code calls every time.
    chosen = dict.fromkeys(call.name for call in [call for call in tools if call.tool_call_id] or tools)
    rejected = [
        {"name": card.tool, "args": card.args if card.tool in made else {}}
        for card in cards
        if card.status == Approval.Status.REJECTED
    ]
    called = [*edited, *({"name": name} for name in chosen if name not in {tool["name"] for tool in edited})]
    intent, outcome = task.output.get("intent") if isinstance(task.output, dict) else None, outcome_of(task)
    went_well = outcome in get_args(Outcome)
    return {
        "outcome": outcome if went_well and task.steps else None,
        "intent": intent[:200]
        if isinstance(intent, str) and outcome == "succeeded" and not rejected
        else None,
        "tools_called": called[:_MOST_TOOLS] if went_well else edited[:_MOST_TOOLS],
        "tools_not_called": [tool for tool in rejected if tool not in edited][:_MOST_TOOLS],
    }


def _corrected(card: Approval) -> dict[str, Any]:
    """Only what the person changed: a model never words the rest the same way twice."""
    asked = card.call.args if card.call.kind == Call.Kind.TOOL else card.args
    return {key: value for key, value in card.args_in_force.items() if asked.get(key) != value}


def offered(agent: Agent, most: int = 10) -> list[Approval]:
    """Recent rejections and edits whose tasks are not yet cases."""
    recent = Approval.objects.filter(status__in=_CORRECTED).order_by("-id").values("pk")[:_LOOKED_THROUGH]
    cards = Approval.objects.filter(
        pk__in=recent,
        kind=Approval.Kind.ACTION,
        task__agent=agent,
        task__origin=None,
        task__ended_at__isnull=False,
        task__cases=None,
        task__thread__prunings=None,
    )
    return list(cards.select_related("task").defer("task__input", "task__output").order_by("-id")[:most])
