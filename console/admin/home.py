from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from console.actions.access import can
from console.admin.approvals import pending_cards
from console.admin.start import start_form
from console.admin.tasks import listed_tasks
from console.admin.views import page
from console.models import Agent, ToolRule
from console.policy.lifecycle import Reason, Status
from console.policy.roles import Verb

SHOWN = 5


def home(request: HttpRequest) -> HttpResponse:
    tasks = listed_tasks(request)
    unclassed = Count("rules", filter=Q(rules__risk="", rules__kind=ToolRule.Kind.TOOL))
    to_mend = Agent.objects.annotate(unclassed=unclassed).filter(Q(unclassed__gt=0) | ~Q(load_error=""))
    return page(
        request,
        "home",
        _("Home"),
        cards=pending_cards(request)[:SHOWN],
        manual=tasks.filter(status=Status.MANUAL).order_by("created_at")[:SHOWN],
        paused=tasks.filter(status=Status.HELD, stop_reason=Reason.PAUSED).order_by("created_at")[:SHOWN],
        to_mend=to_mend.order_by("name") if can(request.user, Verb.CONFIGURE) else [],
        tasks=tasks[:10],
        **start_form(request),
    )
