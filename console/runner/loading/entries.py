"""A loaded graph, or a factory of graphs, and what was found in it."""

import asyncio
import inspect
import time
import traceback
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from contextvars import Context
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableBinding
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore

from ...protocol.records import GraphContents
from ...protocol.secrets import register_named_secrets
from ...protocol.store import SerdeSettings
from ...protocol.values import digest, mask_secrets
from .. import versions
from ..loops import graph_loop, in_thread, on_loop
from ..run_config import NO_ID, User, server_keys
from ..storage.serializer import Serializer
from . import discovery
from .factories import Occasion, arguments_for
from .remote import around_remote, is_remote
from .user_code import UserCode

_BUILD_TIMEOUT_SECONDS = 60
_RUNNER_FOLDER = str(Path(__file__).parents[1])


@dataclass
class Entry:
    """One agent's code: a graph, or a factory that is called for every run."""

    load: Callable[[], Any]
    user_code: UserCode
    found: GraphContents | str = ""
    serializer: Serializer = field(default_factory=Serializer)
    serde: SerdeSettings = field(default_factory=SerdeSettings)
    code: str = ""  # A digest of its source files, nodes and tools.
    looping_nodes: Collection[str] = ()
    context_schema: Any = None
    holds_resources: bool = False  # Its factory is a context manager, so each run opens and closes something.
    examined_at: float = float("-inf")
    loaded: Any = None

    def examine(self) -> None:
        async def inspect_graph() -> None:
            keys = server_keys("", NO_ID, NO_ID, User({"identity": "(system)"}))
            async with self.graph(Occasion({"configurable": keys}, InMemoryStore())) as graph:
                self.context_schema = graph.context_schema
                found = discovery.contents(graph, self.user_code)
                types, declared = (
                    discovery.state_types(graph, self.user_code, only_declared=only) for only in (False, True)
                )
                self.serializer = Serializer(types, self.serde, declared)
                self.looping_nodes = discovery.looping_nodes(found.outline["edges"])
                self.code = digest(self.user_code.digest(), found.nodes, sorted(found.tools))
                self.found = replace(found, fingerprint=digest(self.code, versions.installed())[:12])

        try:
            # Not on the main thread, where a module could take over our signal handlers.
            self.loaded = in_thread(Context(), self.load).future.result().unwrap()
            on_loop(graph_loop())(Context(), inspect_graph).future.result(_BUILD_TIMEOUT_SECONDS).unwrap()
        except (Exception, SystemExit) as error:
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if _is_user_file(frame.filename)
            ]
            lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
            # A traceback helps only if some of the code is the user's.
            told = "".join(lines).strip() if self.user_code.folders else " ".join(str(error).split())
            self.found = mask_secrets(told) or type(error).__name__
        self.examined_at = time.monotonic()

    @asynccontextmanager
    async def graph(self, occasion: Occasion) -> AsyncIterator[Pregel]:
        async with AsyncExitStack() as stack:
            made = self.loaded
            if callable(made) and not isinstance(made, Pregel | StateGraph | RunnableBinding):
                made = await asyncio.to_thread(made, **arguments_for(made, occasion, self.context_schema))
            if inspect.isawaitable(made):
                made = await made
            self.holds_resources = isinstance(made, AbstractAsyncContextManager | AbstractContextManager)
            if isinstance(made, AbstractAsyncContextManager):
                made = await stack.enter_async_context(made)
            elif isinstance(made, AbstractContextManager):
                made = stack.enter_context(made)
            if isinstance(made, RunnableBinding):
                made = made.bound.with_config(made.config)
            if is_remote(made):
                made = around_remote(made)
            if isinstance(made, StateGraph):
                made = made.compile()
            if not isinstance(made, Pregel):
                raise TypeError(
                    f"Expected a LangGraph graph or a function that makes one, not {type(made).__name__}."
                )
            register_named_secrets((made.config or {}).get("configurable", {}))
            yield made


def _is_user_file(filename: str) -> bool:
    return not any(part in filename for part in ("<frozen", "importlib", "contextlib", _RUNNER_FOLDER))
