"""Answers what only a project's code can tell the server API: a graph's shape and state, and who is calling."""

import asyncio
import logging
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Annotated, Any, NotRequired, Required, TypeVar, cast, get_args, get_origin

from langchain_core.runnables import RunnableConfig
from langchain_core.utils.pydantic import create_model_v2
from langgraph.errors import InvalidUpdateError
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore
from langgraph.types import StateSnapshot, StateUpdate

from ..protocol import messages
from ..protocol.clients import Topic
from ..protocol.doubt import describe_error
from ..protocol.messages import Answer, Inquiry, Message, Request
from ..protocol.secrets import masking
from ..protocol.values import mask_secrets, to_masked_json
from .connection import Connection
from .execution import FindEntry
from .graph_input import as_command
from .large_values import with_contents
from .loading.factories import Occasion
from .loops import Outcome, gate_loop, graph_loop, on_loop
from .origins import refusing_actions
from .project_auth import Denied, project_auth
from .run_config import base_config
from .snapshots import address_in, as_state
from .storage.checkpoints import Checkpointer
from .storage.serializer import Serializer
from .storage.store import project_store

R = TypeVar("R", bound=Message)
logger = logging.getLogger(__name__)

_SECONDS = 25  # Less than the web process waits.


class Responder:
    """Its code belongs to no task, so a call of a model or a tool is refused."""

    serializer: Serializer

    def __init__(self, number: int, inquiry: Inquiry, connection: Connection, find_entry: FindEntry) -> None:
        self._number, self._inquiry = number, inquiry
        self._connection, self._find_entry = connection, find_entry
        self._unsent: list[Message] = []

    async def respond(self) -> None:
        """Runs on the gate loop."""
        with masking(self._inquiry.settings.secrets):
            work = asyncio.wrap_future(on_loop(graph_loop())(copy_context(), self._answer).future)
            try:
                self._connection.send((await asyncio.wait_for(work, _SECONDS)).unwrap(), self._number)
            except BaseException as error:
                self._connection.send(self._refusal(error), self._number)

    def _refusal(self, error: BaseException) -> Answer:
        topic = self._inquiry.topic
        if isinstance(error, Denied):
            return Answer(mask_secrets(error.detail), error.status)
        if topic == Topic.UPDATE or isinstance(error, InvalidUpdateError):
            return Answer(mask_secrets(describe_error(error)), 400)
        logger.warning("The project's code failed (%s)", topic, exc_info=error)
        return Answer(f"The project's code failed ({topic}). The worker's log has the cause.", 500)

    async def _answer(self) -> Answer:
        given = self._inquiry.arguments
        match self._inquiry.topic:
            case Topic.AUTHENTICATE:
                value = await project_auth.authenticate(given)
            case Topic.AUTHORIZE:
                value = await project_auth.authorize(**given)
            case Topic.EMBED:
                value = await _embed(**given)
            case _:
                value = await self._about_graph()
        return Answer(
            to_masked_json(value),
            checkpoints=[each for each in self._unsent if isinstance(each, messages.PutCheckpoint)],
            writes=[each for each in self._unsent if isinstance(each, messages.PutWrites)],
        )

    async def _about_graph(self) -> Any:
        inquiry = self._inquiry
        entry = await self._find_entry(inquiry.graph, inquiry.definition)
        if entry is None or isinstance(entry.found, str):
            raise Denied(503, f"The agent “{inquiry.agent}” cannot be loaded.")
        self.serializer, config = entry.serializer, base_config(inquiry, entry.context_schema)
        async with entry.graph(Occasion(config, InMemoryStore())) as graph:
            if not inquiry.thread:
                return await _describe(graph, inquiry.topic, inquiry.arguments)
            saver = Checkpointer(self, inquiry.thread, whole=inquiry.whole_checkpoints)
            return await _use_state(graph.copy({"checkpointer": saver}), config, inquiry)

    # What a `Checkpointer` needs.

    def notify(self, message: Message) -> None:
        self._unsent.append(message)

    async def request(self, message: Request[R]) -> R:
        reply = await self._connection.request(message, self._number)
        if isinstance(reply, messages.Refused | messages.Stopped):
            raise RuntimeError(getattr(reply, "error", "The worker has stopped waiting."))
        return cast("R", await with_contents(reply, self))

    def launch(self, gate: Coroutine[Any, Any, Any]) -> Future[Outcome]:
        return on_loop(gate_loop())(Context(), lambda: gate).future


async def _use_state(graph: Pregel, config: RunnableConfig, inquiry: Inquiry) -> Any:
    given = inquiry.arguments
    config = {**config, "configurable": config["configurable"] | given.get("checkpoint", {})}
    if inquiry.topic == Topic.STATE:
        return as_state(await _snapshot(graph, config, subgraphs=given.get("subgraphs", False)))
    if inquiry.topic == Topic.HISTORY:
        before: Any = given["before"] and {"configurable": {"checkpoint_id": given["before"]}}
        config["configurable"].setdefault("checkpoint_ns", "")
        found = graph.aget_state_history(
            config, filter=given["metadata"], before=before, limit=given["limit"]
        )
        return [as_state(snapshot) async for snapshot in found]
    updates = [StateUpdate(_values_of(one), one["as_node"]) for one in given["updates"]]
    config["configurable"].setdefault("checkpoint_ns", "")
    with refusing_actions():  # It runs the node's conditional edges.
        return address_in(await graph.abulk_update_state(config, [updates]))


async def _snapshot(graph: Pregel, config: RunnableConfig, *, subgraphs: bool) -> StateSnapshot:
    try:
        return await graph.aget_state(config, subgraphs=subgraphs)
    except Exception:
        # A write that a reducer has refused is still pending. LangGraph leaves those out of a named checkpoint.
        if (newest := await cast("Checkpointer", graph.checkpointer).aget_tuple(config)) is None:
            raise
        named = config["configurable"] | newest.config["configurable"]
        return await graph.aget_state({**config, "configurable": named}, subgraphs=subgraphs)


def _values_of(update: dict[str, Any]) -> Any:
    return as_command(update.get("command") or {}) or update["values"]


async def _describe(graph: Pregel, topic: Topic, given: dict[str, Any]) -> Any:
    if topic == Topic.DRAWING:
        drawing = (await graph.aget_graph(xray=given["xray"])).to_json()
        for node in drawing["nodes"]:
            if isinstance(node.get("data"), dict):
                node["data"].pop("id", None)  # The path of its class.
        return drawing
    if topic == Topic.SCHEMAS:
        return _schemas(graph)
    subgraphs = graph.aget_subgraphs(namespace=given["namespace"], recurse=given["recurse"])
    return {name: _schemas(inner) async for name, inner in subgraphs if isinstance(inner, Pregel)}


def _schemas(graph: Pregel) -> dict[str, Any]:
    makers = {
        "input_schema": graph.get_input_jsonschema,
        "output_schema": graph.get_output_jsonschema,
        "state_schema": lambda: _state_schema(graph),
        "context_schema": graph.get_context_jsonschema,
    }
    schemas: dict[str, Any] = dict.fromkeys(makers)
    for name, make in makers.items():
        with suppress(Exception):  # A type that JSON cannot describe.
            schemas[name] = make()
    return schemas | {"config_schema": schemas["context_schema"]}


def _state_schema(graph: Pregel) -> dict[str, Any]:
    def type_of(key: str) -> Any:
        declared = cast("Any", graph.channels[key]).ValueType
        inner = get_args(declared)[0] if get_origin(declared) is Annotated else declared
        return get_args(inner)[0] if get_origin(inner) in (Required, NotRequired) else declared

    if isinstance(keys := graph.stream_channels_asis, str):
        return create_model_v2(graph.get_name("State"), root=(type_of(keys), None)).model_json_schema()
    fields = {key: (type_of(key), None) for key in keys}
    return create_model_v2(graph.get_name("State"), field_definitions=fields).model_json_schema()


async def _embed(query: str | None, items: list[Any]) -> Any:
    """Return the vectors of the query, or else those of each item, which is its value and its indexed fields."""
    if (index := project_store.index) is None:
        raise Denied(503, "The store's index cannot be loaded.")
    if query is not None:
        return await index.embed_query(query, blocking=False)
    return await index.embed_items(items, blocking=False)
