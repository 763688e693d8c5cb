"""Recognises the libraries' tools that touch only the graph's own state, by the code that they run.

Anything else, such as a tool of the same name, a wrapper, a subclass or a release that is built otherwise, is not
recognised, and so asks until it has a class.
"""

import inspect
import posixpath
import re
import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.pregel import Pregel

Args = Mapping[str, Any] | None
# Takes the variables that the tool's function closes over, and the call's arguments.
Check = Callable[[Mapping[str, Any], Args], bool]

_FILES, _SUB_AGENTS = "deepagents.middleware.filesystem", "deepagents.middleware.subagents"


def touches_only_state(tool: BaseTool, args: Args = None) -> bool:
    """Without `args`, whether that holds for every call."""
    functions = _functions_of(tool)
    return bool(functions) and all(
        (check := _check_for(function)) and check(_closure(function), args) for function in functions
    )


def sub_agents_of(tool: BaseTool) -> list[Any]:
    """Return the graphs that deepagents' `task` delegates to."""
    delegating = [each for each in _functions_of(tool) if _check_for(each) is _delegates_locally]
    return [graph for each in delegating for graph in _closure(each).get("subagent_graphs", {}).values()]


def _always(closure: Mapping[str, Any], args: Args) -> bool:
    return True


def _delegates_locally(closure: Mapping[str, Any], args: Args) -> bool:
    """A local graph's own calls pass the gates. A remote graph's, or a plain function's, would be the tool's."""
    graphs = closure.get("subagent_graphs")
    if not isinstance(graphs, dict):
        return False
    chosen = [graph for name, graph in graphs.items() if args is None or name == args.get("subagent_type")]
    return all(isinstance(each.bound if type(each) is RunnableBinding else each, Pregel) for each in chosen)


def _files_are_in_state(closure: Mapping[str, Any], args: Args) -> bool:
    return all(map(_is_state_backend, _backends(closure, None)))


def _file_is_in_state(closure: Mapping[str, Any], args: Args) -> bool:
    return all(map(_is_state_backend, _backends(closure, (args or {}).get("file_path"))))


def _backends(closure: Mapping[str, Any], path: Any) -> list[Any]:
    """Return those that the file may be in. Only a path in its plainest form is sure to miss a route."""
    middleware = closure.get("self")
    backend: Any = middleware.backend if _is_exactly(middleware, _FILES, "FilesystemMiddleware") else None  # type: ignore[union-attr]
    if not _is_exactly(backend, "deepagents.backends.composite", "CompositeBackend"):
        return [backend]
    is_plain = (
        isinstance(path, str) and re.match(r"/[^/\\][^\\]*\Z", path) and posixpath.normpath(path) == path
    )
    routes = backend.routes.items()
    return [
        backend.default,
        *(to for prefix, to in routes if not is_plain or path.startswith(prefix.rstrip("/"))),
    ]


def _is_state_backend(backend: Any) -> bool:
    return _is_exactly(backend, "deepagents.backends.state", "StateBackend")


def _is_exactly(value: Any, module: str, name: str) -> bool:
    return type(value) is getattr(sys.modules.get(module), name, None)


# By module: a pattern for the qualified name of a function's code, and what must hold besides.
_STOCK: dict[str, dict[str, Check]] = {
    "langchain.agents.middleware.todo": {
        r"(TodoListMiddleware\.__init__\.<locals>\.|_a?)?write_todos": _always
    },
    "langgraph_supervisor.handoff": {
        r"create_\w+_tool\.<locals>\.(handoff_to_agent|forward_message)": _always
    },
    "langgraph_swarm.handoff": {r"create_handoff_tool\.<locals>\.handoff_to_agent": _always},
    _SUB_AGENTS: {r"\w+\.<locals>\.a?task": _delegates_locally},
    _FILES: {
        r"FilesystemMiddleware\.\w+\.<locals>\.a?sync_(read|write|edit)_file": _file_is_in_state,
        r"FilesystemMiddleware\.\w+\.<locals>\.a?sync_(ls|glob|grep|delete|execute)": _files_are_in_state,
    },
}


def _functions_of(tool: BaseTool) -> list[Any]:
    if type(tool) is not StructuredTool:
        return []
    return [each for each in (tool.func, tool.coroutine) if each is not None]


def _check_for(function: Any) -> Check | None:
    # By its globals and its code, which `functools.wraps` does not copy as it does the names.
    module = function.__globals__.get("__name__") if inspect.isfunction(function) else None
    if module not in _STOCK or not _is_installed(module, function.__code__.co_filename):
        return None
    name = function.__code__.co_qualname
    return next((check for pattern, check in _STOCK[module].items() if re.fullmatch(pattern, name)), None)


@cache
def _is_installed(module: str, file: str) -> bool:
    """Whether the file is the library's own, and not a project's copy of it."""
    try:
        library = metadata.distribution(module.partition(".")[0])
    except metadata.PackageNotFoundError:
        return False
    return Path(str(library.locate_file(f"{module.replace('.', '/')}.py"))).resolve() == Path(file).resolve()


def _closure(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}
