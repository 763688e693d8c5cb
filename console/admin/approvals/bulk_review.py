"""Reviewing several approvals, and deciding them together."""

from collections import defaultdict

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.actions.approvals.bulk_decisions import BULK_KINDS, MAX_BULK_DECISIONS, decide_many
from console.admin.action_forms import ActionForm, ListField, TextField
from console.admin.approvals.card import build_cards
from console.admin.approvals.detail import pending_approvals
from console.admin.approvals.inbox import filtered_pending
from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler, int_or_zero, render_page
from console.models import Approval
from console.policy.roles import Verb


@page("approvals/review/", name="review", roles=Verb.DECIDE)
def review(request: HttpRequest) -> HttpResponse:
    """List the selected approvals, or else all that match the filters, for a bulk decision.

    Its rows are never redrawn, so the decision covers exactly what it shows. A live refresh only learns which
    of them still stand.
    """
    selected_ids = {int_or_zero(text) for text in request.GET.getlist("card")}
    pending = (
        pending_approvals(request).filter(pk__in=selected_ids) if selected_ids else filtered_pending(request)
    )
    bulk = pending.filter(kind__in=BULK_KINDS)
    if "X-Live" in request.headers:
        current = bulk.values("pk", "revision")[:MAX_BULK_DECISIONS]
        return render_page(request, "console/approvals/review.html", _("Decide together"), current=current)
    cards = build_cards(request, bulk.defer("task__input")[:MAX_BULK_DECISIONS], brief=True)
    excluded_count = pending.exclude(kind__in=BULK_KINDS).count()
    return render_page(
        request,
        "console/approvals/review.html",
        _("Decide together"),
        cards=cards,
        current=[card.approval for card in cards],
        has_clients=any(card.approval.task.client for card in cards),
        preselected_count=sum(card.preselected for card in cards),
        excluded_count=excluded_count,
        overflow_count=bulk.count() - len(cards) if len(cards) == MAX_BULK_DECISIONS else 0,
        decided_count=len(selected_ids) - len(cards) - excluded_count if selected_ids else 0,
    )


class BulkDecisionForm(ActionForm):
    decision = TextField()
    message = TextField()
    card = ListField()  # Each is ID:REVISION.

    def clean_card(self) -> list[tuple[int, int]]:
        if not (pairs := [text.partition(":") for text in self.cleaned_data["card"]]):
            raise ValidationError(_("Select at least one approval."))
        return [(int_or_zero(pk), int_or_zero(revision)) for pk, _colon, revision in pairs]


@page("approvals/decide/", name="decide_many", roles=Verb.ENTER)
@form_handler
def decide_reviewed(request: HttpRequest) -> FormResult:
    data = BulkDecisionForm(request.POST).validated()
    results = decide_many(
        data["card"], data["decision"], message=data["message"], actor=current_user(request)
    )

    statuses = [result.status for result in results]
    if count := statuses.count(Approval.Status.APPROVED) + statuses.count(Approval.Status.EDITED):
        messages.success(request, _("Approved: %(count)d.") % {"count": count})
    if count := statuses.count(Approval.Status.REJECTED):
        messages.success(request, _("Rejected: %(count)d.") % {"count": count})
    if count := statuses.count(Approval.Status.PENDING):
        text = ngettext(
            "%(count)d has your approval, and waits for more.",
            "%(count)d have your approval, and wait for more.",
            count,
        )
        messages.success(request, text % {"count": count})
    ids_by_cause = defaultdict(list)
    for result in results:
        if result.refusal:
            ids_by_cause[str(result.refusal)].append(f"#{result.id}")
    for cause, ids in ids_by_cause.items():
        messages.warning(
            request, _("Left out %(approvals)s. %(cause)s") % {"approvals": ", ".join(ids), "cause": cause}
        )
    return FormResult(go_to=f"{reverse('admin:approvals')}?{request.GET.urlencode()}")
