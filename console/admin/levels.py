"""The status bar and its level switch."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from console.actions.agents.levels import set_level
from console.admin.action_forms import ActionForm, TextField
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.pages import page
from console.admin.status import status_context
from console.admin.views import FormResult, current_user
from console.policy.roles import Verb


@page("status/", name="status", roles=Verb.ENTER)
def status(request: HttpRequest) -> HttpResponse:
    """Render the status bar, for pages that have no other live part."""
    return render(request, "console/layout/refresh.html", status_context(request))


class LevelForm(ActionForm):
    level = TextField()
    reason = TextField()
    agent = TextField(empty_value=None)  # None for all agents.


@page("level/", name="set_level", roles=Verb.SET_LEVEL)
@idempotent_form_handler
def switch(request: HttpRequest) -> FormResult:
    data = LevelForm(request.POST).validated()
    level_change = set_level(
        data["level"], data["reason"], actor=current_user(request), agent_name=data["agent"]
    )
    if level_change.agent:
        return FormResult(
            _("%(agent)s is now set to %(level)s.")
            % {"agent": level_change.agent, "level": level_change.level}
        )
    return FormResult(_("The level is now %(level)s.") % {"level": level_change.level})
