"""The status bar and its level switch."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from console.actions.agents.levels import set_level
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.status import status_context
from console.admin.views import FormResult, current_user, post_value


def status(request: HttpRequest) -> HttpResponse:
    """Render the status bar, for pages that have no other live part."""
    return render(request, "console/layout/refresh.html", status_context(request))


@idempotent_form_handler
def switch(request: HttpRequest) -> FormResult:
    level_change = set_level(
        post_value(request, "level"),
        post_value(request, "reason"),
        actor=current_user(request),
        agent_name=post_value(request, "agent") or None,
    )
    if level_change.agent:
        return FormResult(
            _("%(agent)s is now set to %(level)s.")
            % {"agent": level_change.agent, "level": level_change.level}
        )
    return FormResult(_("The level is now %(level)s.") % {"level": level_change.level})
