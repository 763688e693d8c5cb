"""Defining agents without code. Each change makes a version."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import Model, QuerySet
from django.utils.translation import gettext as _
from pydantic import ValidationError

from console.actions.agents.versions import add_version, put_in_service
from console.actions.audit import audit
from console.actions.configuration import configure
from console.config.schema.definition import PROMPT_PARTS, TEAM_PATTERNS, Definition, ResolvedDefinition
from console.errors import Invalid, format_choices
from console.memory import actions
from console.models import Agent, McpServer, Prompt, Provider, Version
from console.policy.roles import Verb
from console.protocol.values import sanitize_text, sanitize_value
from console.queries.access import Actor, require
from console.queries.references import referenced_names, require_not_archived


@transaction.atomic
def define_agent(
    name: str, definition: dict[str, Any], *, actor: Actor, note: str = "", in_service: bool = True
) -> Version | None:
    """Add a version, or return None if the definition is unchanged.

    An agent's first version always goes into service.
    """
    require(actor, Verb.CONFIGURE)
    if not 0 < len(name := sanitize_text(name).strip()) <= 200:
        raise Invalid(_("An agent needs a name of at most 200 characters."), field="name")
    agents = Agent.objects.select_for_update(no_key=True)
    agent, added = agents.get_or_create(name=name, defaults={"source": Agent.Source.DEFINED})
    if agent.source != Agent.Source.DEFINED:
        raise Invalid(
            _("“%(name)s” is a graph in code, so it takes no definition. Choose another name.")
            % {"name": name},
            field="name",
        )
    if added:
        audit("agent.added", agent, actor=actor)
    resolved = _resolve(agent, sanitize_value(definition))
    current = agent.version if in_service else agent.versions.first()
    if current and ResolvedDefinition.model_validate(current.definition) == resolved:
        return None
    version = add_version(agent, resolved.model_dump(), note=note, actor=actor)
    if in_service or added:
        put_in_service(version, actor=actor)
    return version


def authored_definition(version: Version | None) -> dict[str, Any]:
    """Return the definition as its author wrote it, without the copied prompt and team members."""
    stored = version.definition if version and not version.graph else {}
    return {key: value for key, value in stored.items() if key in Definition.model_fields}


@transaction.atomic
def save_prompt(prompt: Prompt, values: dict[str, Any], *, actor: Actor, in_service: bool) -> list[Version]:
    """Save the prompt, and return the new versions of the agents that use it."""
    if not configure(prompt, values, actor=actor):
        return []
    note = f"The prompt “{prompt}” changed."

    def uses_it(version: Version) -> bool:
        return prompt.name in referenced_names(version.definition, Prompt)

    def revise(version: Version, *, in_service: bool) -> Version | None:
        return define_agent(
            version.agent.name, authored_definition(version), actor=actor, note=note, in_service=in_service
        )

    drafts = {draft.agent_id: draft for draft in Version.objects.defined().pending_drafts()}
    created = []
    for serving in _versions_in_service().filter(agent__archived=False):
        draft = drafts.get(serving.agent_id)
        if uses_it(serving) and (in_service or draft is None):
            created.append(revise(serving, in_service=in_service))
        # Only an agent's newest version counts as its draft, so the draft is recreated on top.
        if draft and (uses_it(draft) or (in_service and uses_it(serving))):
            created.append(revise(draft, in_service=False))
    return list(filter(None, created))


def _versions_in_service() -> QuerySet[Version]:
    return Version.objects.defined().in_service().order_by("agent")


def _resolve(agent: Agent, definition: dict[str, Any]) -> ResolvedDefinition:
    name = agent.name
    try:
        own = Definition.model_validate(definition)
        _require_rows(Provider, [own.provider] if own.provider else [], "provider")
        _require_rows(Provider, [own.memory.provider] if own.memory.provider else [], "memory.provider")
        _require_rows(McpServer, own.mcp_servers, "mcp_servers")
        library = _require_rows(Prompt, [own.prompt.use] if own.prompt.use else [], "prompt.use")
        copies = {
            "library": {part: getattr(prompt, part) for prompt in library for part in PROMPT_PARTS},
            "team": {
                member.name: _member_definition(agent, member)
                for member in _require_rows(Agent, own.members, "members")
            },
        }
        resolved = ResolvedDefinition.model_validate(own.model_dump() | copies)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(part for part in first["loc"] if isinstance(part, str))
        cause = first["msg"].removeprefix("Input ")
        raise Invalid(f"{field}: {cause}" if field else cause, field=field or None) from error
    if resolved.team and (
        teams := [each for each in _versions_in_service() if name in each.definition["members"]]
    ):
        raise Invalid(
            _("“%(name)s” is a member of “%(agent)s”, and a team cannot join a team.")
            % {"name": name, "agent": teams[0].agent},
            field="pattern",
        )
    if resolved.memory.enabled:
        actions.ensure_pgvector()
    return resolved


def _member_definition(team: Agent, member: Agent) -> dict[str, Any]:
    if member == team or not member.version or member.version.graph:
        raise Invalid(
            _("“%(member)s” cannot be a member: only another defined agent can.") % {"member": member},
            field="members",
        )
    if member.version.definition["pattern"] in TEAM_PATTERNS:
        raise Invalid(
            _("“%(member)s” is a team, and a team cannot join a team.") % {"member": member}, field="members"
        )
    if not team.archived:
        require_not_archived(member, field="members")
    return member.version.definition


def _require_rows(model: type[Model], names: Collection[str], field: str) -> list[Any]:
    rows = model._default_manager.in_bulk(names, field_name="name")
    for name in names:
        if name not in rows:
            offered = Agent.objects.active() if model is Agent else model._default_manager.all()
            known = format_choices(offered.values_list("name", flat=True))
            raise Invalid(
                _("There is no %(kind)s “%(name)s”. There are: %(known)s.")
                % {"kind": model._meta.verbose_name, "name": name, "known": known},
                field=field,
            )
    return [rows[name] for name in names]
