"""Enforces a function's class on a model's request for it, before the graph sees the reply."""

import json
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatResult

from ...protocol.causes import because
from ...protocol.messages import ActionAdmission
from ...protocol.records import CallKind, CallStatus, Draft, Problem, ProblemKind, ToolDefinition, Via
from ...protocol.values import digest, mask_secrets, to_masked_json
from ..action_gate import Request, edited_arguments, pass_gate
from ..frames import Frame
from ..loops import in_thread, shielded
from .request import ModelRequest

_PASSED = "The graph was given this request."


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
                note = f"{call['name']}: {admission.outcome.text}"
                if not request.has_messages:
                    return request.answered(note)
                _replace_call(reply, call, None, note)
            elif admission.edited_args is not None:
                _replace_call(reply, call, edited_arguments(call["args"], admission), "")
    return result


async def _check(
    frame: Frame, request: ModelRequest, call: Any, definition: ToolDefinition
) -> ActionAdmission:
    name, run = call["name"], frame.run
    via = Via.REPLY if run.intercepted[name] else Via.FUNCTION
    # Without an id, the call takes no edit.
    call_id = mask_secrets(call["id"] or "")[:200] if request.has_messages else ""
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
        frame.unwind(Problem(ProblemKind.PAST_RECORDING, because("function_not_found", tool=name)))
    return admission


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
        added = [{"type": "text", "text": f"\n\n{note}" if reply.text else note}] if note else []
        reply.content = changed(reply.content) + added
    else:
        reply.content = "\n\n".join(filter(None, (reply.content, note)))


def _with_args(block: dict[str, Any], args: Any) -> dict[str, Any]:
    forms = {"args": args, "input": args, "arguments": json.dumps(args), "partial_json": json.dumps(args)}
    inner = {"function": _with_args(block["function"], args)} if "function" in block else {}
    return block | {key: value for key, value in forms.items() if key in block} | inner
