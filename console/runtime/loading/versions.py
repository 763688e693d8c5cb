"""The code of an agent's version: a loaded graph, or one built from a definition."""

import json
import threading
import time
from functools import lru_cache, partial

from django.db.models import F, OuterRef, Q, Subquery

from console.actions.agents.catalog import GraphContents, register_contents
from console.memory import graph
from console.models import Agent, Task, Version
from console.releases import judge
from console.runtime.loading import catalog
from console.runtime.loading.catalog import Entry
from console.runtime.loading.discovery import UserCode

_RETRY_SECONDS = 5
_building = threading.Lock()
_registered: dict[int, tuple[bool, GraphContents | str]] = {}
_INTERNAL_GRAPHS = {
    name: Entry(Agent.Source.REFERENCE, "", build, UserCode(), found=GraphContents(), _loaded=build)
    for name, build in ((Task.JUDGE, judge.build), (Task.REMEMBER, graph.build))
}


def loaded_entry_for(version: Version) -> Entry | None:
    """Return the version's code if that takes no work. Safe to call on an event loop."""
    return _INTERNAL_GRAPHS.get(version.graph) or catalog.loaded_entry(version.graph)


def entry_for(version: Version) -> Entry | None:
    """This may read the database and build a graph, so keep it off the event loops."""
    if version.graph:
        return loaded_entry_for(version) or catalog.load_entry(version.graph)
    from console.agents import defined  # Only a console that has such agents pays for their libraries.

    text, stamp = json.dumps(version.definition), defined.dependency_digest(version.definition)
    with _building:
        entry, examining = _cached_entry(text, stamp)
    with examining:  # Its own, so that a server which is slow to start holds up no other agent.
        # What kept it from loading, such as a server that was down, may have passed.
        if isinstance(entry.found, str) and time.monotonic() - entry.examined_at > _RETRY_SECONDS:
            entry.examine()
    return entry


def register_versions() -> None:
    """List the tools of each agent's newest version and of the one in service, so that they can be classed."""
    newest = Version.objects.filter(agent=OuterRef("agent")).values("number")[:1]
    wanted = Version.objects.filter(Q(agent__version=F("pk")) | Q(number=Subquery(newest)))
    # An agent that has only ever had its own graph was registered at start-up.
    wanted = wanted.filter(Q(graph="") | Q(agent__in=Version.objects.filter(number=2).values("agent")))
    seen = {}
    for version in wanted.select_related("agent").defer("agent__input_schema", "agent__outline"):
        if entry := entry_for(version):
            seen[version.pk] = (version.agent.version_id == version.pk, entry.found)
            if _registered.get(version.pk) != seen[version.pk]:
                register_contents(version.agent, entry.found, entry.risks, in_service=seen[version.pk][0])
    _registered.clear()
    _registered.update(seen)


@lru_cache(maxsize=256)
def _cached_entry(definition: str, stamp: str) -> tuple[Entry, threading.Lock]:
    from console.agents import defined

    load = partial(defined.build, json.loads(definition))
    return Entry(Agent.Source.DEFINED, "", load, UserCode(packages=("console",))), threading.Lock()
