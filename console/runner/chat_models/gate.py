"""The gate that model calls pass: ask the worker, call, and report, as often as the worker says."""

import asyncio
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from ...protocol.doubt import error_name
from ...protocol.messages import BeginModelCall, FailModelCall, FinishModelCall
from ...protocol.providers import Failure, Fault
from ...protocol.records import CallKind, CallRecord, CallStatus, Draft
from ...protocol.values import mask_secrets, to_masked_json
from .. import counterparts
from ..attempts import handlers
from ..branches import Slot
from ..frames import Frame
from . import replies
from .request import Attempt, ModelRequest

_FAILURE = "_agentops_failure"
_CORRECTION = "Your last tool call's arguments were not complete JSON ({}). Nothing was run. Try again."


class ModelCallFailed(Exception):
    """Raised into the graph where the provider's client raised nothing of its own."""


def provider_failure(error: BaseException) -> Failure | None:
    return getattr(error, _FAILURE, None)


async def call_once(frame: Frame, request: ModelRequest) -> ChatResult:
    draft = Draft(CallKind.MODEL, "", place=frame.place, node=frame.node, member=frame.member)
    begin = request.describe(frame, draft)
    draft.name, draft.digest = mask_secrets(request.name)[:200], request.digest_of(begin.prompt)
    position = request.take_position(frame)
    draft.key = key_of(frame, draft.digest, position)
    if frame.run.original:
        await counterparts.adopt_in_replay(frame, draft, begin.prompt)
    result = await pass_gate(frame, request, begin, position)
    for generation in result.generations:
        frame.choices.note_reply(begin.prompt, reply := replies.readable(generation.message))
        for outer in filter(lambda each: each.call, frame.ancestors()):
            outer.choices.replies.append([reply["content"], reply.get("tool_calls")])
    if result.generations and not frame.run.answered:
        frame.run.last_reply = result.generations[0].message
    return result


async def pass_gate(
    frame: Frame, request: ModelRequest, begin: BeginModelCall, position: int | None
) -> ChatResult:
    """Make a call that has its key, or have the ledger answer it."""
    for handler in request.context.get(handlers, ()):
        handler.calls.append((frame, begin.draft.key))
    alone = frame.calls_in_flight == 0
    async with frame.calling() as slot:
        return await _settle(frame, slot, request, begin, position if alone else None)


def key_of(frame: Frame, call_digest: str, position: int) -> str:
    """Match a recorded call by its prompt or, since a prompt may hold the time, by its position."""
    free = [row for row in frame.expected if row.kind == CallKind.MODEL and row.key not in frame.taken]
    if not any(row.digest == call_digest for row in free):
        for row in free:
            if row.position == position:
                frame.taken.add(row.key)
                return row.key
    return frame.key_for(call_digest)


async def _settle(
    frame: Frame, slot: Slot, first: ModelRequest, begin: BeginModelCall, position: int | None
) -> ChatResult:
    request, timed_out = first, False
    while True:
        admission = await frame.request(begin, slot)
        call, recorded = admission.call, admission.outcome
        frame.run.remember(call)
        if recorded and call.status == CallStatus.DONE:
            # A cached reply has another task's ids.
            stored = frame.run.serializer.unpack(recorded.result)
            return replies.normalize_result(from_record(stored), first.messages, call.key)
        if recorded:
            error = first.rebuilt_error(recorded) or ModelCallFailed(recorded.message)
            raise _attach_failure(error, Failure.recorded_as(recorded.message))
        attempt = await request.attempt(frame, admission, begin.input_tokens, must_stream=timed_out)
        if attempt.failure is None:
            # Calls that overlap reach the gate in no fixed order, so only their prompts can tell them apart.
            call.position = position if frame.calls_in_flight == 1 else None
            return _finish(frame, call, attempt, first.messages)
        await _wait_or_raise(frame, begin.draft, attempt, replace(attempt.failure, tries=request.own_tries))
        timed_out |= attempt.failure.fault == Fault.TIMEOUT
        if attempt.failure.fault == Fault.MALFORMED:
            correction = HumanMessage(_CORRECTION.format(attempt.failure.detail))
            request = replace(first, messages=[*first.messages, correction])
            begin = request.describe(frame, begin.draft)


def _finish(frame: Frame, call: CallRecord, attempt: Attempt, prompt: list[BaseMessage]) -> ChatResult:
    assert attempt.result is not None
    assert attempt.usage is not None
    result = replies.normalize_result(attempt.result, prompt, call.key)
    packed = frame.run.serializer.pack(as_record(result))
    message = result.generations[0].message
    ending = {"finish_reason": to_masked_json(message.response_metadata.get("finish_reason"))}
    reply = replies.readable(message) | ending
    frame.run.notify(FinishModelCall(call.key, call.position, packed, reply, attempt.usage))
    return result


async def _wait_or_raise(frame: Frame, draft: Draft, attempt: Attempt, failure: Failure) -> None:
    run, error_type = frame.run, attempt.error_type or (error_name(attempt.error) if attempt.error else "")
    retry = await run.request(
        FailModelCall(draft.key, failure, error_type, attempt.usage, frame.inside_action)
    )
    if retry.after is None:
        frame.failed.add(draft)
        raise _attach_failure(attempt.error or ModelCallFailed(str(failure)), failure)
    await asyncio.wait([run.aborted], timeout=retry.after)


def _attach_failure(error: BaseException, failure: Failure) -> BaseException:
    if type(error) is TimeoutError:  # asyncio makes a new one of these whenever it leaves a thread.
        error = ModelCallFailed(str(failure))
    setattr(error, _FAILURE, failure)
    return error


def as_record(result: ChatResult) -> dict[str, Any]:
    generations = [(each.message, each.generation_info) for each in result.generations]
    return {"generations": generations, "llm_output": result.llm_output}


def from_record(stored: dict[str, Any]) -> ChatResult:
    generations = [
        ChatGeneration(message=message, generation_info=info) for message, info in stored["generations"]
    ]
    return ChatResult(generations=generations, llm_output=stored["llm_output"])
