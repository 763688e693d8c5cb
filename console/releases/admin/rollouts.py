"""Stopping a rollout, and the tasks that shadow traffic has mirrored."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _

from console.admin.pages import page
from console.admin.views import (
    FormResult,
    current_user,
    form_handler,
    paginate,
    render_page,
)
from console.models import Rollout
from console.policy.roles import Verb
from console.releases.actions import rollouts
from console.releases.queries.shadow_traffic import DIFFERS, actions_of, summary


@page("releases/rollouts/<int:rollout_id>/stop/", name="stop_rollout", roles=Verb.RELEASE)
@form_handler
def stop(request: HttpRequest, rollout_id: int) -> FormResult:
    rollouts.stop_rollout(get_object_or_404(Rollout, pk=rollout_id), actor=current_user(request))
    return FormResult(_("Stopped."))


@page("releases/rollouts/<int:rollout_id>/", name="mirrors", roles=Verb.OBSERVE)
def mirrored_tasks(request: HttpRequest, rollout_id: int) -> HttpResponse:
    shadows = Rollout.objects.filter(kind=Rollout.Kind.SHADOW).select_related(
        "agent", "candidate", "baseline"
    )
    rollout = get_object_or_404(shadows, pk=rollout_id)
    compared = rollout.mirrors.filter(compared=True).select_related("live", "shadow")
    compared = compared.defer("live__input", "live__output", "shadow__input", "shadow__output")
    rows = paginate(request, compared if "all" in request.GET else compared.filter(DIFFERS), 25)
    actions = actions_of([pk for row in rows.rows for pk in (row.live_id, row.shadow_id)])
    return render_page(
        request,
        "console/releases/mirrors.html",
        _("Shadow traffic of %(version)s") % {"version": rollout.candidate},
        shadow=rollout,
        mirrored=summary(rollout),
        pages=rows,
        rows=[(row, [(task, actions[task.pk]) for task in (row.live, row.shadow)]) for row in rows.rows],
    )
