"""A `RemoteGraph`'s questions are asked as its node's own, and their answers are sent to its server."""

from collections.abc import Callable
from typing import Any

from langgraph.types import Command, interrupt

from ..frames import current
from ..wrapping import wrap

Function = Callable[..., Any]

_MODES = {"stream_mode": ["values", "updates"]}


def _without_namespace(config: Any, options: dict[str, Any]) -> Any:
    """With a namespace it raises the server's questions, and would start the run anew after the answer."""
    configurable = (config or {}).get("configurable", {})
    if not (current.get() and configurable.get("checkpoint_ns") and options.get("version", "v1") == "v1"):
        return None
    return config | {"configurable": configurable | {"checkpoint_ns": ""}}


def _read(parts: list[Any]) -> tuple[Any, Command[Any] | None]:
    """Return a run's output, and the answers to its questions if it has stopped at any."""
    output = next((data for mode, data, *_ in reversed(parts) if mode == "values"), None)
    asked = {
        each["id"]: each["value"]
        for _, data, *_ in parts
        if isinstance(data, dict)
        for each in data.get("__interrupt__", ())
    }
    return output, Command(resume={key: interrupt(value) for key, value in asked.items()}) if asked else None


def _invoke(original: Function, graph: Any, /, input: Any, config: Any = None, **options: Any) -> Any:
    if (own := _without_namespace(config, options)) is None:
        return original(graph, input, config, **options)
    while True:
        output, input = _read([*graph.stream(input, own, **options | _MODES)])
        if input is None:
            return output


async def _ainvoke(original: Function, graph: Any, /, input: Any, config: Any = None, **options: Any) -> Any:
    if (own := _without_namespace(config, options)) is None:
        return await original(graph, input, config, **options)
    while True:
        output, input = _read([part async for part in graph.astream(input, own, **options | _MODES)])
        if input is None:
            return output


def install(module: Any) -> None:
    wrap(module.RemoteGraph, "invoke", _invoke)
    wrap(module.RemoteGraph, "ainvoke", _ainvoke)
