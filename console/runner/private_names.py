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
    # The attributes that this function uses and so do we, and the seams that it must go through.
    names: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()  # What we spell out too: a constant's value, or literals in a function.
    # The first release that has it. Earlier ones lack the feature that it serves, too.
    since: tuple[str, int, int, int] | None = None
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
        codes = _codes_in(getattr(inspect.unwrap(value), "__code__", None))
        parameters = inspect.signature(value).parameters if self.parameters and callable(value) else ()
        names = [name for code in codes for name in code.co_names]
        texts = [value, *(constant for code in codes for constant in code.co_consts)]
        wanted = ((self.parameters, parameters), (self.names, names), (self.texts, texts))
        return any(each not in present for needed, present in wanted for each in needed)


class Ungovernable(Exception):
    pass


_TOOLS, _MODELS = "langchain_core.tools.base", "langchain_core.language_models.chat_models"
_RETRY, _OPENAI = "langchain_core.runnables.retry", "langchain_openai.chat_models.base"
_TOOL_NODE, _LOOP = "langgraph.prebuilt.tool_node", "langgraph.pregel._loop"
_RUNNER, _MAIN = "langgraph.pregel._runner", "langgraph.pregel.main"
_KEYS, _STATE = "langgraph._internal._constants", "langgraph.graph.state"
_JSONPLUS, _FALLBACKS = "langgraph.checkpoint.serde.jsonplus", "langchain_core.runnables.fallbacks"
_LLMS = "langchain_core.language_models.llms"
_CONSTANTS = (
    *("CONF", "CONFIG_KEY_CALL", "CONFIG_KEY_CHECKPOINT_NS", "CONFIG_KEY_RESUMING", "CONFIG_KEY_SCRATCHPAD"),
    *("CONFIG_KEY_READ", "CONFIG_KEY_RUNTIME", "CONFIG_KEY_SEND", "NS_SEP", "NULL_TASK_ID", "PUSH", "TASKS"),
)
_SCRATCHPAD = (
    *("step", "stop", "call_counter", "interrupt_counter", "get_null_resume", "resume", "subgraph_counter"),
)
_LOOP_ATTRIBUTES = (
    *("checkpoint_ns", "config", "input", "interrupt_after", "interrupt_before", "is_nested", "nodes"),
    *("checkpointer", "durability", "stream", "stream_keys", "trigger_to_nodes"),
)
_SERVER_RUNTIME = ("langgraph-sdk", 0, 3, 15)
_EVENTS, _TOOL_ERRORS = ("langchain-core", 1, 3, 2), ("langgraph-prebuilt", 1, 0, 2)

# Beside a graph, on whichever versions its project has.
IN_RUNNER = [
    # Tools
    Private(_TOOLS, "_handle_tool_error", ("e", "flag")),
    Private(_TOOLS, "_is_injected_arg_type"),
    Private(_TOOLS, "BaseTool.run", ("tool_input", "tool_call_id"), ("_handle_tool_error",)),
    Private(_TOOLS, "BaseTool.arun", ("tool_input", "tool_call_id"), ("_handle_tool_error",)),
    Private(_TOOLS, "BaseTool.invoke", names=("run",)),
    Private(_TOOLS, "BaseTool.ainvoke", names=("arun",)),
    Private(_TOOLS, "BaseTool._run"),
    Private(_TOOLS, "BaseTool._to_args_and_kwargs", ("tool_input", "tool_call_id")),
    Private(_TOOLS, "BaseTool._injected_args_keys", since=("langchain-core", 1, 0, 6)),
    Private(_TOOL_NODE, "ToolNode._run_one", ("call",)),
    Private(_TOOL_NODE, "ToolNode._arun_one", ("call",)),
    Private(_TOOL_NODE, "ToolNode._func", names=("_run_one",)),
    Private(_TOOL_NODE, "ToolNode._afunc", names=("_arun_one",)),
    Private(_TOOL_NODE, "_default_handle_tool_errors", since=_TOOL_ERRORS),
    Private(_TOOL_NODE, "ToolNode.__init__", names=("_handle_tool_errors",), since=_TOOL_ERRORS),
    # Models
    Private(_MODELS, "BaseChatModel._generate_with_cache", ("messages", "run_manager")),
    Private(_MODELS, "BaseChatModel._agenerate_with_cache", ("messages", "run_manager")),
    Private(_MODELS, "BaseChatModel.generate", names=("_generate_with_cache",)),
    Private(_MODELS, "BaseChatModel.agenerate", names=("_agenerate_with_cache",)),
    Private(_MODELS, "BaseChatModel.stream"),
    Private(_MODELS, "BaseChatModel.astream"),
    Private(_MODELS, "BaseChatModel._iter_v2_events", ("messages",), ("_stream",), since=_EVENTS),
    Private(_MODELS, "BaseChatModel._aiter_v2_events", ("messages",), ("_astream",), since=_EVENTS),
    Private(_MODELS, "BaseChatModel._should_stream", ("async_api", "run_manager")),
    Private(_MODELS, "BaseChatModel._get_invocation_params"),
    Private(_MODELS, "BaseChatModel._stream"),
    Private(_MODELS, "BaseChatModel._astream"),
    Private(_MODELS, "BaseChatModel._raise_if_finish_event_incomplete", since=("langchain-core", 1, 9, 3)),
    *(Private(_MODELS, f"BaseChatModel.{name}") for name in ("_generate", "_agenerate", "_llm_type")),
    *(Private(_LLMS, f"BaseLLM.{name}") for name in ("generate", "agenerate", "stream", "astream")),
    Private("langchain_core.tracers._streaming", "_StreamingCallbackHandler.tap_output_iter"),
    Private("langchain_core.tracers._streaming", "_StreamingCallbackHandler.tap_output_aiter"),
    # Retries
    *(Private(_RETRY, f"RunnableRetry.{name}") for name in ("_invoke", "_ainvoke", "_batch", "_abatch")),
    Private(_RETRY, "RunnableRetry._patch_config", ("config", "run_manager", "retry_state")),
    *(
        Private(_FALLBACKS, f"RunnableWithFallbacks.{name}", names=("runnables",))
        for name in ("invoke", "ainvoke")
    ),
    # Nodes. A node's loop is found as the owner of the `schedule_task` that is bound into CONFIG_KEY_CALL.
    Private(_RUNNER, "run_with_retry", ("task", "configurable")),
    Private(_RUNNER, "arun_with_retry", ("task", "configurable")),
    Private(_RUNNER, "PregelRunner.tick", ("schedule_task",), ("run_with_retry", "CONFIG_KEY_CALL", "_call")),
    Private(
        _RUNNER, "PregelRunner.atick", ("schedule_task",), ("arun_with_retry", "CONFIG_KEY_CALL", "_acall")
    ),
    Private(_RUNNER, "_call", ("schedule_task",), ("run_with_retry",)),
    Private(_RUNNER, "_acall", ("schedule_task",)),
    Private(_MAIN, "Pregel.stream", names=("_defaults", "accept_push")),
    Private(_MAIN, "Pregel.astream", names=("_defaults", "aaccept_push")),
    Private(_MAIN, "Pregel._defaults", ("config",)),
    Private(_MAIN, "_coerce_context", ("context_schema", "context")),
    Private("langgraph.pregel._read", "PregelNode", ("channels", "triggers", "metadata", "bound")),
    Private("langgraph.pregel._algo", "Call.__init__", names=("func", "input")),
    Private(
        "langgraph.types",
        "PregelExecutableTask",
        ("config", "id", "input", "name", "path", "proc", "writers", "writes"),
    ),
    Private("langgraph.types", "interrupt", ("value",)),
    Private("langgraph.func", "_TaskFunction"),
    Private("langgraph._internal._scratchpad", "PregelScratchpad", _SCRATCHPAD),
    # Loops
    Private(_LOOP, "PregelLoop.__init__", ("input", "nodes"), _LOOP_ATTRIBUTES),
    Private(_LOOP, "PregelLoop.accept_push", ("task", "write_idx", "call"), ("channels", "step", "tasks")),
    Private(_LOOP, "AsyncPregelLoop.aaccept_push", names=("accept_push",)),
    Private(_LOOP, "PregelLoop._first", names=("checkpoint",)),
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
    *(Private(_KEYS, name) for name in _CONSTANTS),
    Private(_KEYS, "ERROR", texts=("__error__",)),
    Private(_KEYS, "INTERRUPT", texts=("__interrupt__",)),
    # Factories
    *(
        Private("langgraph_sdk.runtime", name, ("access_context", "user", "store"), since=_SERVER_RUNTIME)
        for name in ("_ExecutionRuntime", "_ReadRuntime")
    ),
    # Channels and state
    Private(_STATE, "_CHANNEL_BRANCH_TO", texts=("branch:to:{}",)),
    Private(_STATE, "CompiledStateGraph.attach_edge", texts=("join:", "+")),
    Private(_STATE, "CompiledStateGraph.__init__", names=("builder",)),
    Private(_STATE, "StateGraph.__init__", names=("branches", "channels", "input_schema", "schemas")),
    Private("langgraph.channels", "NamedBarrierValue.__init__", names=("seen",)),
    Private("langgraph.channels", "NamedBarrierValueAfterFinish.__init__", names=("seen", "finished")),
    Private("langgraph.channels", "UntrackedValue.__init__", names=("value",)),
    Private(
        "langgraph._internal._serde",
        "build_serde_allowlist",
        ("schemas", "channels"),
        since=("langgraph", 1, 0, 10),
    ),
    Private("langgraph.checkpoint.serde.types", "_DeltaSnapshot", since=("langgraph-checkpoint", 4, 1, 0)),
]

# Likewise, once langchain-openai is imported, which takes a second.
IN_LANGCHAIN_OPENAI = [
    Private(_OPENAI, f"BaseChatOpenAI.{name}")
    for name in ("_convert_chunk_to_generation_chunk", "_create_chat_result", "_get_request_payload")
]

# Likewise, once a project's `auth` is loaded.
IN_AUTH = [
    Private("langgraph_sdk.auth", f"Auth.{name}")
    for name in ("_authenticate_handler", "_handlers", "_global_handlers")
]

# Only the tests check these, since importing every provider's package would take too long at start-up.
IN_OTHER_PROVIDERS = [
    Private("langchain_anthropic.chat_models", "ChatAnthropic._create", names=("_client",)),
    Private("langchain_anthropic.chat_models", "ChatAnthropic._acreate", names=("_async_client",)),
    Private("langchain_ollama.chat_models", "ChatOllama._create_chat_stream", names=("_client",)),
]

# In the console's own environment, where `stock_storage` fits LangGraph's savers to its transactions.
IN_CONSOLE = [
    Private("langgraph.checkpoint.postgres", "PostgresSaver._cursor"),
    Private("langgraph.checkpoint.postgres", "PostgresSaver.put", names=("_cursor", "_DeltaSnapshot")),
    Private("langgraph.checkpoint.postgres", "PostgresSaver.put_writes", names=("_cursor",)),
    Private("langgraph.checkpoint.sqlite", "SqliteSaver.cursor"),
    Private("langgraph.checkpoint.sqlite", "SqliteSaver.put", names=("cursor",)),
    Private("langgraph.checkpoint.sqlite", "SqliteSaver.put_writes", names=("cursor",)),
    Private(_JSONPLUS, "_msgpack_ext_hook_to_json"),
    Private(_JSONPLUS, "EXT_DELTA_SNAPSHOT"),
    Private(_JSONPLUS, "EXT_NUMPY_ARRAY"),
    Private(_JSONPLUS, "JsonPlusSerializer.__init__", ("__unpack_ext_hook__",), ("_unpack_ext_hook",)),
]

# The console's MCP client imports these when it first calls a tool, which takes too long for a check at start-up.
IN_MCP_CLIENT = [
    Private("langchain.mcp.elicitation", "_call_tool_with_interrupts"),
    Private("langchain.mcp.elicitation", "_describe_request"),
]


def check(names: list[Private]) -> None:
    if moved := [f"{name.module}.{name.path}" for name in names if name.has_moved()]:
        versions = ", ".join(f"{name} {number}" for name, number in installed().items() if "lang" in name)
        raise Ungovernable(f"{versions} cannot be governed: {', '.join(moved)} has moved.")


def _codes_in(code: object) -> list[CodeType]:
    """Return a function's code, with that of the functions and comprehensions in it."""
    if not isinstance(code, CodeType):
        return []
    return [code, *(inner for constant in code.co_consts for inner in _codes_in(constant))]
