"""The execution of a classed function is a call like a tool's, so that it happens once and not in a replay.

The graph holds the function itself, so the function's code is replaced in place by code that goes to the gate.
"""

import inspect
import threading
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_function

from ...protocol.messages import ActionAdmission
from ...protocol.records import CallKind, CallStatus, Draft, ToolDefinition, Via
from ...protocol.values import digest, mask_secrets, to_masked_json
from ..action_gate import Request, edited_arguments, pass_gate
from ..effects.callers import find_caller
from ..frames import Frame
from ..loops import Outcome, Start, in_thread, on_running_loop, shielded, wait_in_thread
from ..run import Run

_FORWARD = "the gate"  # A constant in the replacement's code, until the gate itself is put there.
_replacing = threading.Lock()


def intercept(run: Run, name: str, bound: Any = None) -> None:
    """`bound` is the function itself, if the model was given that and not only a schema."""
    run.classed_functions.add(name)
    if name in run.intercepted and not bound:
        return
    found = [getattr(bound, "__func__", bound)] if bound else run.find_functions(name)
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
    is_async = inspect.iscoroutinefunction(function)
    cells = [f"cell{number}" for number in range(len(function.__closure__ or ()))]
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
        return function(**kept | edited_arguments(given, admission))

    async def gate() -> Any:
        admission, outcome = await pass_gate(frame, request)
        by_person = admission.call.status in (CallStatus.REFUSED, CallStatus.ANSWERED)
        return admission.outcome.text if admission.outcome and by_person else outcome.unwrap()

    name, definition = function.__name__, _define(function)
    bound = inspect.signature(function).bind(*args, **named)
    given = dict(bound.arguments)
    for key, parameter in bound.signature.parameters.items():
        given |= given.pop(key, {}) if parameter.kind == parameter.VAR_KEYWORD else {}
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
