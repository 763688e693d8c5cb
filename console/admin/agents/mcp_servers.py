"""MCP servers: their health, their tools, and test calls of a `read` tool."""

import asyncio
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from langchain_core.tools import ToolException

from console.actions import configuration
from console.actions.agents.mcp_servers import authorize_test_call, import_servers, parse_config, save_server
from console.admin.action_admin import ActionAdmin
from console.admin.action_forms import ActionForm, JsonField, TextField, textarea
from console.admin.approvals.arguments import build_arguments, read_posted_arguments
from console.admin.navigation import AGENT_SETUP, Link
from console.admin.pages import Page
from console.admin.views import FormResult, current_user, form_handler, render_page
from console.errors import Invalid
from console.models import McpProbe, McpServer, ToolRule, Version
from console.policy.budgets import STRICT
from console.policy.roles import Verb
from console.policy.schemas import validation_error
from console.protocol.doubt import describe_error
from console.protocol.keys import MCP_SOURCE_KEY
from console.protocol.values import mask_secrets
from console.queries.access import can
from console.queries.mcp_servers import current_probes
from console.queries.references import referenced_names
from console.templatetags.console import link
from console.tools.mcp import calls
from console.tools.mcp.connection import Connection, submit
from console.tools.mcp.pool import PROBE_SECONDS

_PROBE_LIFETIME = timedelta(seconds=3 * PROBE_SECONDS)


class ServerForm(ActionForm):
    name = TextField(
        label=_("Name"),
        required=True,
        strip=True,
        max_length=200,
        help_text=_("A name that is in use replaces that server's address and key."),
    )
    url = TextField(
        label=_("Address"),
        required=True,
        strip=True,
        widget=forms.TextInput({"placeholder": "https://host/mcp", "autocomplete": "off"}),
    )
    key = TextField(
        label=_("Bearer token, if it needs one"),
        strip=True,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("Stored encrypted, and never shown again."),
    )

    def clean_key(self) -> str:
        return self.cleaned_data["key"].removeprefix("Bearer ")


class ImportForm(ActionForm):
    file = JsonField(
        label=_("The file's text"),
        subject=_("The file"),
        widget=textarea(7, code=True, required=True),
        help_text=mark_safe(
            _(
                "A server that starts a program cannot be added from a browser. "
                "Run <code>agentops apply FILE</code> on the same file."
            )
        ),
    )


@admin.register(McpServer)
class McpServerAdmin(ActionAdmin):
    sidebar = Link(_("MCP servers"), "hub", AGENT_SETUP, 140)
    list_url_name = "mcp_servers"
    empty_text = format_lazy(
        "{} {}", _("No MCP servers yet."), _("Add one, then tick it in an agent's definition.")
    )
    change_list_template = "console/agents/mcp_servers.html"
    list_display = ["server", "offers", "health"]
    main_column = "health"
    list_polled = True
    search_fields = ["name", "where"]

    def get_pages(self) -> list[Page]:
        return [
            Page("mcp/", self.changelist_view, "mcp_servers", Verb.OBSERVE),
            Page("mcp/add/", form_handler(self.add), "add_mcp_server", Verb.CONFIGURE),
            Page("mcp/import/", form_handler(self.import_file), "paste_mcp_servers", Verb.CONFIGURE),
            Page("mcp/<int:server_id>/", self.server_view, "mcp_server", Verb.OBSERVE),
            Page(
                "mcp/<int:server_id>/remove/", form_handler(self.remove), "remove_mcp_server", Verb.CONFIGURE
            ),
            Page("mcp/trials/<int:rule_id>/", self.trial_view, "mcp_trial", Verb.CONFIGURE),
            Page(
                "mcp/trials/<int:rule_id>/run/", form_handler(self.run_trial), "run_mcp_trial", Verb.CONFIGURE
            ),
        ]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        probes = current_probes(_PROBE_LIFETIME)
        for server in changelist.result_list:
            server.health_context = _health_context(request, server, probes)
        return changelist

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"form": ServerForm(), "import_form": ImportForm()})

    def server_view(self, request: HttpRequest, server_id: int) -> HttpResponse:
        server = get_object_or_404(self.get_queryset(request), pk=server_id)
        by_tool: dict[str, list[ToolRule]] = {}
        rules = ToolRule.objects.present().filter(schema__has_key=MCP_SOURCE_KEY, agent__archived=False)
        for rule in rules.select_related("agent"):
            if rule.schema[MCP_SOURCE_KEY][0] == server.name:
                by_tool.setdefault(rule.schema[MCP_SOURCE_KEY][1], []).append(rule)
        return render_page(
            request,
            "console/agents/mcp_server.html",
            server.name,
            server=server,
            tools=[(tool, by_tool.get(tool["name"], [])) for tool in (server.listing or {}).get("tools", ())],
            users=[
                version.agent
                for version in Version.objects.defined()
                .in_service()
                .filter(agent__archived=False)
                .order_by("agent")
                if server.name in referenced_names(version.definition, McpServer)
            ],
            **_health_context(request, server, current_probes(_PROBE_LIFETIME)),
        )

    def add(self, request: HttpRequest) -> FormResult:
        data = ServerForm(request.POST).validated()
        headers = {"Authorization": f"Bearer {data['key']}"} if data["key"] else {}
        config = parse_config(data["name"], {"url": data["url"], "headers": headers})
        save_server(data["name"], config, actor=current_user(request))
        return FormResult(_("Saved. Each worker now connects to it."))

    def import_file(self, request: HttpRequest) -> FormResult:
        count = len(import_servers(ImportForm(request.POST).validated()["file"], actor=current_user(request)))
        return FormResult(ngettext("%d server imported.", "%d servers imported.", count) % count)

    def remove(self, request: HttpRequest, server_id: int) -> FormResult:
        server = get_object_or_404(self.get_queryset(request), pk=server_id)
        configuration.remove(server, actor=current_user(request))
        return FormResult(go_to=reverse("admin:mcp_servers"))

    def trial_view(self, request: HttpRequest, rule_id: int) -> HttpResponse:
        rule = get_object_or_404(ToolRule, pk=rule_id)
        title, arguments = _("Try %s") % rule.name, build_arguments({}, rule.schema)
        return render_page(request, "console/agents/mcp_trial.html", title, rule=rule, arguments=arguments)

    def run_trial(self, request: HttpRequest, rule_id: int) -> FormResult:
        rule = get_object_or_404(ToolRule, pk=rule_id)
        args = read_posted_arguments({}, rule.schema, request.POST)
        if problem := validation_error(args, rule.schema):
            raise Invalid(_("The arguments do not fit: %s") % problem)
        connection = Connection(authorize_test_call(rule, args, actor=current_user(request)))
        try:
            text = submit(_call_and_disconnect(connection, rule, args)).result()
        except (ToolException, ConnectionError) as error:
            raise Invalid(mask_secrets(str(error)[:2000])) from error
        except TimeoutError as error:
            raise Invalid(str(_("The server did not answer in time."))) from error
        except RuntimeError as error:
            raise Invalid(mask_secrets(describe_error(error))) from error
        return FormResult(reveal=mask_secrets(text)[:20_000] or str(_("(Nothing.)")))

    @admin.display(description=_("Server"), ordering="name")
    def server(self, server: McpServer) -> str:
        name = link(server.name, reverse("admin:mcp_server", args=[server.pk]))
        return format_html('{} <code class="subtle">{}</code>', name, server.where)

    @admin.display(description=_("Offers"))
    def offers(self, server: McpServer) -> str:
        count = len((server.listing or {}).get("tools", ()))
        return (
            ngettext("%(count)s tool", "%(count)s tools", count) % {"count": count} if server.listing else ""
        )

    @admin.display(description=_("Health, as each worker finds it"))
    def health(self, server: Any) -> str:
        return render_to_string("console/agents/mcp_health.html", server.health_context)


def _health_context(request: HttpRequest, server: McpServer, probes: list[McpProbe]) -> dict[str, Any]:
    return {
        "probes": [probe for probe in probes if probe.server_id == server.pk],
        "show_errors": can(request.user, Verb.CONFIGURE),
    }


async def _call_and_disconnect(connection: Connection, rule: ToolRule, args: dict[str, Any]) -> str:
    tool = {
        "name": rule.schema[MCP_SOURCE_KEY][1],
        "description": rule.description,
        "inputSchema": {key: value for key, value in rule.schema.items() if key != MCP_SOURCE_KEY},
    }
    try:
        return await asyncio.wait_for(calls.call(connection, tool, args), rule.timeout or STRICT.tool)
    finally:
        await connection.close_when_idle()
