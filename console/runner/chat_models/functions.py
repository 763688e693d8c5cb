"""Enforces the class of a plain function that is bound to a model as a tool.

The model's request for it is checked before the graph sees that. Its execution is then a call like a tool's, so
that it happens once and not in a replay. The graph holds the function itself, so its code is replaced in place.
"""

import inspect
import json
import threading
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatResult
from langchain_core.utils.function_calling import convert_to_openai_function

from ...protocol.messages import ActionAdmission
from ...protocol.records import CallKind, CallStatus, Cause, Draft, Problem, ToolDefinition, Via
from ...protocol.values import as_list, digest, mask_secrets, to_masked_json
from ..action_gate import Request, pass_gate
from ..effects.callers import find_caller
from ..frames import Frame
from ..loops import Outcome, Start, in_thread, on_running_loop, shielded, wait_in_thread
from ..run import Run
from .request import ModelRequest

_PASSED = "The graph was given this request."
_FORWARD = "the gate"  # A constant in the replacement's code, until the gate itself is put there.
_replacing = threading.Lock()


async def check_reply(
    frame: Frame, request: ModelRequest, result: ChatResult, classed: dict[str, ToolDefinition]
) -> ChatResult:
    for reply in (each.message for each in result.generations if isinstance(each.message, AIMessage)):
        asked = [call for call in reply.tool_calls if call["name"] in classed]
        # Side by side, so that their approvals open together.
        checks = [frame.run.launch(_check(frame, request, call, classed[call["name"]])) for call in asked]
        for call, check in zip(asked, checks, strict=True):
            admission = await shielded(check)
            if admission.outcome and admission.call.status in (CallStatus.REFUSED, CallStatus.ANSWERED):
                _replace_call(reply, call, None, f"{call['name']}: {admission.outcome.message}")
            elif admission.edited_args is not None:
                _replace_call(reply, call, _edited(call["args"], admission), "")
    return result


async def _check(
    frame: Frame, request: ModelRequest, call: Any, definition: ToolDefinition
) -> ActionAdmission:
    name, run = call["name"], frame.run
    via = Via.REPLY if run.intercepted[name] else Via.FUNCTION
    call_id = mask_secrets(call["id"] or "")[:200]
    draft = Draft(
        CallKind.TOOL,
        digest(name, call["args"], Via.REPLY),
        name,
        to_masked_json(call["args"]),
        call_id,
        via=via,
    )
    check = Request(draft, definition, None, lambda admission: _PASSED, str, in_thread, request.context)
    admission, _ = await pass_gate(frame, check)
    if run.original and admission.call.is_action and admission.call.status == CallStatus.DONE:
        detail = (
            f"The graph would now carry out {name}, whose code was not found, so nothing can stand in for it."
        )
        frame.unwind(Problem(Cause.PAST_RECORDING, detail))
    return admission


def _edited(args: dict[str, Any], admission: ActionAdmission) -> dict[str, Any]:
    """An argument that the person left alone keeps its exact value."""
    return (admission.edited_args or {}) | {key: args[key] for key in admission.unedited if key in args}


def _replace_call(reply: AIMessage, call: Any, args: dict[str, Any] | None, note: str) -> None:
    """Without `args` the call is removed. Providers' clients also keep it in their own form."""

    def changed(blocks: list[Any]) -> list[Any]:
        def is_it(block: Any) -> bool:
            return isinstance(block, dict) and call["id"] in (block.get("id"), block.get("call_id"))

        return [
            _with_args(each, args) if is_it(each) else each
            for each in blocks
            if args is not None or not is_it(each)
        ]

    reply.tool_calls = changed(reply.tool_calls)
    extras = reply.additional_kwargs
    if raw := changed(extras.pop("tool_calls", [])):
        extras["tool_calls"] = raw
    if (extras.get("function_call") or {}).get("name") == call["name"]:
        del extras["function_call"]
    if isinstance(reply.content, list):
        reply.content = changed(as_list(reply.content)) + ([{"type": "text", "text": note}] if note else [])
    else:
        reply.content = "\n\n".join(filter(None, (reply.content, note)))


def _with_args(block: dict[str, Any], args: Any) -> dict[str, Any]:
    forms = {"args": args, "input": args, "arguments": json.dumps(args), "partial_json": json.dumps(args)}
    inner = {"function": _with_args(block["function"], args)} if "function" in block else {}
    return block | {key: value for key, value in forms.items() if key in block} | inner


def intercept(run: Run, name: str, bound: Any = None) -> None:
    """`bound` is the function itself, if the model was given that and not only a schema."""
    run.classed_functions.add(name)
    found = (
        [getattr(bound, "__func__", bound)]
        if bound
        else []
        if name in run.intercepted
        else run.find_functions(name)
    )
    plain = [each for each in found if inspect.isfunction(each) and not _is_generator(each)]
    run.intercepted[name] = run.intercepted.get(name, False) or bool(plain)
    with _replacing:
        for function in plain:
            if not hasattr(function, "_agentops_gated"):
                _replace_code(function)


def _is_generator(function: Any) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _replace_code(function: Any) -> None:
    original: Any = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    for name in ("__kwdefaults__", "__annotations__", "__doc__", "__module__"):
        setattr(original, name, getattr(function, name))
    vars(original).update(vars(function))
    original._agentops_gated = function._agentops_gated = True
    is_async, cells = (
        inspect.iscoroutinefunction(function),
        [f"cell{n}" for n in range(len(function.__closure__ or ()))],
    )
    # The new code must have as many free variables as the old, and can reach nothing through the old globals.
    source = (
        f"def outer({', '.join(cells)}):\n"
        f"    {'async ' * is_async}def inner(*args, **named):\n"
        f"        gate = {_FORWARD!r}\n"
        f"        lambda: [{', '.join(cells)}]\n"
        f"        return {'await ' * is_async}gate(args, named)\n"
        f"    return inner"
    )
    scope: dict[str, Any] = {}
    exec(source, scope)
    code = scope["outer"](*cells).__code__
    gate = partial(_acall if is_async else _call, original)
    function.__wrapped__ = original  # For its signature.
    function.__code__ = code.replace(
        co_name=function.__name__,
        co_consts=tuple(gate if each == _FORWARD else each for each in code.co_consts),
    )


def _call(function: Any, args: Any, named: dict[str, Any]) -> Any:
    frame = _governing_frame(function)
    return (
        wait_in_thread(_launch(frame, function, args, named, in_thread))
        if frame
        else function(*args, **named)
    )


async def _acall(function: Any, args: Any, named: dict[str, Any]) -> Any:
    if (frame := _governing_frame(function)) is None:
        return await function(*args, **named)
    return await shielded(_launch(frame, function, args, named, on_running_loop()))


def _governing_frame(function: Any) -> Frame | None:
    """None if it is not classed for this task's agent, or runs as the tool or the function of that name."""
    frame = (caller := find_caller()) and caller.frame
    is_inside = frame and frame.call and frame.call.name == function.__name__
    return frame if frame and function.__name__ in frame.run.classed_functions and not is_inside else None


def _launch(frame: Frame, function: Any, args: Any, named: dict[str, Any], start: Start) -> Future[Outcome]:
    def perform(admission: ActionAdmission) -> Any:
        if admission.edited_args is None:
            return function(*args, **named)
        kept = {key: value for key, value in given.items() if key not in shown}
        return function(**kept | _edited(given, admission))

    async def gate() -> Any:
        admission, outcome = await pass_gate(frame, request)
        by_person = admission.call.status in (CallStatus.REFUSED, CallStatus.ANSWERED)
        return admission.outcome.message if admission.outcome and by_person else outcome.unwrap()

    name, definition, bound = (
        function.__name__,
        _define(function),
        inspect.signature(function).bind(*args, **named),
    )
    extra = next(
        (key for key, each in bound.signature.parameters.items() if each.kind == each.VAR_KEYWORD), ""
    )
    given = {key: value for key, value in bound.arguments.items() if key != extra} | bound.arguments.get(
        extra, {}
    )
    hidden = bound.signature.parameters.keys() - definition.schema.get("properties", {}).keys()
    shown = {key: value for key, value in given.items() if key not in hidden}  # Not what the node injects.
    draft = Draft(CallKind.TOOL, digest(name, shown), name, to_masked_json(shown), via=Via.FUNCTION)
    request = Request(draft, definition, function, perform, to_masked_json, start, copy_context())
    return frame.run.launch(gate())


def _define(function: Any) -> ToolDefinition:
    if not hasattr(function, "_agentops_definition"):
        try:
            declared = convert_to_openai_function(function)
        except Exception:  # It was bound as a schema, and has an argument that JSON cannot describe.
            declared = {
                "parameters": {"properties": dict.fromkeys(inspect.signature(function).parameters, True)}
            }
        schema = to_masked_json({"type": "object"} | declared["parameters"])
        function._agentops_definition = ToolDefinition(mask_secrets(declared.get("description", "")), schema)
    return replace(function._agentops_definition, via=Via.FUNCTION)
