"""The inbox: the lists of pending and decided approvals, and of grants."""

from typing import Any

from django.db.models import Count, F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console import wording
from console.admin.approvals.card import build_cards
from console.admin.approvals.detail import pending_approvals, visible_approvals
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.views import current_user, int_or_zero, paginate, render_page
from console.models import Approval
from console.policy.roles import Verb
from console.protocol.values import sanitize_text
from console.queries.access import approvals_for
from console.queries.grants import grants_in_force
from console.queries.inbox import approvals_with_decided, awaiting_vote_of, filter_approvals

CARDS_PER_PAGE = 25
ROWS = 50
MAX_GROUPS = 20
MAX_SCANNED_ROWS = 5000  # How many decided approvals one page of a filtered list scans.
_FILTERS = ("q", "agent", "kind", "tool", "requester")


@page(
    "approvals/",
    name="approvals",
    roles=Verb.ENTER,
    sidebar=Link(gettext_lazy("Approvals"), "approval", position=20),
)
def inbox(request: HttpRequest) -> HttpResponse:
    if "grants" in request.GET:
        grants = paginate(request, grants_in_force(current_user(request)), ROWS)
        return render_page(request, "console/approvals/granted.html", _("Approvals"), row_page=grants)
    # Paginate by id. With page numbers, each decision would shift an approval onto a page already read.
    after = int_or_zero(request.GET.get("after"))
    filtered = any(_filters(request).values()) or "mine" in request.GET
    context: dict[str, Any] = {"filtered": filtered, "kinds": wording.APPROVAL_KINDS, "after": after}
    if "decided" in request.GET:
        return render_page(
            request,
            "console/approvals/decided.html",
            _("Approvals"),
            **context,
            **_decided_context(request, after, filtered),
        )
    pending = filtered_pending(request)
    found = list(pending.filter(pk__gt=after)[: CARDS_PER_PAGE + 1])
    all_pending = approvals_for(request.user).filter(status=Approval.Status.PENDING)
    groups = all_pending.values("kind", "tool", agent=F("task__agent__name")).annotate(count=Count("pk"))
    return render_page(
        request,
        "console/approvals/inbox.html",
        _("Approvals"),
        **context,
        cards=build_cards(request, found[:CARDS_PER_PAGE]),
        next_after=found[CARDS_PER_PAGE - 1].pk if found[CARDS_PER_PAGE:] else None,
        total=pending.count(),
        grant_count=grants_in_force(current_user(request)).count(),
        # Sort by name, not by count, so that the order is stable. Actions in doubt come first.
        groups=sorted(
            groups.order_by("-count")[:MAX_GROUPS],
            key=lambda group: (
                group["kind"] != Approval.Kind.IN_DOUBT,
                group["agent"],
                group["tool"],
                group["kind"],
            ),
        ),
    )


def _filters(request: HttpRequest) -> dict[str, str]:
    return {name: sanitize_text(request.GET.get(name, "")).strip() for name in _FILTERS}


def filtered_pending(request: HttpRequest) -> QuerySet[Approval]:
    approvals = filter_approvals(pending_approvals(request), current_user(request), **_filters(request))
    return awaiting_vote_of(approvals, current_user(request)) if "mine" in request.GET else approvals


def _decided_context(request: HttpRequest, after: int, filtered: bool) -> dict[str, Any]:
    """Return the context for one page of decided approvals, newest first."""
    older = (
        approvals_with_decided(current_user(request))
        .filter(decided_at__isnull=False)
        .order_by("-decided_at", "-id")
    )
    if last := older.filter(pk=after).values_list("decided_at", flat=True).first():
        older = older.filter(decided_at__lte=last).exclude(decided_at=last, pk__gte=after)
    scan_limit = None
    if filtered and (
        scan_limit := older.values_list("decided_at", "pk")[MAX_SCANNED_ROWS - 1 : MAX_SCANNED_ROWS].first()
    ):
        older = older.filter(decided_at__gte=scan_limit[0]).exclude(
            decided_at=scan_limit[0], pk__lt=scan_limit[1]
        )
    ids = list(
        filter_approvals(older, current_user(request), **_filters(request)).values_list("pk", flat=True)[
            : ROWS + 1
        ]
    )
    return {
        "approvals": visible_approvals(request).filter(pk__in=ids[:ROWS]).order_by("-decided_at", "-id"),
        "next_after": ids[ROWS - 1] if ids[ROWS:] else scan_limit and scan_limit[1],
    }
