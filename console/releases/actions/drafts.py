"""Creates versions of agents whose graph is in code, and diffs two versions."""

import json
from difflib import unified_diff
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _

from console.actions.agents.versions import add_version, lock_agent, put_in_service
from console.errors import Invalid, format_choices
from console.models import Agent, Version
from console.policy.configurable import configurable_error
from console.policy.roles import Verb
from console.policy.values import sanitize_text, sanitize_value
from console.queries.access import Actor, require


def loaded_graphs() -> list[str]:
    """List the loaded graphs. Each has an agent of its name, so this works in a process that loads none."""
    agents = Agent.objects.exclude(source=Agent.Source.DEFINED)
    return list(agents.exclude(load_error__gt="", version__graph=F("name")).values_list("name", flat=True))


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
        if other and (other.graph, _to_json(other.definition)) == (graph, _to_json(configurable)):
            return None
    version = add_version(agent, configurable, graph=graph, note=note, actor=actor)
    if in_service:
        put_in_service(version, actor=actor)
    return version


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def diff(before: Version | None, after: Version) -> dict[str, list[str]]:
    """Return the unified diff lines of each setting that differs."""
    old, new = _flatten_settings(before) if before else {}, _flatten_settings(after)
    lines = {
        name: [*unified_diff(old.get(name, []), new.get(name, []), n=2, lineterm="")][3:]
        for name in sorted({*old, *new})
    }
    return {name: found for name, found in lines.items() if found}


def _flatten_settings(version: Version) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}

    def add(name: str, value: Any) -> None:
        if isinstance(value, dict) and value:
            for key, item in value.items():
                add(f"{name}.{key}" if name else key, item)
        elif version.graph or value not in (None, "", [], {}):
            found[name] = (value.split("\n") if isinstance(value, str) else None) or [_to_json(value)]

    if version.graph:
        add("graph", version.graph)
    if version.definition:
        add("configurable" if version.graph else "", version.definition)
    return found
