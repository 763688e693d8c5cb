"""An agent's Releases page: its drafts, and the steps that release a version."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Max, OuterRef, Prefetch, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy as _

from console.admin.action_forms import (
    ActionForm,
    CommandField,
    JsonField,
    ListField,
    NumberField,
    TextField,
    textarea,
)
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.navigation import Link
from console.admin.pages import page
from console.admin.views import (
    FormResult,
    current_user,
    int_or_zero,
    paginate,
    render_page,
)
from console.errors import Invalid
from console.models import Agent, AuditEntry, Evaluation, Rollout, Version
from console.models.level import level_in_force
from console.policy.roles import Verb
from console.queries.touches import unclassed_tools, unclassed_writing_nodes
from console.releases.actions import drafts, evaluations, promotion, recording, rollouts
from console.releases.links import version_url
from console.releases.queries.obstacles import obstacles, set_statuses
from console.releases.queries.shadow_traffic import summary
from console.releases.queries.versions import diff, loaded_graphs
from console.releases.rules import canary
from console.releases.rules.grading import MAX_DROP_POINTS

MAX_HISTORY = 15
_HISTORY_ACTIONS = [
    *(f"version.{verb}" for verb in ("added", "in_service", "restored", "overridden")),
    *(f"evaluation.{verb}" for verb in ("finished", "cancelled")),
    *(f"{kind}.{verb}" for kind in Rollout.Kind.values for verb in ("started", *Rollout.Status.values)),
]


class DraftForm(ActionForm):
    graph = TextField(
        label=_("Graph"),
        widget=forms.Select,
        help_text=_(
            "Only loaded graphs are listed. To try new code, list it in langgraph.json under a name of its own."
        ),
    )
    configurable = JsonField(
        label=_("Configuration"),
        subject=_("The configuration"),
        empty_value="{}",
        widget=textarea(10, code=True),
        help_text=mark_safe(
            _(
                "JSON, which the graph gets as <code>configurable</code> and as its context. "
                "It is kept for good, so put no secret in it."
            )
        ),
    )
    note = TextField(
        label=_("What changes, and why"), widget=forms.TextInput({"maxlength": 1000, "autocomplete": "off"})
    )


class ReleaseForm(ActionForm):
    do = CommandField(
        ["evaluate", "shadow", "canary", "promote", "roll_back"],
        _("A version can be evaluated, mirrored to, given a canary, promoted or rolled back."),
    )
    set = ListField()
    percent = NumberField()
    per = TextField()
    override = TextField()


@page(
    "releases/",
    name="releases",
    roles=Verb.OBSERVE,
    sidebar=Link(_("Releases"), "rocket_launch", position=70),
)
def index(request: HttpRequest) -> HttpResponse:
    newest = Version.objects.filter(agent=OuterRef("pk"))[:1]
    running = Rollout.objects.running().select_related("candidate")
    finished = Evaluation.objects.filter(candidate=OuterRef("version"), status=Evaluation.Status.FINISHED)
    agents = (
        Agent.objects.active()
        .select_related("version")
        .defer("input_schema", "outline", "version__definition")
        .annotate(newest=Subquery(newest.values("number")), largest_set_size=Max("sets__size"))
        .annotate(last_evaluation=Subquery(finished.values("pk")[:1]))
        .prefetch_related(Prefetch("rollouts", running, "running"))
        .order_by("name")
    )
    return render_page(
        request, "console/releases/index.html", _("Releases"), agents=paginate(request, agents)
    )


@page("releases/agents/<int:agent_id>/", name="agent_releases", roles=Verb.OBSERVE)
def agent_page(request: HttpRequest, agent_id: int) -> HttpResponse:
    agent: Agent = get_object_or_404(Agent.objects.select_related("version"), pk=agent_id)
    running = list(agent.rollouts.running().select_related("candidate").order_by("kind"))
    version = _selected_version(agent, int_or_zero(request.GET.get("version")), running)
    recent = list(agent.versions.values_list("pk", flat=True)[:MAX_HISTORY])
    return render_page(
        request,
        "console/releases/agent.html",
        agent.name,
        agent=agent,
        previous_version=agent.version and promotion.version_before(agent.version),
        running=running,
        sets=list(agent.sets.all()),
        corrections=recording.suggested_approvals(agent),
        versions=paginate(request, agent.versions.defer("definition"), 10),
        history=AuditEntry.objects.filter(
            action__in=_HISTORY_ACTIONS, subject_type="version", subject_id__in=[*map(str, recent)]
        )[:MAX_HISTORY],
        # A report is deleted with its set, and its entry in the history is not.
        reports=set(Evaluation.objects.filter(candidate__in=recent).values_list("pk", flat=True)[:500]),
        **(_version_context(agent, version) if version else {}),
    )


def _selected_version(agent: Agent, number: int, running: list[Rollout]) -> Version | None:
    if number:
        return get_object_or_404(agent.versions, number=number)
    if running:
        return running[0].candidate
    newest = agent.versions.first()
    return newest if newest and not newest.switches.exists() else agent.version


def _version_context(agent: Agent, version: Version) -> dict[str, Any]:
    in_service = version == agent.version
    diff_base = agent.versions.filter(number__lt=version.number).first() if in_service else agent.version
    runs = version.evaluations.select_related("set")
    running_by_set = {run.set_id: run for run in runs.filter(status=Evaluation.Status.RUNNING)}
    shadow, canary_rollout = (version.rollouts.filter(kind=kind).first() for kind in Rollout.Kind.values)
    return {
        "version": version,
        "in_service": in_service,
        "diff_base": diff_base,
        "diff": diff(diff_base, version),
        "set_results": [(each, running_by_set.get(each.set.pk)) for each in set_statuses(agent, version)],
        "obstacles": [] if in_service else obstacles(agent, version),
        "evaluating": bool(running_by_set),
        "level": level_in_force(agent),
        "unclassed": agent.rules.filter(unclassed_tools()).exists(),
        "writing_nodes": agent.rules.filter(unclassed_writing_nodes()).exists(),
        "shadow": shadow,
        "mirrored": shadow and summary(shadow),
        "canary": canary_rollout,
        "thresholds": {
            "max_drop": MAX_DROP_POINTS,
            "min_tasks": canary.MIN_TASKS,
            "min_bad": canary.MIN_BAD_UNITS,
        },
        "default_percent": rollouts.DEFAULT_PERCENT,
    }


@page("releases/graphs/<int:agent_id>/draft/", name="draft", roles=Verb.CONFIGURE)
def draft_form(request: HttpRequest, agent_id: int) -> HttpResponse:
    agent = get_object_or_404(Agent.objects.exclude(source=Agent.Source.DEFINED), pk=agent_id)
    newest = agent.versions.first() or Version(graph=agent.name)
    form = DraftForm(initial={"configurable": json.dumps(newest.definition, indent=2, ensure_ascii=False)})
    form.fields["graph"].widget.choices = {name: name for name in (newest.graph, *loaded_graphs())}
    title = _("A new version of %(name)s") % {"name": agent}
    return render_page(request, "console/releases/draft.html", title, agent=agent, form=form)


@page("releases/graphs/<int:agent_id>/draft/save/", name="save_draft", roles=Verb.CONFIGURE)
@idempotent_form_handler
def save_draft(request: HttpRequest, agent_id: int) -> FormResult:
    data, agent = DraftForm(request.POST).validated(), get_object_or_404(Agent, pk=agent_id)
    version = drafts.configure_graph(
        agent, data["graph"], data["configurable"], actor=current_user(request), note=data["note"]
    )
    if version is None:
        raise Invalid(str(_("Nothing has changed: there is such a version already.")))
    messages.success(request, _("Version %d is saved as a draft.") % version.number)
    return FormResult(go_to=version_url(version))


@page("releases/versions/<int:version_id>/", name="release", roles=Verb.RELEASE)
@idempotent_form_handler
def release_version(request: HttpRequest, version_id: int) -> FormResult:
    user, version = current_user(request), get_object_or_404(Version, pk=version_id)
    data = ReleaseForm(request.POST).validated()
    percent, override = data["percent"], data["override"]
    match data["do"]:
        case "evaluate":
            evaluations.evaluate(version, actor=user, set_names=data["set"])
        case "shadow":
            rollouts.start_shadow(version, actor=user, percent=percent)
        case "canary":
            rollouts.start_canary(version, actor=user, percent=percent, per=data["per"], override=override)
        case "promote":
            promotion.promote(version, actor=user, override=override)
            return FormResult(_("Version %d is in service.") % version.number)
        case "roll_back":
            restored = promotion.roll_back(version, actor=user)
            messages.success(request, _("Version %d is back in service.") % restored.number)
            return FormResult(go_to=version_url(restored))
    return FormResult()
