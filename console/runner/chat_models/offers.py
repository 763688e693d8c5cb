"""Reads which functions and provider-side tools a request offers a model, in any provider's format."""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool

from ...protocol.records import ToolDefinition, Via
from ...protocol.values import as_list, fields_of, mask_name, mask_secrets, to_masked_json

_KEYS = ("tools", "mcp_servers", "tool_choice")
_DATE = re.compile(r"_(\d{8}|\d{4}_\d\d_\d\d)$|_preview")
# The provider defines these, but the graph's own code runs them.
_CLIENT_SIDE = ("computer", "local_shell", "apply_patch", "bash", "text_editor", "memory", "namespace")
_PROVIDER_SCHEMA = {"type": "object", "properties": {name: {} for name in ("tool", "arguments", "request")}}


@dataclass(frozen=True)
class Offer:
    name: str
    definition: ToolDefinition
    has_approval_step: bool = False  # The provider can ask before each use.


class BoundTools(list[Any]):
    """What `bind_tools` has made, with what its result no longer shows."""

    exempt: Collection[str] | None = ()  # The names of LangChain tools. None if no offer is any other.
    functions: Mapping[str, Any] = {}


def bind_tools(original: Callable[..., Any], model: Any, /, tools: Any, *args: Any, **options: Any) -> Any:
    is_output_schema = "ls_structured_output_format" in options
    bound = original(model, tools, *args, **options)
    if isinstance(bound, RunnableBinding) and isinstance(tools, list | tuple) and "tools" in bound.kwargs:
        bound.kwargs = {**bound.kwargs, "tools": (marked := BoundTools(bound.kwargs["tools"] or ()))}
        marked.exempt = {tool.name for tool in tools if isinstance(tool, BaseTool)}
        marked.functions = {tool.__name__: tool for tool in tools if inspect.isroutine(tool)}
        if is_output_schema:  # `with_structured_output` puts it last, after any tools.
            marked.exempt |= {offer.name for offer in _offers_in(_plain(marked[-1]))} if marked else set()
        if all(isinstance(tool, BaseTool) for tool in tools):
            marked.exempt = None
    return bound


def body_of(model: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    fields = vars(model)
    sources = (
        fields,
        fields.get("model_kwargs"),
        options,
        options.get("extra_body", fields.get("extra_body")),
    )
    return {key: source[key] for source in sources if source for key in _KEYS if source.get(key)}


def with_body(model: Any, options: dict[str, Any], changes: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    def rest(given: Any) -> dict[str, Any]:
        return {key: value for key, value in (given or {}).items() if key not in changes}

    fields, kept = vars(model), {key: value for key, value in changes.items() if value}
    update: dict[str, Any] = {key: None for key in changes if fields.get(key)}
    update |= {key: rest(fields[key]) for key in ("model_kwargs", "extra_body") if fields.get(key)}
    extra = options.get("extra_body", fields.get("extra_body")) or {}
    options = rest(options) | {key: value for key, value in kept.items() if key not in extra}
    if extra:
        options["extra_body"] = rest(extra) | {key: value for key, value in kept.items() if key in extra}
    return model.model_copy(update=update), options


def of_runnable(part: Any) -> list[Offer]:
    """For a model that discovery has found, perhaps with tools bound."""
    is_binding = isinstance(part, RunnableBinding)
    return in_body(body_of(part.bound, part.kwargs) if is_binding else body_of(part, {}))


def in_body(body: Mapping[str, Any]) -> list[Offer]:
    """Leave out LangChain's tools, which are gated when they run, and output schemas."""
    tools = body.get("tools") or []
    exempt = getattr(tools, "exempt", ())
    found = [] if exempt is None else [each for tool in as_list(tools) for each in _offers_in(_plain(tool))]
    found += [_server(_plain(server)) for server in as_list(body.get("mcp_servers") or [])]
    return [offer for offer in found if offer.name not in (exempt or ())]


def without(body: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return the changes that withhold these offers."""

    def kept(items: Any, offer_of: Callable[[Any], Offer]) -> list[Any]:
        return [each for each in as_list(items) if offer_of(_plain(each)).name not in names]

    tools = []
    for tool in as_list(body.get("tools") or []):
        plain = _plain(tool)
        if plain.get("type") == "mcp_toolset":
            tools += kept([tool], _server)
        elif not any(offer.name in names for offer in _offers_in(plain)):
            tools.append(tool)
        elif not {"type", "name"} & plain.keys():  # Gemini's may hold several.
            lists = {key: _LISTS[_snake(key)] for key in plain if _snake(key) in _LISTS}
            parts = {key: kept(value, lists[key]) if key in lists else value for key, value in plain.items()}
            parts = {
                key: part for key, part in parts.items() if part != [] and _built_in(key).name not in names
            }
            tools += [parts] if parts else []
    changes = {"tools": tools or None, "mcp_servers": kept(body.get("mcp_servers") or [], _server) or None}
    choice = to_masked_json(body.get("tool_choice"))
    if choice and (not tools or any(name.rpartition(" ")[2] in str(choice) for name in names)):
        changes["tool_choice"] = None
    return {key: value for key, value in changes.items() if key in body}


def _plain(tool: Any) -> dict[str, Any]:
    return {key: value for key, value in (fields_of(tool) or {}).items() if value is not None}


def _offers_in(tool: dict[str, Any]) -> Iterator[Offer]:
    kind = _DATE.sub("", str(tool.get("type", "")))
    is_local = kind == "shell" and not str(_plain(tool.get("environment")).get("type")).startswith(
        "container"
    )
    if kind in ("function", "custom") or (not kind and "name" in tool):
        yield _function(_plain(tool.get(kind)) or tool)
    elif kind.startswith(_CLIENT_SIDE) or is_local:
        yield from [_function(tool)] if "name" in tool and kind != "namespace" else ()
    elif kind in ("mcp", "mcp_server", "mcp_toolset"):
        yield _server(tool)
    elif kind:
        yield _built_in(kind)
    else:
        for key, value in tool.items():
            if offer_of := _LISTS.get(_snake(key)):
                yield from (offer_of(_plain(each)) for each in as_list(value))
            elif not _snake(key).startswith(_CLIENT_SIDE):
                yield _built_in(key)


def _function(tool: dict[str, Any]) -> Offer:
    schemas = (tool.get(key) for key in ("parameters", "input_schema", "parameters_json_schema"))
    schema = to_masked_json(next((each for each in schemas if isinstance(each, dict)), {}))
    # Gemini has a dialect of its own.
    schema = schema if schema.get("type") == "object" else {"type": "object"}
    definition = ToolDefinition(mask_secrets(str(tool.get("description", ""))), schema, via=Via.FUNCTION)
    return Offer(mask_name(str(tool.get("name", ""))), definition)


def _server(server: dict[str, Any]) -> Offer:
    label = server.get("server_label") or server.get("name") or server.get("mcp_server_name")
    description = "An MCP server whose tools the model's provider calls itself."
    definition = ToolDefinition(description, _PROVIDER_SCHEMA, via=Via.PROVIDER)
    return Offer(server_name(label), definition, has_approval_step="server_label" in server)


def server_name(label: Any) -> str:
    return mask_name(f"mcp {label}")


def _built_in(kind: str) -> Offer:
    definition = ToolDefinition(
        "A tool that the model's provider runs itself.", _PROVIDER_SCHEMA, via=Via.PROVIDER
    )
    return Offer(mask_name(f"provider {_snake(kind)}"), definition)


def _snake(key: str) -> str:
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key)


_LISTS = {"function_declarations": _function, "mcp_servers": _server}
