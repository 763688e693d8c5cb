"""Looks inside a compiled graph for its tools, nodes and state types."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass, replace
from enum import Enum
from types import ModuleType
from typing import Any, get_type_hints

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel
from langgraph.pregel._read import PregelNode
from pydantic import BaseModel

from ...protocol.keys import MEMBER
from ...protocol.records import GraphContents
from ...protocol.values import mask_secrets, to_masked_json
from ..chat_models import offers
from ..stock_tools import sub_agents_of, touches_only_state
from .graph_schemas import context_schema, input_schema
from .tool_definitions import define
from .user_code import UserCode

_MAX_OBJECTS = 20_000


def contents(graph: Pregel, is_user_code: "UserCode") -> GraphContents:
    parts = list(_reachable(graph, is_user_code))
    bound = (part for part in parts if isinstance(part, RunnableBinding | BaseChatModel))
    tools = {offer.name: offer.definition for part in bound for offer in offers.of_runnable(part)}
    found = [part for part in parts if isinstance(part, BaseTool)]
    reaching_out = {tool.name for tool in found if not touches_only_state(tool)}
    for tool in found:
        tools[mask_secrets(tool.name)[:200]] = replace(define(tool), state_only=tool.name not in reaching_out)
    nodes = {name for part in parts if isinstance(part, Pregel) for name in part.nodes}
    # The functional API's @task functions are nodes too.
    nodes |= {part.__name__ for part in parts if type(part).__name__ == "_TaskFunction"}
    named = sorted(mask_secrets(name)[:200] for name in nodes if not name.startswith("__"))
    return GraphContents(
        input_schema(graph), tools, named, outline(graph), context_schema=context_schema(graph)
    )


def outline(graph: Pregel) -> dict[str, Any]:
    """The graph's top level. An edge is [from, to, whether it is conditional]."""
    edges: list[Any] = []
    # Drawing runs the graph's reducers. The edges that tasks take are known anyway.
    with suppress(Exception):
        edges = [[edge.source, edge.target, edge.conditional] for edge in graph.get_graph().edges]
    builder = getattr(graph, "builder", None)
    return to_masked_json(
        {
            "nodes": list(graph.nodes),
            "edges": edges,
            "state": list(builder.channels) if builder else [],
            "reducers": reducers_of(builder.channels if builder else {}),
            "routers": [name for name, branches in builder.branches.items() if branches] if builder else [],
        }
    )


def reducers_of(channels: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: getattr(reducer, "__name__", "")
        for key, channel in channels.items()
        if (reducer := getattr(channel, "operator", None) or getattr(channel, "reducer", None))
    }


def looping_nodes(edges: list[Any]) -> set[str]:
    """Return the nodes that lie on a cycle of an outline's edges."""
    following = defaultdict(set)
    for source, target, _ in edges:
        following[source].add(target)

    def reached_from(node: str) -> set[str]:
        found, newest = set[str](), following[node]
        while newest:
            found |= newest
            newest = {target for source in newest for target in following[source]} - found
        return found

    return {node for node in list(following) if node in reached_from(node)}


def find_tool(graph: Pregel, is_user_code: "UserCode", name: str) -> BaseTool | None:
    tools = (part for part in _reachable(graph, is_user_code) if isinstance(part, BaseTool))
    return next((tool for tool in tools if tool.name == name), None)


def find_functions(graph: Pregel, is_user_code: "UserCode", name: str) -> list[Any]:
    """Return the project's own functions of this name, other than the graph's nodes."""
    parts = list(_reachable(graph, is_user_code))
    nodes = [node.bound for part in parts if isinstance(part, Pregel) for node in part.nodes.values()]
    taken = [
        getattr(each, name, None)
        for each in (*nodes, *parts)
        for name in ("func", "afunc", "coroutine")
        if isinstance(each, Runnable)
    ]
    named = (part for part in parts if inspect.isfunction(part) and part.__name__ == name)
    return [each for each in named if is_user_code(each.__module__) and not any(each is one for one in taken)]


def state_types(
    graph: Pregel, is_user_code: "UserCode", *, only_declared: bool = False
) -> set[tuple[str, ...]] | None:
    """The classes that a checkpoint may rebuild: those that the graph declares, and the user's data classes."""
    try:
        from langgraph._internal._serde import build_serde_allowlist
    except ImportError:  # This LangGraph has no list of allowed classes.
        return None
    types: set[tuple[str, ...]] = set()
    for part in _reachable(graph, is_user_code):
        if isinstance(part, Pregel):
            schemas = list(getattr(getattr(part, "builder", None), "schemas", ()))
            types |= build_serde_allowlist(schemas=schemas, channels=part.channels)
        elif inspect.isfunction(part) and is_user_code(part.__module__):
            with suppress(Exception):
                types |= build_serde_allowlist(schemas=[get_type_hints(part)["return"]])
    if only_declared:
        return types
    for module in is_user_code.modules():
        for value in list(vars(module).values()):
            if isinstance(value, type) and (
                is_dataclass(value) or issubclass(value, BaseModel | Enum | tuple)
            ):
                types.add((value.__module__, value.__name__))
    return types


def _reachable(graph: Pregel, is_user_code: UserCode) -> Iterator[Any]:
    """Yield what the graph's nodes refer to. A tool that this misses is registered when it is first called."""
    queue: list[Any] = [graph]
    seen = {id(graph)}
    for part in queue:
        yield part
        for child in _referred_to(part, is_user_code):
            if (
                id(child) not in seen
                and len(queue) < _MAX_OBJECTS
                and not isinstance(child, str | int | float)
            ):
                seen.add(id(child))
                queue.append(child)


def _referred_to(part: Any, is_user_code: UserCode) -> list[Any]:
    if isinstance(part, Pregel) and MEMBER in (part.config or {}).get("metadata", {}):
        return []  # A team's member has rules of its own.
    if isinstance(part, dict):
        return list(part.values())[:500]
    if isinstance(part, list | tuple | set):
        return list(part)[:500]
    if isinstance(part, functools.partial):
        return [part.func, part.args, part.keywords]
    if inspect.ismethod(part):
        return [part.__self__, part.__func__]
    if inspect.isfunction(part):
        found = [getattr(part, "__wrapped__", None)]
        if is_user_code(part.__module__):
            for cell in part.__closure__ or ():
                with suppress(ValueError):
                    found.append(cell.cell_contents)
            names = _names_in(part.__code__)
            found += [part.__globals__.get(name) for name in names]
            modules = [each for each in found if isinstance(each, ModuleType) and is_user_code(each.__name__)]
            found += [vars(module).get(name) for module in modules for name in names]
        return found
    if isinstance(part, BaseTool):
        return [*vars(part).values(), *sub_agents_of(part)]
    looked_into = isinstance(part, Runnable | PregelNode) or type(part).__name__ == "_TaskFunction"
    if looked_into or is_user_code(type(part).__module__):
        return list(getattr(part, "__dict__", {}).values())
    return []


def _names_in(code: Any) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if inspect.iscode(inner) for name in _names_in(inner)),
    ]
