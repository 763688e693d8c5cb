"""One page on which to class all the tools of a new project."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from console import wording
from console.admin.navigation import AGENT_SETUP, Link
from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler, int_or_zero, render_page
from console.autonomy.actions import class_tools
from console.autonomy.queries.review import MAX_TOOLS, tools_to_review
from console.models import ToolRule
from console.policy.roles import Verb
from console.protocol.records import Via
from console.protocol.values import sanitize_text
from console.queries.names import of_agent
from console.queries.touches import covered_tools


@page(
    "review/",
    name="review_tools",
    roles=Verb.CONFIGURE,
    sidebar=Link(gettext_lazy("Review tools"), "checklist", AGENT_SETUP, 125),
)
def review(request: HttpRequest) -> HttpResponse:
    agent = sanitize_text(request.GET.get("agent", ""))
    tools = tools_to_review(agent)
    rules = ToolRule.objects.present().filter(of_agent(agent), agent__archived=False)
    stock_names = rules.filter(state_only=True, risk="").order_by("name").values_list("name", flat=True)
    named = rules.select_related("agent").only("name", "risk", "agent__name")
    return render_page(
        request,
        "console/autonomy/review.html",
        _("Review tools"),
        tools=tools[:MAX_TOOLS],
        more=max(0, len(tools) - MAX_TOOLS),
        stock=stock_names.distinct(),
        covered=named.filter(pk__in=covered_tools().values("pk"))[:MAX_TOOLS],
        functions=named.filter(via=Via.FUNCTION, risk="")[:MAX_TOOLS],
        classed=named.exclude(risk="")[:MAX_TOOLS],
        risks=wording.RISK_EFFECTS,
    )


@page("review/accept/", name="accept_review", roles=Verb.CONFIGURE)
@form_handler
def accept(request: HttpRequest) -> FormResult:
    """A tool's field is named by its identity and by the ids of the rules that the page showed for it."""
    fields = [
        (name.split("-"), risk) for name, risk in request.POST.items() if name.startswith("class-") and risk
    ]
    chosen = {int_or_zero(pk): (parts[1], str(risk)) for parts, risk in fields for pk in parts[2:]}
    class_tools(chosen, actor=current_user(request))
    count = len(fields)
    messages.success(
        request,
        ngettext("%(count)d tool has its class.", "%(count)d tools have their classes.", count)
        % {"count": count},
    )
    return FormResult(go_to=f"{reverse('admin:review_tools')}?{request.GET.urlencode()}")
