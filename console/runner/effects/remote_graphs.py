"""A `RemoteGraph`'s questions are asked as its node's own, and their answers are sent to its server."""

from typing import Any

from langgraph.types import Command, interrupt

from ..frames import current
from ..wrapping import Function, wrap
from .callers import Place, find_caller

_MODES = {"stream_mode": ["values", "updates"]}
_AT_BREAKPOINT = (
    "The remote graph has stopped at a breakpoint. Approve to let it go on; "
    "after any other answer, the task goes on with its state so far."
)


def _without_namespace(config: Any, options: dict[str, Any]) -> Any:
    """With a namespace it raises the server's questions, and would start the run anew after the answer."""
    configurable = (config or {}).get("configurable", {})
    if not (current.get() and configurable.get("checkpoint_ns") and options.get("version", "v1") == "v1"):
        return None
    return config | {"configurable": configurable | {"checkpoint_ns": ""}}


def _next_inputs(parts: list[Any]) -> list[Command[Any] | None]:
    """Return what the run goes on with if it has stopped, or else nothing."""
    stops = [
        data["__interrupt__"] for _, data, *_ in parts if isinstance(data, dict) and "__interrupt__" in data
    ]
    if asked := {each["id"]: each["value"] for stop in stops for each in stop}:
        return [Command(resume={key: interrupt(value) for key, value in asked.items()})]
    return [None] if stops and interrupt(_AT_BREAKPOINT + _repeat_warning()) is True else []


def _repeat_warning() -> str:
    in_tool = (caller := find_caller()) and caller.place == Place.TOOL
    return " The tool that runs it then starts again, and so does the graph." if in_tool else ""


def _output(parts: list[Any]) -> Any:
    return next((data for mode, data, *_ in reversed(parts) if mode == "values"), None)


def _invoke(original: Function, graph: Any, /, input: Any, config: Any = None, **options: Any) -> Any:
    if (own := _without_namespace(config, options)) is None:
        return original(graph, input, config, **options)
    inputs = [input]
    while inputs:
        inputs = _next_inputs(parts := [*graph.stream(*inputs, own, **options | _MODES)])
    return _output(parts)


async def _ainvoke(original: Function, graph: Any, /, input: Any, config: Any = None, **options: Any) -> Any:
    if (own := _without_namespace(config, options)) is None:
        return await original(graph, input, config, **options)
    inputs = [input]
    while inputs:
        parts = [part async for part in graph.astream(*inputs, own, **options | _MODES)]
        inputs = _next_inputs(parts)
    return _output(parts)


def install(module: Any) -> None:
    wrap(module.RemoteGraph, "invoke", _invoke)
    wrap(module.RemoteGraph, "ainvoke", _ainvoke)
