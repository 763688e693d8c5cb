"""The graphs that this process can run: the user's, and the reference agents."""

import asyncio
import inspect
import logging
import os
import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from contextvars import Context
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string
from langchain_core.runnables import RunnableBinding, RunnableConfig
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime

from console.actions.agents.catalog import (
    GraphContents,
    ensure_default_provider,
    register_agent,
    retire_agents,
)
from console.agents.reference import REFERENCE_AGENTS
from console.models import Agent
from console.policy.secrets import register_named_secrets
from console.policy.values import digest
from console.runtime import seams
from console.runtime.loading import discovery
from console.runtime.loading.langgraph_json import Project
from console.runtime.loops import graph_loop, in_thread, on_loop
from console.runtime.storage.serializer import Serializer

logger = logging.getLogger(__name__)

_BUILD_TIMEOUT_SECONDS = 60
_RUNTIME_FOLDER = str(Path(__file__).parents[1])


@dataclass
class Entry:
    """One agent's code: a graph, or a factory that is called for every run."""

    source: Agent.Source
    description: str
    load: Callable[[], Any]
    user_code: discovery.UserCode
    risks: Mapping[str, str] = field(default_factory=dict)
    found: GraphContents | str = ""
    serializer: Serializer = field(default_factory=Serializer)
    code: str = ""  # A digest of its source files, nodes and tools.
    looping_nodes: Collection[str] = ()
    examined_at: float = float("-inf")
    _loaded: Any = None

    def examine(self) -> None:
        async def inspect_graph() -> None:
            async with self.graph({"configurable": {}}) as graph:
                self.found = discovery.contents(graph, self.user_code)
                self.serializer = Serializer(discovery.state_types(graph, self.user_code))
                self.looping_nodes = discovery.looping_nodes(self.found.outline["edges"])
                self.code = digest(self.user_code.digest(), self.found.nodes, sorted(self.found.tools))

        try:
            # Not on the main thread, where a module could take over our signal handlers.
            self._loaded = in_thread(Context(), self.load).result().unwrap()
            on_loop(graph_loop())(Context(), inspect_graph).result(_BUILD_TIMEOUT_SECONDS).unwrap()
        except (Exception, SystemExit) as error:
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if _is_user_file(frame.filename)
            ]
            self.found = "".join(
                [*traceback.format_list(frames), *traceback.format_exception_only(error)]
            ).strip()
            if self.source == Agent.Source.DEFINED:  # None of the code is the user's.
                self.found = " ".join(str(error).split())
        self.examined_at = time.monotonic()

    @asynccontextmanager
    async def graph(self, config: RunnableConfig) -> AsyncIterator[Pregel]:
        async with AsyncExitStack() as stack:
            made = self._loaded
            if callable(made) and not isinstance(made, Pregel | StateGraph | RunnableBinding):
                made = await asyncio.to_thread(made, **_factory_arguments(made, config))
            if inspect.isawaitable(made):
                made = await made
            if isinstance(made, AbstractAsyncContextManager):
                made = await stack.enter_async_context(made)
            elif isinstance(made, AbstractContextManager):
                made = stack.enter_context(made)
            if isinstance(made, RunnableBinding):
                made = made.bound.with_config(made.config)
            if isinstance(made, StateGraph):
                made = made.compile()
            if not isinstance(made, Pregel):
                raise TypeError(
                    f"Expected a LangGraph graph or a function that makes one, not {type(made).__name__}."
                )
            register_named_secrets((made.config or {}).get("configurable", {}))
            yield made


_entries: dict[str, Entry] = {}
_loading = threading.Lock()


def _is_user_file(filename: str) -> bool:
    return not any(part in filename for part in ("<frozen", "importlib", "contextlib", _RUNTIME_FOLDER))


def _factory_arguments(factory: Callable[..., Any], config: RunnableConfig) -> dict[str, Any]:
    """LangGraph's server passes a factory the run's config, its runtime, both or neither."""
    arguments: dict[str, Any] = {}
    for name, parameter in inspect.signature(factory).parameters.items():
        required = parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
        if "runtime" in f"{name} {parameter.annotation}".lower():
            arguments[name] = Runtime()
        elif required or "config" in name:
            arguments[name] = config
    return arguments


@cache
def project() -> Project | None:
    register_named_secrets(os.environ)
    if not settings.GRAPHS:
        return None
    found = Project(settings.GRAPHS)
    found.activate()
    os.chdir(found.folders[0])  # As LangGraph's server does, so that a graph finds its own files.
    return found


def loaded_entry(name: str) -> Entry | None:
    """Return the graph if it is built already. Safe to call on an event loop."""
    return _entries.get(name)


def load_entry(name: str) -> Entry | None:
    """Return the graph of that name, which the first call builds. It blocks, so keep it off the event loops."""
    with _loading:
        if name not in _entries and (entry := _new_entry(name)):
            seams.install()
            entry.examine()
            if isinstance(entry.found, str):
                logger.warning("The graph “%s” did not load:\n%s", name, entry.found)
            _entries[name] = entry
    return _entries.get(name)


def _new_entry(name: str) -> Entry | None:
    if (users := project()) and (graph := users.graphs.get(name)):
        code = discovery.UserCode(*users.folders)
        return Entry(Agent.Source.GRAPHS, graph.description, partial(users.load, graph), code)
    if agent := REFERENCE_AGENTS.get(name):
        code = discovery.UserCode(packages=("console",), sources=agent.build.rsplit(".", 2)[0])
        return Entry(
            Agent.Source.REFERENCE, agent.description, lambda: import_string(agent.build)(), code, agent.risks
        )
    return None


def sync_agents(*, named: Collection[str] = ()) -> None:
    """Make the agents in the database match the code. A reference agent is added only if it is named."""
    seams.install()
    ensure_default_provider()
    users = project()
    known = {*named, *Agent.objects.values_list("name", flat=True)}
    names = [*(name for name in REFERENCE_AGENTS if name in known), *(users.graphs if users else ())]
    # Build them all first, so that no agent's row stays locked while another's code loads.
    for name, entry in {name: load_entry(name) for name in names}.items():
        assert entry is not None
        register_agent(name, entry.source, entry.description, entry.found, entry.risks)
    if users:
        retire_agents(listed_graphs=[*REFERENCE_AGENTS, *users.graphs])
