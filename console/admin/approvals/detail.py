"""An approval's page, and the view that decides it."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from console import wording
from console.actions.approvals.decisions import decide
from console.admin.action_forms import ActionForm, NumberField, TextField, parse_json
from console.admin.approvals.arguments import (
    read_posted_arguments,
)
from console.admin.approvals.card import build_cards, editable_state, form_arguments
from console.admin.approvals.grants import describe_remembered
from console.admin.pages import page
from console.admin.tasks.state_form import read_state_update
from console.admin.views import (
    FormResult,
    current_user,
    form_handler,
    render_page,
)
from console.errors import Invalid, InvalidKey
from console.models import Approval, Remember
from console.policy.questions import Decision, Shape
from console.policy.roles import Verb
from console.protocol.values import json_equal
from console.queries.access import approvals_for


def visible_approvals(request: HttpRequest) -> QuerySet[Approval]:
    approvals = approvals_for(request.user).select_related("task__agent", "task__requester", "call")
    return approvals.defer(
        "task__output", "task__agent__input_schema", "task__agent__outline", "call__result", "call__args"
    )


def pending_approvals(request: HttpRequest) -> QuerySet[Approval]:
    return visible_approvals(request).filter(status=Approval.Status.PENDING)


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
    remember = TextField(empty_value=None)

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
    decision, details = data["decision"], {"message": data["message"], "remember": data["remember"]}
    if decision == Decision.EDIT and (keys := editable_state(approval)):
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
    notice = f"{wording.BADGES[approval.status_for_decider][0]}: {approval}"
    if how := details.get("remember"):
        notice = f"{notice} · {describe_remembered(approval, Remember(how))}"
    return FormResult(notice)


def _field_at_fault(approval: Approval, refusal: Invalid) -> str | None:
    """Return the page's box for the part of the API's body that a refusal names."""
    key = refusal.key if isinstance(refusal, InvalidKey) else ""
    if approval.shape == Shape.BREAKPOINT:
        return f"state.{key}"
    if refusal.field == "value" and approval.shape != Shape.ELICITATION:
        return "message"
    return next((one.field for one in form_arguments(approval) if one.name == key), refusal.field)
