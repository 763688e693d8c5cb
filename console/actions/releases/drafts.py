"""Versions of an agent that is a graph in code, and how two versions differ."""

import json
from difflib import unified_diff
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _

from console.actions.access import Actor, require
from console.actions.errors import Invalid, some_of
from console.actions.versions import add_version, lock_agent, put_in_service
from console.models import Agent, Version
from console.policy.configurable import flaw
from console.policy.roles import Verb
from console.policy.values import scrub, storable


def loaded_graphs() -> list[str]:
    """Each loaded graph became an agent of its name, so a process that loads no code knows them too."""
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
    """What is None stays as it is in service. Returns None if there is such a version already."""
    require(actor, Verb.CONFIGURE)
    agent = lock_agent(agent.pk)
    if agent.source == Agent.Source.DEFINED:
        raise Invalid(
            _("“%(agent)s” is defined here, so it has no graph. Change its definition.") % {"agent": agent},
            field="graph",
        )
    now = agent.version or Version(graph=agent.name)
    graph = storable(graph or now.graph)
    configurable = now.definition if configurable is None else scrub(configurable)
    if graph != now.graph and graph not in (graphs := loaded_graphs()):
        known = some_of(graphs)
        raise Invalid(
            _("No graph “%(graph)s” is loaded. The graphs are: %(known)s.")
            % {"graph": graph[:200], "known": known},
            field="graph",
        )
    if problem := flaw(configurable):
        raise Invalid(problem, field="configurable")
    for other in (now, None if in_service else agent.versions.first()):
        if other and (other.graph, _text(other.definition)) == (graph, _text(configurable)):
            return None
    version = add_version(agent, configurable, graph=graph, note=note, actor=actor)
    if in_service:
        put_in_service(version, actor=actor)
    return version


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def diff(before: Version | None, after: Version) -> dict[str, list[str]]:
    """For each setting that differs, its lines as in a unified diff."""
    old, new = _settings(before) if before else {}, _settings(after)
    lines = {
        name: [*unified_diff(old.get(name, []), new.get(name, []), n=2, lineterm="")][3:]
        for name in sorted({*old, *new})
    }
    return {name: found for name, found in lines.items() if found}


def _settings(version: Version) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}

    def add(name: str, value: Any) -> None:
        if isinstance(value, dict) and value:
            for key, item in value.items():
                add(f"{name}.{key}" if name else key, item)
        elif version.graph or value not in (None, "", [], {}):
            found[name] = (value.split("\n") if isinstance(value, str) else None) or [_text(value)]

    if version.graph:
        add("graph", version.graph)
    if version.definition:
        add("configurable" if version.graph else "", version.definition)
    return found
