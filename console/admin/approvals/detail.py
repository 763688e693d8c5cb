"""The card that shows an approval, and the view that decides it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from console import wording
from console.actions.approvals.bulk_decisions import BULK_KINDS
from console.actions.approvals.decisions import decide
from console.admin.action_forms import ActionForm, NumberField, TextField, parse_json
from console.admin.approvals.arguments import (
    ABSENT,
    Argument,
    build_arguments,
    read_posted_arguments,
    schema_types,
)
from console.admin.pages import page
from console.admin.tasks.state_form import StateKey, editable_keys, read_state_update
from console.admin.tasks.usage import Meter, budget_meters
from console.admin.views import (
    FormResult,
    current_user,
    form_handler,
    render_page,
)
from console.errors import Invalid, InvalidKey
from console.models import Approval, Call, Task
from console.policy.questions import Decision, Shape
from console.policy.roles import Verb
from console.policy.variations import Difference, differences
from console.protocol.records import DIRECT, Via
from console.protocol.values import as_text, json_equal
from console.queries import repeated_actions, rule_evaluation
from console.queries.access import approvals_for, can, may_answer
from console.queries.approval_context import ApprovalContext, approval_contexts
from console.queries.inbox import History, thread_histories, vote_refusal_reason
from console.templatetags.console import user_request

_RESPONDED_PART: dict[str, str] = {Via.HTTP: "body", Via.GRAPH: "body", Via.COMMAND: "stdout"}


@dataclass(frozen=True)
class Card:
    """An approval, with everything that console/approvals/card.html shows about it."""

    approval: Approval
    user: User
    history: History | None = None
    first_request: str = ""  # The first request of the thread, if this is a later turn.
    circumstances: ApprovalContext | None = None

    @property
    def repeat_likelihood(self) -> str:
        pending = self.approval.status == Approval.Status.PENDING
        return repeated_actions.classify_reason(self.approval.reason) if pending else ""

    @property
    def earlier_result(self) -> str:
        """The result of the identical earlier call, to prefill Respond in place of repeating it."""
        if (earlier := self.earlier_call) and earlier.outcome == Call.Status.DONE:
            return _as_response(earlier)
        if self.repeat_likelihood != "same" or not self.history:
            return ""
        done = (
            call for call in self.history.calls if call.outcome in (Call.Status.DONE, Call.Status.ANSWERED)
        )
        same = (
            call
            for call in done
            if repeated_actions.was_performed([call], self.approval.tool, self.approval.args)
        )
        return next((call.message or _as_response(call) for call in same), "")

    @cached_property
    def earlier_call(self) -> Call | None:
        return self.approval.earlier_call if self.approval.status == Approval.Status.PENDING else None

    @property
    def differences(self) -> list[Difference]:
        return [*differences(self.earlier_call.args, self.approval.args)] if self.earlier_call else []

    @property
    def is_done_already(self) -> bool:
        return self.repeat_likelihood == "same" or bool(self.earlier_call and self.earlier_call.tries)

    @property
    def preselected(self) -> bool:
        """Whether a bulk review selects it by default. One that needs a second look is not selected."""
        now = self.circumstances
        has_changed = now and (now.later or now.code_changed or now.session_lost)
        return not (
            self.approval.task.restored_from
            or self.repeat_likelihood in repeated_actions.LIKELY_REPEATS
            or has_changed
            or self.earlier_call
        )

    @property
    def may_decide(self) -> bool:
        return can(self.user, Verb.DECIDE) or may_answer(self.user, self.approval)

    @cached_property
    def state_keys(self) -> list[StateKey]:
        return _state_keys(self.approval) if self.approval.status == Approval.Status.PENDING else []

    @property
    def needs_edit(self) -> bool:
        """Whether a node has raised `NodeInterrupt`, which it most likely does again on the same state."""
        return bool(self.state_keys) and "in" in self.approval.args

    @property
    def cannot_approve_reason(self) -> str | None:
        """Why this user may not approve it, or None if they may."""
        return vote_refusal_reason(self.approval, self.user)

    @property
    def may_edit(self) -> bool:
        return Decision.EDIT in self.approval.decisions and not rule_evaluation.ineligibility_reason(
            self.approval, self.user
        )

    @property
    def allows_bulk(self) -> bool:
        return self.approval.kind in BULK_KINDS and self.approval.status == Approval.Status.PENDING

    @property
    def request_text(self) -> str:
        request = user_request(self.approval.task)
        return Truncator(request[:2000]).chars(1000) if isinstance(request, str) else self.approval.task.title

    @cached_property
    def arguments(self) -> list[Argument]:
        return _arguments(self.approval)

    @property
    def given_args(self) -> dict[str, Any]:
        return {one.name: one.value for one in self.arguments if one.value is not ABSENT}

    @property
    def original_args(self) -> Any:
        """The agent's arguments, in the order of the edited ones."""
        args = self.approval.args
        return (
            {name: args[name] for name in self.given_args if name in args} | args
            if isinstance(args, dict)
            else args
        )

    @property
    def is_node(self) -> bool:
        return self.approval.call.kind == Call.Kind.NODE

    @property
    def is_direct(self) -> bool:
        return self.approval.call.via in DIRECT

    @property
    def response_texts(self) -> tuple[str, str] | None:
        """The label of Respond's box and what it does, unless they are a tool's."""
        return wording.RESPONSES.get(self.approval.call.via)

    @property
    def rejection_text(self) -> str | None:
        return wording.REJECTIONS.get(self.approval.call.via)

    @property
    def meters(self) -> list[Meter]:
        return budget_meters(self.approval.task)

    @property
    def wants_json(self) -> bool:
        types = schema_types(self.approval.schema, self.approval.schema)
        return bool(types) and "string" not in types


def _as_response(call: Call) -> str:
    """Return the part of a call's result that Respond stands in for."""
    if (part := _RESPONDED_PART.get(call.via)) and isinstance(call.value, dict):
        return as_text(call.value.get(part, ""))
    return as_text(call.value)


def _arguments(approval: Approval) -> list[Argument]:
    if approval.shape == Shape.ELICITATION:
        return build_arguments({}, approval.schema)
    args = approval.args_in_force
    return build_arguments(args, approval.schema) if approval.tool and isinstance(args, dict) else []


def _state_keys(approval: Approval) -> list[StateKey]:
    """Return the state that the graph stands at, if this is a breakpoint where it can be edited."""
    if approval.shape != Shape.BREAKPOINT or not (found := approval.call.args):
        return []
    return [*editable_keys(found["state"], {"state": found["keys"], "reducers": found["reducers"]})]


def visible_approvals(request: HttpRequest) -> QuerySet[Approval]:
    approvals = approvals_for(request.user).select_related("task__agent", "task__requester", "call")
    return approvals.defer(
        "task__output", "task__agent__input_schema", "task__agent__outline", "call__result", "call__args"
    )


def pending_approvals(request: HttpRequest) -> QuerySet[Approval]:
    return visible_approvals(request).filter(status=Approval.Status.PENDING)


def build_cards(request: HttpRequest, approvals: Iterable[Approval]) -> list[Card]:
    """Build a card for each approval, with its thread's history, in a constant number of queries."""
    approval_list = list(approvals)
    pending = [one.task for one in approval_list if one.status == Approval.Status.PENDING]
    history_by_thread = thread_histories(task.thread_id for task in pending)
    later_turns = [task.thread_id for task in pending if task.number > 1]
    first_tasks = Task.objects.filter(thread__in=later_turns, number=1).only("thread", "title", "requester")
    first_requests = {task.thread_id: task.title for task in first_tasks}
    context_by_approval = approval_contexts(approval_list)
    return [
        Card(
            one,
            current_user(request),
            history_by_thread.get(one.task.thread_id),
            first_requests.get(one.task.thread_id, ""),
            context_by_approval.get(one.pk),
        )
        for one in approval_list
    ]


@page("approvals/<int:approval_id>/", name="approval", roles=Verb.ENTER)
def approval_page(request: HttpRequest, approval_id: int) -> HttpResponse:
    [card] = build_cards(request, [get_object_or_404(visible_approvals(request), pk=approval_id)])
    return render_page(
        request, "console/approvals/approval.html", _("Approval %(id)s") % {"id": approval_id}, card=card
    )


class DecisionForm(ActionForm):
    decision = TextField()
    revision = NumberField()
    message = TextField()

    def clean_message(self) -> str:
        """Also put a response that is sent as JSON under `value`."""
        data = self.cleaned_data
        if data["decision"] == Decision.RESPOND and "json" in self.data and data["message"].strip():
            data["value"] = parse_json(data["message"], subject=_("The answer"))
        return data["message"]


@page("approvals/<int:approval_id>/decide/", name="decide", roles=Verb.ENTER)
@form_handler
def decide_approval(request: HttpRequest, approval_id: int) -> FormResult:
    approval = get_object_or_404(approvals_for(request.user), pk=approval_id)
    data = DecisionForm(request.POST).validated()
    decision, details = data["decision"], {"message": data["message"]}
    if decision == Decision.EDIT and (keys := _state_keys(approval)):
        if update := read_state_update(keys, request.POST):
            details["args"] = update
        else:
            decision = Decision.APPROVE
    elif decision == Decision.EDIT and isinstance(approval.args, dict):
        args = read_posted_arguments(approval.args_in_force, approval.schema, request.POST)
        if json_equal(args, approval.args_in_force) and Decision.APPROVE in approval.decisions:
            decision = Decision.APPROVE  # An unchanged edit must not be reported to the model as a change.
        else:
            details["args"] = args
    elif decision == Decision.RESPOND and approval.shape == Shape.ELICITATION:
        details = {"value": read_posted_arguments({}, approval.schema, request.POST)}
    elif "value" in data:
        details = {"value": data["value"]}
    try:
        approval = decide(
            approval_id, decision, actor=current_user(request), revision=data["revision"], **details
        )
    except Invalid as refusal:
        refusal.field = _field_at_fault(approval, refusal)
        raise
    if approval.status == Approval.Status.PENDING:
        params = {"approval": approval, "votes": len(approval.votes), "needed": approval.needed}
        return FormResult(
            _("%(approval)s has %(votes)d of %(needed)d approvals, and waits for the rest.") % params
        )
    return FormResult(f"{wording.BADGES[approval.status_for_decider][0]}: {approval}")


def _field_at_fault(approval: Approval, refusal: Invalid) -> str | None:
    """Return the page's box for the part of the API's body that a refusal names."""
    key = refusal.key if isinstance(refusal, InvalidKey) else ""
    if approval.shape == Shape.BREAKPOINT:
        return f"state.{key}"
    if refusal.field == "value" and approval.shape != Shape.ELICITATION:
        return "message"
    return next((one.field for one in _arguments(approval) if one.name == key), refusal.field)
