"""MCP servers: their health, their tools, and test calls of a `read` tool."""

import asyncio
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from langchain_core.tools import ToolException

from console.actions import configuration
from console.actions.agents.mcp_servers import (
    MCP_SOURCE_KEY,
    authorize_test_call,
    current_probes,
    import_servers,
    parse_config,
    save_server,
)
from console.admin.approvals.arguments import build_arguments, read_posted_arguments
from console.admin.views import FormResult, current_user, form_handler, parse_json, post_value, render_page
from console.errors import Invalid
from console.models import McpServer, ToolRule, Version
from console.policy.doubt import describe_error
from console.policy.roles import Verb
from console.policy.schemas import validation_error
from console.policy.values import mask_secrets
from console.queries.access import require
from console.queries.references import referenced_names
from console.tools.mcp import calls
from console.tools.mcp.connection import Connection, submit
from console.tools.mcp.pool import PROBE_SECONDS


def servers(request: HttpRequest) -> HttpResponse:
    require(request.user, Verb.OBSERVE)
    probes = current_probes(timedelta(seconds=3 * PROBE_SECONDS))
    rows = [
        {"server": server, "probes": [probe for probe in probes if probe.server_id == server.pk]}
        for server in McpServer.objects.all()
    ]
    return render_page(request, "console/agents/mcp_servers.html", _("MCP servers"), rows=rows)


def server(request: HttpRequest, server_id: int) -> HttpResponse:
    require(request.user, Verb.OBSERVE)
    mcp_server = get_object_or_404(McpServer, pk=server_id)
    rules = ToolRule.objects.filter(schema__has_key=MCP_SOURCE_KEY).select_related("agent")
    by_tool: dict[str, list[ToolRule]] = {}
    for rule in rules:
        if rule.schema[MCP_SOURCE_KEY][0] == mcp_server.name:
            by_tool.setdefault(rule.schema[MCP_SOURCE_KEY][1], []).append(rule)
    tools = [(tool, by_tool.get(tool["name"], [])) for tool in (mcp_server.listing or {}).get("tools", ())]
    in_service = Version.objects.defined().in_service().order_by("agent")
    users = [
        version.agent
        for version in in_service
        if mcp_server.name in referenced_names(version.definition, McpServer)
    ]
    return render_page(
        request,
        "console/agents/mcp_server.html",
        mcp_server.name,
        server=mcp_server,
        tools=tools,
        users=users,
    )


@form_handler
def add(request: HttpRequest) -> FormResult:
    require(request.user, Verb.CONFIGURE)
    name, key = post_value(request, "name").strip(), post_value(request, "key").strip()
    headers = {"Authorization": f"Bearer {key.removeprefix('Bearer ')}"} if key else {}
    save_server(
        name,
        parse_config(name, {"url": post_value(request, "url").strip(), "headers": headers}),
        actor=current_user(request),
    )
    return FormResult(_("Saved. Each worker now connects to it."))


@form_handler
def import_file(request: HttpRequest) -> FormResult:
    require(request.user, Verb.CONFIGURE)
    document = parse_json(post_value(request, "file"), label=_("The file"), field="file")
    count = len(import_servers(document, actor=current_user(request)))
    return FormResult(ngettext("%d server imported.", "%d servers imported.", count) % count)


@form_handler
def remove(request: HttpRequest, server_id: int) -> FormResult:
    require(request.user, Verb.CONFIGURE)
    configuration.remove(get_object_or_404(McpServer, pk=server_id), actor=current_user(request))
    return FormResult(go_to=reverse("admin:mcp_servers"))


def trial(request: HttpRequest, rule_id: int) -> HttpResponse:
    require(request.user, Verb.CONFIGURE)
    rule = get_object_or_404(ToolRule, pk=rule_id)
    return render_page(
        request,
        "console/agents/mcp_trial.html",
        _("Try %s") % rule.name,
        rule=rule,
        arguments=build_arguments({}, rule.schema),
    )


@form_handler
def run_trial(request: HttpRequest, rule_id: int) -> FormResult:
    require(request.user, Verb.CONFIGURE)
    rule = get_object_or_404(ToolRule, pk=rule_id)
    args = read_posted_arguments({}, rule.schema, request.POST)
    if problem := validation_error(args, rule.schema):
        raise Invalid(_("The arguments do not fit: %s") % problem)
    connection = Connection(authorize_test_call(rule, args, actor=current_user(request)))
    tool_spec = {
        "name": rule.schema[MCP_SOURCE_KEY][1],
        "description": rule.description,
        "inputSchema": {key: value for key, value in rule.schema.items() if key != MCP_SOURCE_KEY},
    }
    try:
        text = submit(_call_and_disconnect(connection, tool_spec, args, rule.timeout_in_force)).result()
    except (ToolException, ConnectionError, TimeoutError, RuntimeError) as error:
        raise Invalid(mask_secrets(describe_error(error))) from error
    return FormResult(reveal=mask_secrets(text)[:20_000] or _("(Nothing.)"))


async def _call_and_disconnect(
    connection: Connection, tool: dict[str, Any], args: dict[str, Any], seconds: float | None
) -> str:
    try:
        return await asyncio.wait_for(calls.call(connection, tool, args), seconds)
    finally:
        await connection.close_when_idle()
