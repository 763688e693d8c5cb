"""Creates versions of agents whose graph is in code."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.agents.locks import lock_agent
from console.actions.agents.versions import add_version, put_in_service
from console.errors import Invalid, format_choices
from console.models import Agent, Version
from console.policy.configurable import configurable_error
from console.policy.roles import Verb
from console.protocol.values import sanitize_text, sanitize_value
from console.queries.access import Actor, require
from console.releases.queries.versions import canonical_json, loaded_graphs


@transaction.atomic
def configure_graph(
    agent: Agent,
    graph: str | None,
    configurable: Any,
    *,
    actor: Actor,
    note: str = "",
    in_service: bool = False,
) -> Version | None:
    """Add a version, or return None if it exists already. A None argument keeps the value in service."""
    require(actor, Verb.CONFIGURE)
    agent = lock_agent(agent.pk)
    if agent.source == Agent.Source.DEFINED:
        raise Invalid(
            _("“%(agent)s” is defined here, so it has no graph. Change its definition.") % {"agent": agent},
            field="graph",
        )
    current = agent.version or Version(graph=agent.name)
    graph = sanitize_text(graph or current.graph)
    configurable = current.definition if configurable is None else sanitize_value(configurable)
    if graph != current.graph and graph not in (graphs := loaded_graphs()):
        known = format_choices(graphs)
        raise Invalid(
            _("No graph “%(graph)s” is loaded. The graphs are: %(known)s.")
            % {"graph": graph[:200], "known": known},
            field="graph",
        )
    if problem := configurable_error(configurable):
        raise Invalid(problem, field="configurable")
    for other in (current, None if in_service else agent.versions.first()):
        if other and (other.graph, canonical_json(other.definition)) == (graph, canonical_json(configurable)):
            return None
    version = add_version(agent, configurable, graph=graph, note=note, actor=actor)
    if in_service:
        put_in_service(version, actor=actor)
    return version
