"""All the wrapping of LangChain and LangGraph, so that a graph is governed without knowing of us.

Several of these seams are private. `private_names` lists those, and a runner refuses to start if one has moved.
"""

import asyncio
import queue
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import replace
from functools import cache, partial
from threading import Thread
from types import SimpleNamespace
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.retry import RunnableRetry
from langchain_core.tools import BaseTool
from langchain_core.tools import base as tools_base
from langgraph import types
from langgraph._internal._constants import CONFIG_KEY_CALL
from langgraph.prebuilt import tool_node
from langgraph.pregel import Pregel, _loop, _runner

from ..protocol.doubt import leaves_doubt
from . import breakpoints, changed_graph, counters, private_names, resuming
from .answers import unmasked_answer
from .attempts import Handler, handled_in, handlers
from .chat_models import adapters, offers
from .chat_models.offered_tools import call_model
from .chat_models.replies import as_chunk
from .chat_models.request import ModelRequest
from .frames import await_gate, current, require_frame
from .loops import Start, in_thread, on_running_loop, wait_in_thread
from .nodes import GovernedNode
from .origins import start_thread, submit_work
from .scratchpad import starting_graph
from .storage.current_run import put_item, take_item
from .storage.history import pair_tool_calls
from .tool_gate import call_tool, observation
from .wrapping import Function, when_imported, wrap

# The frame whose ToolNode is making the present call.
_tool_node_frame: ContextVar[object] = ContextVar("agentops_tool_node_frame", default=None)


# Tools


def _tool(original: Function, tool: BaseTool, start: Start, args: Any, kwargs: Any) -> Any:
    frame = require_frame()
    tool_input, *rest = args or [kwargs.pop("tool_input")]

    def invoke(target: BaseTool, value: Any) -> Any:
        if target is tool:
            return original(tool, value, *rest, **kwargs)
        return (target.run if start is in_thread else target.arun)(value, *rest, **kwargs)  # A fallback.

    in_tool_node = _tool_node_frame.get() is frame
    return call_tool(
        frame, tool, tool_input, kwargs.get("tool_call_id"), invoke, start, in_tool_node=in_tool_node
    )


def _run(original: Function, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    if require_frame().target is tool:  # `_arun` calling `run`, or an override calling `super()`.
        return original(tool, *args, **kwargs)
    return wait_in_thread(_tool(original, tool, in_thread, args, kwargs))


async def _arun(original: Function, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
    if require_frame().target is tool:
        return await original(tool, *args, **kwargs)
    return await await_gate(_tool(original, tool, on_running_loop(), args, kwargs))


def _tool_error(original: Function, error: Exception, /, **options: Any) -> Any:
    """A tool may turn its errors into text, as langchain.mcp's do. One that leaves doubt must reach the gate."""
    frame = current.get()
    if frame and frame.is_action and error.__cause__ and leaves_doubt(error.__cause__):
        raise error
    if frame:
        frame.handled_error = True
    return original(error, **options)


def _observed(node: tool_node.ToolNode, call: Any, error: Exception) -> Any:
    default = getattr(tool_node, "_default_handle_tool_errors", None)
    if default is None or node._handle_tool_errors is not default or handled_in(require_frame()):
        raise error  # The graph's author chose what errors do.
    return observation(require_frame(), error, call["name"], call["id"])


def _run_one(original: Function, node: tool_node.ToolNode, call: Any, *args: Any) -> Any:
    token = _tool_node_frame.set(current.get())
    try:
        return original(node, call, *args)
    except Exception as error:
        return _observed(node, call, error)
    finally:
        _tool_node_frame.reset(token)


async def _arun_one(original: Function, node: tool_node.ToolNode, call: Any, *args: Any) -> Any:
    _tool_node_frame.set(current.get())  # Each call is an asyncio task, with a context of its own.
    try:
        return await original(node, call, *args)
    except Exception as error:
        return _observed(node, call, error)


# Models. Every way to call one ends in `_generate_with_cache`; a stream gets the whole reply as one chunk.


def _inside_model() -> bool:
    return isinstance(require_frame().target, BaseChatModel)


def _model(model: BaseChatModel, messages: Any, options: dict[str, Any], start: Start) -> Any:
    frame = require_frame()
    caller = options.pop("run_manager", None)
    request = ModelRequest(model, pair_tool_calls(messages), options, start, copy_context(), caller=caller)
    return frame.run.launch(call_model(frame, request))


def _generate(original: Function, model: BaseChatModel, /, messages: Any, **options: Any) -> Any:
    if _inside_model():
        return original(model, messages, **options)
    return wait_in_thread(_model(model, messages, options, in_thread))


async def _agenerate(original: Function, model: BaseChatModel, /, messages: Any, **options: Any) -> Any:
    if _inside_model():
        return await original(model, messages, **options)
    return await await_gate(_model(model, messages, options, on_running_loop()))


def _stream(original: Function, model: BaseChatModel, /, *args: Any, **kwargs: Any) -> Iterator[Any]:
    if _inside_model():
        yield from original(model, *args, **kwargs)
    else:
        yield as_chunk(model.invoke(*args, **kwargs))


async def _astream(
    original: Function, model: BaseChatModel, /, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    if _inside_model():
        async for chunk in original(model, *args, **kwargs):
            yield chunk
    else:
        yield as_chunk(await model.ainvoke(*args, **kwargs))


def _events(original: Function, model: BaseChatModel, /, *args: Any, **kwargs: Any) -> Any:
    def stream(messages: Any, **options: Any) -> Iterator[ChatGenerationChunk]:
        result = model._generate_with_cache(messages, **options)
        yield ChatGenerationChunk(message=as_chunk(result.generations[0].message))

    async def astream(messages: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        result = await model._agenerate_with_cache(messages, **options)
        yield ChatGenerationChunk(message=as_chunk(result.generations[0].message))

    gated = SimpleNamespace(
        _stream=stream, _astream=astream, _raise_if_finish_event_incomplete=lambda event: None
    )
    return original(model if _inside_model() else gated, *args, **kwargs)


# Nodes


def _governed(task: Any, kwargs: dict[str, Any]) -> Any:
    if (parent := current.get()) is None:
        return task  # Any call that it makes is refused.
    loop = kwargs["configurable"][CONFIG_KEY_CALL].keywords["schedule_task"].__self__
    return replace(task, proc=GovernedNode(parent, task, loop))


def _node(original: Function, task: Any, /, *args: Any, **kwargs: Any) -> Any:
    return original(_governed(task, kwargs), *args, **kwargs)


async def _anode(original: Function, task: Any, /, *args: Any, **kwargs: Any) -> Any:
    return await original(_governed(task, kwargs), *args, **kwargs)


def _interrupt(original: Function, /, value: Any, *args: Any, **options: Any) -> Any:
    """The answer is unmasked first, since LangGraph checks it against the question's schema."""
    if (frame := current.get()) and (key := (frame.place, frame.interrupts)) in frame.run.answers:
        frame.run.answers[key] = unmasked_answer(value, frame.run.answers[key])
    return original(value, *args, **options)


def _subgraph(original: Function, graph: Pregel, /, *args: Any, **kwargs: Any) -> Any:
    if frame := current.get():
        frame.keeps_memory = graph.checkpointer is True
    return original(graph, *args, **kwargs)


def _new_loop(original: Function, loop: Any, /, input: Any, **kwargs: Any) -> None:
    token = starting_graph.set((sorted(kwargs["nodes"]), input))
    try:
        original(loop, input, **kwargs)
    finally:
        starting_graph.reset(token)


def _task_call(original: Function, loop: Any, task: Any, write_idx: int, call: Any = None) -> Any:
    if call and (here := current.get()) and (frame := here.run.frames.get(task.id)):
        write_idx = frame.number_child("task", getattr(call.func, "__name__", ""), call.input)
    return original(loop, task, write_idx, call)


def _first_step(original: Function, loop: Any, /, **kwargs: Any) -> Any:
    if (frame := current.get()) is None:
        return original(loop, **kwargs)
    breakpoints.apply_edits(frame, loop)
    before, fitted = loop.checkpoint["id"], changed_graph.fit(frame, loop)
    updated = original(loop, **kwargs)
    if loop.checkpoint["id"] == before:  # New input would make a checkpoint.
        counters.restore(frame.run, loop)
        resuming.from_checkpoint(frame, loop)
    return None if fitted else updated  # None has LangGraph look at every node.


def _recorded_writes(original: Function, loop: Any, /, tasks: Any) -> None:
    original(loop, tasks)
    if frame := current.get():
        resuming.from_writes(frame, loop, tasks.values())


def _checkpoint(original: Function, loop: Any, /, metadata: Any) -> Any:
    if frame := current.get():
        counters.remember(frame.run, loop)
        if metadata is not loop.checkpoint_metadata and metadata["source"] == "loop":  # Not on the way out.
            resuming.past_superstep(frame, loop)
    return original(loop, metadata)


# Retries and fallbacks inside a node


@contextmanager
def _handling(chain: Any) -> Iterator[None]:
    frame = current.get()
    token = handlers.set((*handlers.get(), Handler(frame, chain)) if frame else ())
    try:
        yield
    finally:
        handlers.reset(token)


def _handler(original: Function, chain: Any, /, *args: Any, **kwargs: Any) -> Any:
    with _handling(chain):
        return original(chain, *args, **kwargs)


async def _ahandler(original: Function, chain: Any, /, *args: Any, **kwargs: Any) -> Any:
    with _handling(chain):
        return await original(chain, *args, **kwargs)


def _attempt(original: Function, retry: Any, /, config: Any, run_manager: Any, retry_state: Any) -> Any:
    if handlers.get():
        (handler := handlers.get()[-1]).start_attempt()
        retry_state.retry_object.after = lambda failed: setattr(handler, "error", failed.outcome.exception())
    return original(config, run_manager, retry_state)


def _alternatives(original: Function, chain: Any, /) -> Iterator[Any]:
    """`with_fallbacks` asks for the next one only when all before it have failed."""
    for runnable in original(chain):
        if handlers.get() and (handler := handlers.get()[-1]).chain is chain:
            handler.withdraw_replies(handler.calls)
        yield runnable


# Owner, name and wrapper. `private_names` says which of them earlier releases lack.
SEAMS: list[tuple[Any, str, Function]] = [
    (BaseTool, "run", _run),
    (BaseTool, "arun", _arun),
    (tools_base, "_handle_tool_error", _tool_error),
    (tool_node.ToolNode, "_run_one", _run_one),
    (tool_node.ToolNode, "_arun_one", _arun_one),
    (BaseChatModel, "_generate_with_cache", _generate),
    (BaseChatModel, "_agenerate_with_cache", _agenerate),
    (BaseChatModel, "stream", _stream),
    (BaseChatModel, "astream", _astream),
    (BaseChatModel, "_iter_v2_events", _events),
    (BaseChatModel, "_aiter_v2_events", _events),
    (BaseLLM, "generate", adapters.complete),
    (BaseLLM, "agenerate", adapters.acomplete),
    (BaseLLM, "stream", adapters.stream),
    (BaseLLM, "astream", adapters.astream),
    (_runner, "run_with_retry", _node),
    (_runner, "arun_with_retry", _anode),
    (types, "interrupt", _interrupt),
    (Pregel, "_defaults", _subgraph),
    (_loop.PregelLoop, "__init__", _new_loop),
    (_loop.PregelLoop, "accept_push", _task_call),
    (_loop.PregelLoop, "_first", _first_step),
    (_loop.PregelLoop, "_reapply_writes_to_succeeded_nodes", _recorded_writes),
    (_loop.PregelLoop, "_match_writes", _recorded_writes),
    (_loop.PregelLoop, "_put_checkpoint", _checkpoint),
    *((RunnableRetry, name, _handler) for name in ("_invoke", "_batch")),
    *((RunnableRetry, name, _ahandler) for name in ("_ainvoke", "_abatch")),
    (RunnableRetry, "_patch_config", _attempt),
    (RunnableWithFallbacks, "invoke", _handler),
    (RunnableWithFallbacks, "ainvoke", _ahandler),
]


class SimpleQueue(queue.SimpleQueue[Any]):
    """The original is written in C, and its methods cannot be wrapped."""


@cache
def install() -> None:
    """Check `private_names.IN_RUNNER` before this module is imported."""
    when_imported("langchain_openai", lambda _: private_names.check(private_names.IN_LANGCHAIN_OPENAI))
    for owner, name, wrapper in SEAMS:
        if hasattr(owner, name):
            wrap(owner, name, wrapper)
    alternatives = vars(RunnableWithFallbacks)["runnables"].fget
    RunnableWithFallbacks.runnables = property(partial(_alternatives, alternatives))  # type: ignore[assignment,method-assign]
    wrap(ThreadPoolExecutor, "submit", submit_work)
    wrap(Thread, "start", start_thread)
    queue.SimpleQueue = SimpleQueue  # type: ignore[misc]
    for kind, puts, takes in (
        (queue.Queue, ["put"], ["get"]),
        (SimpleQueue, ["put", "put_nowait"], ["get", "get_nowait"]),
        (asyncio.Queue, ["put_nowait"], ["get_nowait"]),
    ):
        for name in puts + takes:
            wrap(kind, name, put_item if name in puts else take_item)
    # An override may never call the method that it replaces, so tools' subclasses are wrapped too.
    _wrap_subclasses(BaseTool, "__pydantic_init_subclass__", _wrap_tool)
    _wrap_subclasses(BaseChatModel, "__pydantic_init_subclass__", _wrap_binding)
    # Each provider's class has methods of its own, and none in common to wrap.
    _wrap_subclasses(Embeddings, "__init_subclass__", _wrap_embeddings)


def _wrap_subclasses(base: type, hook: str, wrap_class: Callable[[type], None]) -> None:
    """Wrap the class, the subclasses that it has, and through `hook` those that it gets later."""
    setattr(base, hook, classmethod(lambda cls, **kwargs: wrap_class(cls)))

    def wrap_from(cls: type) -> None:
        wrap_class(cls)
        subclass: type
        for subclass in cls.__subclasses__():
            wrap_from(subclass)

    wrap_from(base)


def _wrap_tool(cls: type) -> None:
    wrap(cls, "run", _run)
    wrap(cls, "arun", _arun)


def _wrap_binding(cls: type) -> None:
    wrap(cls, "bind_tools", offers.bind_tools)


def _wrap_embeddings(cls: type) -> None:
    for name in ("embed_documents", "embed_query") if adapters.is_hosted(cls) else ():
        wrap(cls, name, adapters.embed)
        wrap(cls, f"a{name}", adapters.aembed)
