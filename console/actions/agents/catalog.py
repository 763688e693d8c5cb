"""Registering the agents and tools that are discovered in code."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q

from console.actions.agents.renamed_nodes import register_nodes
from console.actions.agents.renamed_tools import inherit_forbidden, inherit_restrictions
from console.actions.agents.touches import record_touch
from console.actions.approvals.grants import revoke_grants_of
from console.actions.audit import audit
from console.actions.operations.checkpoint_ttl import set_checkpoint_ttl
from console.actions.wakeups import console_changed
from console.config.schema.definition import BUILT_IN_NAMES
from console.db.short_transactions import short_unless_nested
from console.models import Agent, Provider, ToolRule, Version
from console.policy.initial_classes import initial_class
from console.policy.levels import Risk
from console.projects.langgraph_json import Project
from console.protocol.keys import MCP_SOURCE_KEY
from console.protocol.records import GraphContents, ToolDefinition
from console.protocol.values import mask_secrets, sanitize_text
from console.queries.access import SYSTEM


@short_unless_nested()
def register_agent(
    name: str,
    source: str,
    description: str,
    found: GraphContents | str,
    risks: Mapping[str, str] | None = None,
) -> None:
    """`found` is the error text if the graph did not load. An administrator's settings are preserved."""
    agent, _ = Agent.objects.select_for_update(no_key=True).get_or_create(name=name)
    if agent.source == Agent.Source.DEFINED:
        return  # A defined agent keeps its name, even if langgraph.json later lists the same one.
    agent.source, agent.description = source, agent.description or description
    fingerprint = found.fingerprint if source == Agent.Source.GRAPHS and not isinstance(found, str) else ""
    agent.version = agent.version or agent.versions.create(
        number=1, graph=name, fingerprint=fingerprint, author=SYSTEM.username
    )
    agent.save()
    register_contents(agent, found, risks, in_service=agent.version.graph == name)


@short_unless_nested()
def register_contents(
    agent: Agent, found: GraphContents | str, risks: Mapping[str, str] | None, *, in_service: bool
) -> None:
    """Register the tools and nodes of one of the agent's versions. Any version's tools can be classed."""
    fields: dict[str, Any] = {"load_error": mask_secrets(found) if isinstance(found, str) else ""}
    if isinstance(found, GraphContents):
        fields |= {
            "input_schema": found.input_schema,
            "context_schema": found.context_schema,
            "outline": found.outline,
        }
        existing = {rule.name: rule for rule in agent.rules.filter(kind=ToolRule.Kind.TOOL)}
        any_forbidden = Risk.FORBIDDEN in (
            *(rule.risk for rule in existing.values()),
            *(risks or {}).values(),
        )
        for tool, definition in found.tools.items():
            if definition.via and tool in existing and existing[tool].schema and not existing[tool].via:
                continue  # It has been called as a LangChain tool, which discovery did not find.
            rule = existing.get(tool)
            if rule is None or has_changed(rule, definition) or rule.hints != definition.hints:
                register_tool(agent, tool, definition, initial_risk=(risks or {}).get(tool, ""))
            elif any_forbidden:
                inherit_forbidden(rule)
        register_nodes(agent, found.nodes, found.outline.get("nodes", ()))
        _note_findings(agent, found, in_service=in_service)
        for touch in found.outside:
            record_touch(agent.pk, touch)
    if in_service:
        Agent.objects.filter(pk=agent.pk, version=agent.version_id).update(**fields)
    console_changed()


def _note_findings(agent: Agent, found: GraphContents, *, in_service: bool) -> None:
    presence = ToolRule.Presence
    tools = Q(kind=ToolRule.Kind.TOOL, name__in=found.tools)
    in_code = tools | Q(kind=ToolRule.Kind.NODE, name__in=found.nodes)
    has_draft = Version.objects.pending_drafts().filter(agent=agent).exists()
    if agent.source == Agent.Source.DEFINED and in_service != has_draft:
        # Every tool that a definition gives is found, so one that only an abandoned draft had has gone too.
        given = Q(schema__has_key=MCP_SOURCE_KEY) | Q(name__in=BUILT_IN_NAMES)
        agent.rules.filter(given & ~in_code, presence="").update(presence=presence.REMOVED)
    if not in_service:
        if has_draft:
            agent.rules.filter(in_code, presence=presence.REMOVED).update(presence="")
        return
    agent.rules.filter(~in_code, presence=presence.FOUND).update(presence=presence.REMOVED)
    agent.rules.filter(in_code).exclude(presence=presence.FOUND).update(presence=presence.FOUND)
    state_only = Q(name__in=[name for name, tool in found.tools.items() if tool.state_only])
    agent.rules.filter(tools & state_only, state_only=False).update(state_only=True)
    agent.rules.filter(tools & ~state_only, state_only=True).update(state_only=False)


@short_unless_nested()
def register_project(project: Project) -> None:
    """Record on the project's agents what its `langgraph.json` says besides their graphs."""
    agents = Agent.objects.filter(source=Agent.Source.GRAPHS, name__in=project.graphs)
    facts = {"project": sanitize_text(str(project.path)), "ignored_keys": project.ignored_keys}
    dropped = Agent.objects.filter(project=facts["project"]).exclude(name__in=project.graphs)
    dropped.exclude(server_keys={}).update(server_keys={})
    for agent in agents.order_by("pk").select_for_update(no_key=True).only("pk"):
        agents.filter(pk=agent.pk).update(**facts, server_keys=project.server_keys)
        set_checkpoint_ttl(agent, project.checkpoint_ttl)
    console_changed()


def has_changed(rule: ToolRule, definition: ToolDefinition) -> bool:
    return (rule.description, rule.schema, rule.via) != (
        definition.description,
        definition.schema,
        definition.via,
    )


def register_tool(
    agent: Agent,
    name: str,
    definition: ToolDefinition,
    *,
    kind: str = ToolRule.Kind.TOOL,
    initial_risk: str = "",
) -> ToolRule:
    """Create or update the tool's rule. Call it in a transaction."""
    declared = {
        "description": definition.description,
        "schema": definition.schema,
        "via": definition.via.value,
        "hints": definition.hints,
    }
    initial_risk = initial_risk or initial_class(name, definition.via)
    rules = ToolRule.objects.select_for_update(no_key=True)
    rule, added = rules.get_or_create(
        agent=agent,
        kind=kind,
        name=name,
        defaults={
            "risk": initial_risk,
            "state_only": definition.state_only,
            **definition.initial_rule,
            **declared,
        },
    )
    if rule.presence == ToolRule.Presence.REMOVED or (rule.state_only and not definition.state_only):
        rule.presence = "" if rule.presence == ToolRule.Presence.REMOVED else rule.presence
        rule.state_only &= definition.state_only
        rule.save(update_fields=["presence", "state_only"])
    new_or_source_changed = added or rule.schema.get(MCP_SOURCE_KEY) != definition.schema.get(MCP_SOURCE_KEY)
    if has_changed(rule, definition):
        # A rule without a schema was written before its tool was first seen.
        if definition.via and not rule.schema:
            rule.risk = rule.risk or initial_risk
        changed_by_server = (definition.remote or MCP_SOURCE_KEY in rule.schema) and rule.schema
        if changed_by_server:
            revoke_grants_of(rule)
        if changed_by_server and rule.risk not in ("", Risk.FORBIDDEN):
            audit("toolrule.unclassed", rule, actor=SYSTEM, was=rule.risk, reason="Its server changed it.")
            rule.risk, rule.idempotent, rule.cache_seconds, rule.fallback = "", False, None, ""
        rule.description, rule.schema, rule.via = (
            definition.description,
            definition.schema,
            definition.via.value,
        )
        rule.save()
    if rule.hints != definition.hints:
        rule.hints = definition.hints
        rule.save(update_fields=["hints"])
    if new_or_source_changed:
        inherit_restrictions(rule)
    return rule


def register_offered(agent: Agent, tools: Mapping[str, ToolDefinition]) -> list[ToolRule]:
    """List what a model is offered. A LangChain tool of the same name has its own gate, and keeps its rule."""
    rules = agent.rules.filter(kind=ToolRule.Kind.TOOL, name__in=tools)
    for name in sorted(tools.keys() - {rule.name for rule in rules if rule.schema}):
        register_tool(agent, name, tools[name])
    return list(rules.all())


def ensure_default_provider() -> None:
    Provider.objects.get_or_create(name=Provider.DEFAULT)
