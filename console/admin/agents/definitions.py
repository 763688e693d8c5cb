"""The form that defines an agent without code."""

import json
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from console.actions.agents.definitions import authored_definition, define_agent
from console.actions.configuration import configure
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.views import FormResult, current_user, int_or_zero, post_value, render_page
from console.config.schema.definition import BUILT_IN_NAMES, PROMPT_PARTS, TEAM_PATTERNS, Definition
from console.errors import Conflict, Invalid
from console.models import Agent, McpServer, Prompt, Provider
from console.policy.roles import Verb
from console.policy.values import sanitize_text
from console.queries.access import require
from console.releases.links import version_url

_PROMPT_PART_LABELS = {
    "role": (_("Role and goal"), _("Who the agent is, and what it is for.")),
    "boundaries": (_("Boundaries"), _("What it must not do, and when it should give up or hand over.")),
    "input": (_("Input"), _("What its requests look like.")),
    "output": (_("Output format"), _("What its answer should look like.")),
    "self_check": (_("Self-check"), _("What it should make sure of before it answers.")),
}
_PATTERN_LABELS = {
    "react": _("ReAct: call tools until it can answer"),
    "plan": _("Plan and execute: write a plan, do each step, then answer"),
    "reflect": _("Reflection: answer, review, and revise twice at most"),
    "supervisor": _("Team with a supervisor, who gives work to the members"),
    "pipeline": _("Team as a pipeline: each member takes over from the last"),
    "debate": _("Team as a debate: two rounds, then this agent judges"),
}
_OUTPUT_MODE_LABELS = {
    "function": _("Function calling"),
    "native": _("Native structured output"),
    "text": _("Plain text, for a server with neither"),
}


def form(request: HttpRequest, agent_id: int | None = None) -> HttpResponse:
    require(request.user, Verb.CONFIGURE)
    agents = Agent.objects.filter(source=Agent.Source.DEFINED)
    agent = get_object_or_404(agents, pk=agent_id) if agent_id is not None else None
    newest = agent.versions.first() if agent else None
    definition = Definition.model_validate(authored_definition(newest))
    schema = definition.output.json_schema
    return render_page(
        request,
        "console/agents/define.html",
        str(_("Define %(name)s") % {"name": agent} if agent else _("Define an agent")),
        agent=agent,
        newest=newest,
        definition=definition,
        parts=[(name, *_PROMPT_PART_LABELS[name], getattr(definition.prompt, name)) for name in PROMPT_PARTS],
        schema=json.dumps(schema, indent=2, ensure_ascii=False) if schema else "",
        patterns=_PATTERN_LABELS,
        modes=_OUTPUT_MODE_LABELS,
        built_in=BUILT_IN_NAMES,
        prompts=Prompt.objects.values_list("name", flat=True),
        providers=Provider.objects.exclude(name=Provider.DEFAULT).values_list("name", flat=True),
        servers=McpServer.objects.values_list("name", flat=True),
        candidates=agents.exclude(pk=agent_id or 0).exclude(version__definition__pattern__in=TEAM_PATTERNS),
    )


@idempotent_form_handler
@transaction.atomic
def save(request: HttpRequest) -> FormResult:
    user, name = current_user(request), sanitize_text(post_value(request, "name")).strip()
    require(user, Verb.CONFIGURE)
    agent = Agent.objects.select_for_update(no_key=True).filter(name=name).first()
    newest = agent.versions.first() if agent else None
    if agent and "based_on" not in request.POST:
        raise Invalid(str(_("There is an agent of this name already.")), field="name")
    if newest and newest.number != int_or_zero(post_value(request, "based_on")):
        raise Conflict(
            _(
                "%(who)s has saved version %(number)d meanwhile. Open this page in a new tab, and change that one."
            )
            % {"who": newest.author, "number": newest.number}
        )
    draft = "draft" in request.POST
    version = define_agent(
        name, _posted_definition(request), actor=user, note=post_value(request, "note"), in_service=not draft
    )
    if version is None:
        return FormResult(str(_("Nothing has changed.")))
    if agent is None:
        configure(
            version.agent, {"description": sanitize_text(post_value(request, "description"))}, actor=user
        )
    message = _("Version %d is saved as a draft.") if draft else _("Version %d is in service.")
    messages.success(request, message % version.number)
    if draft:
        return FormResult(go_to=version_url(version))
    return FormResult(go_to=reverse("admin:console_agent_change", args=[version.agent_id]))


def _posted_definition(request: HttpRequest) -> dict[str, Any]:
    def non_empty(*names: str) -> dict[str, str]:
        """Return the non-empty fields, so that an empty one takes its default."""
        return {
            name.rpartition(".")[2]: text for name in names if (text := post_value(request, name).strip())
        }

    def lines(name: str) -> list[str]:
        return [line.strip() for line in post_value(request, name).splitlines() if line.strip()]

    return {
        **non_empty("provider", "model", "small_model", "pattern"),
        "prompt": non_empty("prompt.use", *(f"prompt.{part}" for part in PROMPT_PARTS)),
        "members": lines("members") if post_value(request, "pattern") in TEAM_PATTERNS else [],
        "mcp_servers": request.POST.getlist("mcp_servers"),
        "built_in_tools": request.POST.getlist("built_in_tools"),
        "output": {
            **non_empty("output.json_schema", "output.mode"),
            "sections": lines("output.sections"),
            "sourced": request.POST.getlist("output.sourced"),
        },
        "context": non_empty("context.summarize_after_tokens", "context.result_characters"),
        "memory": {
            "enabled": "memory.enabled" in request.POST,
            **non_empty("memory.top", "memory.threshold", "memory.provider", "memory.model"),
        },
    }
