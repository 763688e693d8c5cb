"""The rules that past decisions support. Each leads to the rule editor's preview, where an admin may save it."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.admin.navigation import AGENT_SETUP, Link
from console.admin.pages import page
from console.admin.views import current_user, render_page
from console.autonomy.queries.proposals import DAYS, SPOT_CHECK, assess_tools
from console.autonomy.rules.proposing import MAX_MISS_RATE, MIN_TASKS
from console.policy.roles import Verb
from console.protocol.values import sanitize_text


@page(
    "proposals/",
    name="proposals",
    roles=Verb.CONFIGURE,
    sidebar=Link(gettext_lazy("Proposed rules"), "lightbulb", AGENT_SETUP, 135),
)
def proposals(request: HttpRequest) -> HttpResponse:
    found = assess_tools(actor=current_user(request), agent=sanitize_text(request.GET.get("agent", "")))
    return render_page(
        request,
        "console/autonomy/proposals.html",
        _("Proposed rules"),
        proposed=[one for one in found if one.finding],
        others=[one for one in found if one.decided and not one.finding],
        checked=[one for one in found if one.checked],
        days=DAYS,
        min_tasks=MIN_TASKS,
        max_percent=round(MAX_MISS_RATE * 100),
        spot_check=SPOT_CHECK,
    )
