"""Every private name of LangChain and LangGraph that the console relies on, and the check that they exist.

tests/runner/test_private_names.py fails if the source uses one that is not listed, and tests/contract runs the
gates on each supported version.
"""

import importlib
import inspect
from dataclasses import dataclass
from types import CodeType
from typing import Any

from .versions import installed, release


@dataclass(frozen=True)
class Private:
    module: str
    path: str
    parameters: tuple[str, ...] = ()  # Those that we pass or read by name.
    attributes: tuple[str, ...] = ()  # Those that this function sets or reads on instances, and so do we.
    since: tuple[str, int, int, int] | None = (
        None  # Earlier releases may lack it, and the feature that it serves.
    )
    formerly: str = ""  # Its name in earlier releases.

    def find(self) -> tuple[Any, str] | None:
        """Return its owner, and the name that it has in the installed release."""
        *outer, name = self.path.split(".")
        try:
            owner = importlib.import_module(self.module)
            for part in outer:
                owner = getattr(owner, part)
        except (ImportError, AttributeError):
            return None
        return next(((owner, each) for each in (name, self.formerly) if hasattr(owner, each)), None)

    def has_moved(self) -> bool:
        if self.since and release(self.since[0]) < self.since[1:]:
            return False
        if (found := self.find()) is None:
            return True
        value = getattr(*found)
        if self.parameters and not set(self.parameters) <= set(inspect.signature(value).parameters):
            return True
        return bool(self.attributes) and not set(self.attributes) <= _names_in(inspect.unwrap(value).__code__)


class Ungovernable(Exception):
    pass


_TOOLS, _MODELS = "langchain_core.tools.base", "langchain_core.language_models.chat_models"
_TOOL_NODE, _LOOP = "langgraph.prebuilt.tool_node", "langgraph.pregel._loop"
_RETRY, _OPENAI = "langchain_core.runnables.retry", "langchain_openai.chat_models.base"
_JSONPLUS = "langgraph.checkpoint.serde.jsonplus"
_CONSTANTS = (
    *("CONF", "CONFIG_KEY_CALL", "CONFIG_KEY_CHECKPOINT_NS", "CONFIG_KEY_RESUMING", "CONFIG_KEY_SCRATCHPAD"),
    *("NS_SEP", "NULL_TASK_ID", "TASKS"),
)
_SCRATCHPAD = (
    *("step", "stop", "call_counter", "interrupt_counter", "get_null_resume", "resume", "subgraph_counter"),
)

# Beside a graph, on whichever versions its project has.
IN_RUNNER = [
    Private(_TOOLS, "_handle_tool_error", ("e", "flag")),
    Private(_TOOLS, "_is_injected_arg_type"),
    Private(_TOOLS, "BaseTool._to_args_and_kwargs", ("tool_input", "tool_call_id")),
    Private(_TOOLS, "BaseTool._injected_args_keys", since=("langchain-core", 1, 2, 0)),
    Private(_TOOL_NODE, "ToolNode._run_one", ("call",)),
    Private(_TOOL_NODE, "ToolNode._arun_one", ("call",)),
    Private(_TOOL_NODE, "_default_handle_tool_errors", since=("langgraph-prebuilt", 1, 0, 2)),
    Private(
        _TOOL_NODE, "ToolNode.__init__", (), ("_handle_tool_errors",), since=("langgraph-prebuilt", 1, 0, 2)
    ),
    Private(_MODELS, "BaseChatModel._generate_with_cache", ("messages", "run_manager")),
    Private(_MODELS, "BaseChatModel._agenerate_with_cache", ("messages", "run_manager")),
    Private(_MODELS, "BaseChatModel._iter_v2_events", ("messages",), since=("langchain-core", 1, 5, 0)),
    Private(_MODELS, "BaseChatModel._aiter_v2_events", ("messages",), since=("langchain-core", 1, 5, 0)),
    Private(_MODELS, "BaseChatModel._should_stream", ("async_api", "run_manager")),
    Private(_MODELS, "BaseChatModel._get_invocation_params"),
    Private(_MODELS, "BaseChatModel._stream"),
    Private(_MODELS, "BaseChatModel._astream"),
    Private(_MODELS, "BaseChatModel._raise_if_finish_event_incomplete", since=("langchain-core", 1, 9, 6)),
    Private("langchain_core.tracers._streaming", "_StreamingCallbackHandler.tap_output_iter"),
    *(Private(_RETRY, f"RunnableRetry.{name}") for name in ("_invoke", "_ainvoke", "_batch", "_abatch")),
    Private(_RETRY, "RunnableRetry._patch_config", ("config", "run_manager", "retry_state")),
    Private("langgraph.pregel._runner", "run_with_retry", ("task", "configurable")),
    Private("langgraph.pregel._runner", "arun_with_retry", ("task", "configurable")),
    Private("langgraph.pregel._read", "PregelNode", ("channels", "triggers", "metadata", "bound")),
    Private("langgraph.pregel.main", "Pregel._defaults", ("config",)),
    Private("langgraph.pregel.main", "_coerce_context", ("context_schema", "context")),
    Private(
        _LOOP,
        "PregelLoop.__init__",
        ("input", "nodes"),
        ("config", "interrupt_after", "interrupt_before", "is_nested", "checkpoint_ns", "trigger_to_nodes"),
    ),
    Private(_LOOP, "PregelLoop.accept_push", ("task", "write_idx", "call"), ("channels", "step", "tasks")),
    Private(_LOOP, "PregelLoop._first", attributes=("checkpoint",)),
    Private(
        _LOOP,
        "PregelLoop._reapply_writes_to_succeeded_nodes",
        ("tasks",),
        ("checkpoint_pending_writes",),
        formerly="_match_writes",
    ),
    Private(
        _LOOP, "PregelLoop._put_checkpoint", ("metadata",), ("_put_checkpoint_fut", "checkpoint_metadata")
    ),
    Private("langgraph.func", "_TaskFunction"),
    Private("langgraph._internal._scratchpad", "PregelScratchpad", _SCRATCHPAD),
    *(Private("langgraph._internal._constants", name) for name in _CONSTANTS),
    Private(
        "langgraph._internal._serde",
        "build_serde_allowlist",
        ("schemas", "channels"),
        since=("langgraph", 1, 0, 10),
    ),
    Private("langgraph.checkpoint.serde.types", "_DeltaSnapshot", since=("langgraph", 1, 2, 0)),
]

# Likewise, if the project has langchain-openai.
IN_LANGCHAIN_OPENAI = [
    Private(_OPENAI, f"BaseChatOpenAI.{name}")
    for name in ("_convert_chunk_to_generation_chunk", "_create_chat_result", "_get_request_payload")
]

# In the console's own environment, where `stock_storage` fits LangGraph's savers and stores to its transactions.
IN_CONSOLE = [
    Private("langgraph.checkpoint.postgres", "PostgresSaver._cursor"),
    Private("langgraph.checkpoint.postgres", "PostgresSaver.put", attributes=("_cursor", "_DeltaSnapshot")),
    Private("langgraph.checkpoint.postgres", "PostgresSaver.put_writes", attributes=("_cursor",)),
    Private("langgraph.checkpoint.sqlite", "SqliteSaver.cursor"),
    Private("langgraph.checkpoint.sqlite", "SqliteSaver.put", attributes=("cursor",)),
    Private("langgraph.checkpoint.sqlite", "SqliteSaver.put_writes", attributes=("cursor",)),
    Private("langgraph.store.postgres", "PostgresStore._cursor"),
    Private("langgraph.store.sqlite", "SqliteStore._cursor"),
    Private(_JSONPLUS, "_msgpack_ext_hook_to_json"),
    Private(_JSONPLUS, "EXT_DELTA_SNAPSHOT"),
    Private(_JSONPLUS, "EXT_NUMPY_ARRAY"),
    Private(_JSONPLUS, "JsonPlusSerializer.__init__", ("__unpack_ext_hook__",), ("_unpack_ext_hook",)),
]


def check(names: list[Private]) -> None:
    if moved := [f"{name.module}.{name.path}" for name in names if name.has_moved()]:
        versions = ", ".join(f"{name} {number}" for name, number in installed().items() if "lang" in name)
        raise Ungovernable(f"{versions} cannot be governed: {', '.join(moved)} has moved.")


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)
