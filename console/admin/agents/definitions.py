"""Defining an agent without code. A definition is stored as a version, so each save adds one."""

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from console.actions.agents.definitions import define_agent
from console.actions.configuration import configure
from console.admin.action_admin import ActionAdmin
from console.admin.agents.definition_form import DefinitionForm, initial_values
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.navigation import AGENT_SETUP, Link
from console.admin.pages import Page
from console.admin.views import FormResult, current_user, render_page
from console.errors import Conflict, Invalid
from console.models import Agent, Version
from console.policy.roles import Verb
from console.releases.links import version_url


def _fields(*prefixes: str) -> list[str]:
    return [name for name in DefinitionForm.base_fields if name.partition("__")[0] in prefixes]


@admin.register(Version)
class DefinitionAdmin(ActionAdmin):
    """It has no list of its own: Agents lists the defined agents, and Releases their versions."""

    view_roles = Verb.CONFIGURE
    sidebar = Link(_("Define an agent"), "edit_note", AGENT_SETUP, 110)
    list_url_name = "define"
    fieldsets = [
        (_("Prompt"), {"fields": _fields("prompt")}),
        (
            _("Tools"),
            {
                "fields": ["mcp_servers", "built_in_tools"],
                "description": _("A server's tools count as risky until you class them on the agent's page."),
            },
        ),
        (_("Pattern and team"), {"fields": ["pattern", "members"], "classes": ["collapse"]}),
        (_("Models"), {"fields": ["provider", "model", "small_model"], "classes": ["collapse"]}),
        (
            _("Checks of the answer"),
            {
                "fields": _fields("output"),
                "classes": ["collapse"],
                "description": _("The model is told what is wrong, and tries twice more at most."),
            },
        ),
        (_("Context and memory"), {"fields": _fields("context", "memory"), "classes": ["collapse"]}),
    ]

    def get_pages(self) -> list[Page]:
        return [
            Page("define/", self.form_view, "define", Verb.CONFIGURE),
            Page("define/save/", idempotent_form_handler(self.save), "save_definition", Verb.CONFIGURE),
            Page("agents/<int:agent_id>/define/", self.form_view, "redefine", Verb.CONFIGURE),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Version]:
        return Version.objects.filter(agent__source=Agent.Source.DEFINED).select_related("agent")

    def form_view(self, request: HttpRequest, agent_id: int | None = None) -> HttpResponse:
        newest = None
        if agent_id is not None and not (newest := self.get_queryset(request).filter(agent=agent_id).first()):
            raise Http404
        form, defaults = DefinitionForm.starting_from(newest), initial_values(None)
        return render_page(
            request,
            "console/agents/define.html",
            _("Define %(name)s") % {"name": newest.agent} if newest else str(_("Define an agent")),
            newest=newest,
            form=form,
            # A collapsed section opens if it holds anything but the defaults.
            fieldsets=[
                (title, options, fields, any(field.initial != defaults[field.name] for field in fields))
                for title, options, fields in self.bound_fieldsets(request, form)
            ],
        )

    @transaction.atomic
    def save(self, request: HttpRequest) -> FormResult:
        form, user = DefinitionForm(request.POST), current_user(request)
        data = form.validated()
        agent = Agent.objects.select_for_update(no_key=True).filter(name=data["name"]).first()
        if agent:
            _require_newest(agent, data["based_on"])
        with form.using_labels():
            version = define_agent(
                data["name"], form.definition(), actor=user, note=data["note"], in_service=not data["draft"]
            )
        # Only if it was edited here, so that a stale tab cannot undo another admin's edit.
        described = "description" in form.changed_data and configure(
            Agent.objects.get(name=data["name"]), {"description": data["description"]}, actor=user
        )
        if version is None:
            return FormResult(_("The description is saved.") if described else _("Nothing has changed."))
        if data["draft"]:
            messages.success(request, _("Version %d is saved as a draft.") % version.number)
            return FormResult(go_to=version_url(version))
        messages.success(request, _("Version %d is in service.") % version.number)
        return FormResult(go_to=reverse("admin:console_agent_change", args=[version.agent_id]))


def _require_newest(agent: Agent, based_on: int) -> None:
    if not based_on and agent.archived:
        raise Invalid(
            str(_("An archived agent has this name. Bring it back, or choose another.")), field="name"
        )
    if not based_on:
        raise Invalid(str(_("There is an agent of this name already.")), field="name")
    if (newest := agent.versions.first()) and newest.number != based_on:
        message = _(
            "%(who)s has saved version %(number)d meanwhile. Open this page in a new tab, and change that one."
        )
        raise Conflict(message % {"who": newest.author, "number": newest.number})
