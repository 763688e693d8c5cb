"""The page that says what archiving an agent does, and does or undoes it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.actions.agents.archiving import archive_agent, unarchive_agent
from console.admin.action_forms import ActionForm, CommandField
from console.admin.pages import page
from console.admin.views import FormResult, current_user, form_handler, render_page
from console.models import Agent
from console.policy.lifecycle import UNFINISHED
from console.policy.roles import Verb
from console.queries.references import describe_usages


class ArchiveForm(ActionForm):
    do = CommandField(["archive", "unarchive"], gettext_lazy("An agent can be archived or brought back."))


@page("agents/<int:agent_id>/archive/", name="archive_agent", roles=Verb.CONFIGURE)
def archive_page(request: HttpRequest, agent_id: int) -> HttpResponse:
    agent = get_object_or_404(Agent, pk=agent_id)
    return render_page(
        request,
        "console/agents/archive.html",
        (_("Bring back %(name)s") if agent.archived else _("Archive %(name)s")) % {"name": agent},
        agent=agent,
        usages=[] if agent.archived else describe_usages(agent),
        unfinished=agent.tasks.filter(status__in=UNFINISHED, background=False).count(),
    )


@page("agents/<int:agent_id>/archive/save/", name="set_archived", roles=Verb.CONFIGURE)
@form_handler
def set_archived(request: HttpRequest, agent_id: int) -> FormResult:
    agent = get_object_or_404(Agent, pk=agent_id)
    if ArchiveForm(request.POST).validated()["do"] == "archive":
        archive_agent(agent, actor=current_user(request))
    else:
        unarchive_agent(agent, actor=current_user(request))
        messages.success(request, _("“%(agent)s” takes tasks again.") % {"agent": agent})
    return FormResult(go_to=reverse("admin:console_agent_change", args=[agent.pk]))
