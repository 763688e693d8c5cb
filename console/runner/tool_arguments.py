"""Which of a tool's arguments are injected, and so are not the model's to give."""

from dataclasses import dataclass
from typing import Any, get_args, get_origin, get_type_hints

from langchain_core.tools import BaseTool
from langchain_core.tools.base import _is_injected_arg_type, get_all_basemodel_annotations
from langgraph.prebuilt import InjectedState, InjectedStore


@dataclass(frozen=True)
class Injected:
    keys: frozenset[str]
    by_caller: frozenset[str]  # Those that the graph's own code is meant to fill in, not LangGraph.


def injected_arguments(tool: BaseTool) -> Injected:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    hints = get_type_hints(function, include_extras=True) if function else {}
    hints |= get_all_basemodel_annotations(tool.get_input_schema())
    declared = set(getattr(tool, "_injected_args_keys", ()))
    keys = declared | {name for name, hint in hints.items() if _is_injected_arg_type(hint)}
    by_langgraph = {name for name, hint in hints.items() if name == "runtime" or _comes_from_langgraph(hint)}
    ids = {name for name in keys if "tool_call_id" in name}
    return Injected(frozenset(keys), frozenset(keys - by_langgraph - ids))


def _comes_from_langgraph(hint: Any) -> bool:
    marks = InjectedState | InjectedStore
    if isinstance(hint, marks) or hint in get_args(marks):
        return True
    # By name, since it has moved between packages.
    is_runtime = getattr(get_origin(hint) or hint, "__name__", "") == "ToolRuntime"
    return is_runtime or any(map(_comes_from_langgraph, get_args(hint)))
