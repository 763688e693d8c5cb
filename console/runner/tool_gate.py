"""Fits LangChain's tools to the gate: what a call is, and what its caller gets back."""

from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context, copy_context
from dataclasses import replace
from functools import partial
from typing import Any

import pydantic
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from ..protocol.doubt import describe_error
from ..protocol.messages import ActionAdmission, FellBack, FindRule
from ..protocol.records import CallKind, CallStatus, Draft
from ..protocol.values import digest, mask_name, mask_secrets, to_masked_json
from .action_gate import Request, pass_gate
from .attempts import handled_in
from .frames import Frame
from .loading.tool_definitions import define
from .loops import Outcome, Start, shielded
from .sessions import relies_on_session
from .stock_tools import touches_only_state
from .tool_arguments import injected_arguments

_JSON = str | int | float | list | dict


def call_tool(
    frame: Frame,
    tool: BaseTool,
    tool_input: Any,
    call_id: str | None,
    invoke: Callable[[BaseTool, Any], Any],
    start: Start,
    *,
    in_tool_node: bool,
    may_fall_back: bool = True,
) -> Future[Outcome]:
    definition = Context().run(define, tool)  # It is cached for all tasks.
    given = tool_input
    if not isinstance(given, dict):
        given = {next(iter(definition.schema.get("properties") or ["input"])): tool_input}
    injected = injected_arguments(tool)
    # Only a ToolNode strips injected arguments that the model made up. Elsewhere, a person must see them.
    suspect = {} if in_tool_node else {key: given[key] for key in injected.by_caller & given.keys()}
    if suspect := {key: value for key, value in suspect.items() if isinstance(value, _JSON)}:
        properties = definition.schema.get("properties", {}) | {key: {} for key in suspect}
        definition = replace(definition, schema=definition.schema | {"properties": properties})
    handled = in_tool_node or handled_in(frame)
    args = {key: value for key, value in given.items() if key not in injected.keys}
    if touches_only_state(tool, args):
        definition = replace(definition, state_only=True)
    draft = Draft(
        kind=CallKind.TOOL,
        name=mask_name(tool.name),
        args=to_masked_json(args | suspect),
        digest=digest(tool.name, args),
        tool_call_id=mask_secrets(call_id or "")[:200],
        session=frame.run.session if relies_on_session(frame, tool) else "",
    )

    def perform(admission: ActionAdmission) -> Any:
        if admission.edited_args is None:
            return invoke(tool, tool_input)
        # An argument that the person left alone keeps its exact value, which JSON may not hold.
        kept = {key: given[key] for key in given.keys() & {*injected.keys, *admission.unedited}}
        edited = kept | {
            key: value for key, value in admission.edited_args.items() if key not in admission.unedited
        }
        return invoke(
            tool, edited if isinstance(tool_input, dict) or len(edited) != 1 else edited.popitem()[1]
        )

    async def gate() -> Any:
        frame.tool_errors.pop(call_id, None)
        admission, outcome = await pass_gate(frame, request)
        status = admission.call.status
        if admission.outcome and status in (CallStatus.REFUSED, CallStatus.ANSWERED):
            text = _with_notes(admission.outcome.text, "", admission.notes[1])
            return _message(tool, call_id, text, failed=status == CallStatus.REFUSED)
        raised = isinstance(outcome.error, Exception) and not isinstance(outcome.error, GraphBubbleUp)
        failed = raised or getattr(outcome.value, "status", "") == "error"
        if failed and may_fall_back and (other := await _fallback(frame, draft)):
            wanted = {*args, *injected_arguments(other).keys}
            theirs = {key: value for key, value in given.items() if key in wanted}
            again = partial(
                call_tool,
                frame,
                other,
                theirs,
                call_id,
                invoke,
                start,
                in_tool_node=in_tool_node,
                may_fall_back=False,
            )
            return await shielded(request.context.copy().run(again))
        if isinstance(outcome.error, Exception) and raised:
            frame.tool_errors[call_id] = admission.notes
            # A ToolNode's handlers and middleware, a retry or a fallback should see the error first.
            if call_id is not None and not handled:
                return observation(frame, outcome.error, tool.name, call_id)
        if call_id is None and not _model_asked_for(frame, draft):
            return outcome.unwrap()  # Code reads this result, and a note would corrupt it.
        return _annotated(outcome.unwrap(), admission, call_id)

    request = Request(draft, definition, tool, perform, _display_value, start, copy_context())
    if refusal := _check_arguments(tool, tool_input, call_id, in_tool_node):
        return refusal
    return frame.run.launch(gate())


async def _fallback(frame: Frame, draft: Draft) -> BaseTool | None:
    run = frame.run
    if not (name := (await run.request(FindRule(draft))).fallback):
        return None
    tool = run.find_tool(name)
    run.notify(FellBack(draft.name, name, found=tool is not None))
    return tool


def observation(frame: Frame, error: Exception, name: str, call_id: str) -> ToolMessage:
    """A tool's error as a message for the model. Any other error is raised again."""
    if (notes := frame.tool_errors.get(call_id)) is None or isinstance(error, GraphBubbleUp):
        raise error
    text = _with_notes(mask_secrets(f"Error: {describe_error(error)}"), *notes)
    return ToolMessage(text, name=name, tool_call_id=call_id, status="error")


def _check_arguments(
    tool: BaseTool, tool_input: Any, call_id: str | None, in_tool_node: bool
) -> Future[Outcome] | None:
    """Nobody is asked to approve a call that the tool would turn down."""
    try:
        tool._to_args_and_kwargs(dict(tool_input) if isinstance(tool_input, dict) else tool_input, call_id)
    except pydantic.ValidationError as error:
        if not tool.handle_validation_error and (in_tool_node or call_id is None):
            raise
        refusal: Future[Outcome] = Future()
        refusal.set_result(Outcome(_message(tool, call_id, mask_secrets(f"Error: {error}"), failed=True)))
        return refusal
    return None


def _model_asked_for(frame: Frame, draft: Draft) -> bool:
    """Hand-written tool nodes often pass only a call's `args`, and wrap the result themselves."""
    match frame.state:
        case {"messages": [*_, AIMessage() as last]} | [*_, AIMessage() as last]:
            return any(digest(asked["name"], asked["args"]) == draft.digest for asked in last.tool_calls)
    return False


def _message(tool: BaseTool, call_id: str | None, text: str, *, failed: bool) -> ToolMessage | str:
    if call_id is None:
        return text
    return ToolMessage(text, name=tool.name, tool_call_id=call_id, status="error" if failed else "success")


def _with_notes(text: str, before: str, after: str) -> str:
    return "\n\n".join(filter(None, (before, text, after)))


def _annotated(result: Any, admission: ActionAdmission, call_id: str | None) -> Any:
    before, after = admission.notes
    if isinstance(result, str):
        return _with_notes(result, before, after)
    if isinstance(result, ToolMessage):
        if isinstance(result.content, str):
            content: Any = _with_notes(result.content, before, after)
        else:
            first, last = ([{"type": "text", "text": note}] if note else [] for note in (before, after))
            content = [*first, *result.content, *last]
        return result.model_copy(update={"content": content, "tool_call_id": call_id or result.tool_call_id})
    if isinstance(result, Command) and isinstance(result.update, dict) and "messages" in result.update:
        messages = result.update["messages"]
        if isinstance(messages, list):
            mine = (call_id, admission.call.tool_call_id)
            messages = [
                _annotated(m, admission, call_id) if getattr(m, "tool_call_id", None) in mine else m
                for m in messages
            ]
        return replace(result, update={**result.update, "messages": messages})
    return result


def _display_value(result: Any) -> Any:
    return to_masked_json(result.content if isinstance(result, ToolMessage) else result)
