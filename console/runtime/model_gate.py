"""The gate that model calls pass: answer from the ledger, or reserve, call, retry and settle."""

import asyncio
import random
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from console.actions import model_calls
from console.models import Call
from console.policy import retries
from console.policy.lifecycle import Reason, Status, Stop
from console.policy.retries import Failure, Fault
from console.policy.values import digest, shown
from console.runtime import replies
from console.runtime.frames import Frame
from console.runtime.model_request import ModelRequest, Try, try_once
from console.runtime.run import Pause

_FAILURE = "_agentops_failure"
_CORRECTION = "Your last tool call's arguments were not complete JSON ({}). Nothing was run. Try again."


class ModelCallFailed(Exception):
    """Raised into the graph where the provider's client raised nothing of its own."""


def failure_behind(error: BaseException) -> Failure | None:
    return getattr(error, _FAILURE, None)


async def call_model(frame: Frame, request: ModelRequest) -> ChatResult:
    prompt = [replies.readable(message) for message in request.messages]
    draft = Call(kind=Call.Kind.MODEL, name=shown(request.name)[:200], place=frame.place, node=frame.node)
    draft.digest = digest(request.name, prompt)
    position = next(frame.model_calls)
    draft.key = _key(frame, draft.digest, position)
    alone = frame.calls_in_flight == 0
    frame.calls_in_flight += 1
    try:
        return await _settle(frame, request, draft, prompt, position if alone else None)
    except Pause:
        frame.latch()
        raise
    finally:
        frame.calls_in_flight -= 1


def _key(frame: Frame, call_digest: str, position: int) -> str:
    """The same prompt is the same call. So is another prompt (it may hold the time) at the same position."""
    free = [row for row in frame.expected if row.kind == Call.Kind.MODEL and row.key not in frame.taken]
    if not any(row.digest == call_digest for row in free):
        for row in free:
            if row.position == position:
                frame.taken.add(row.key)
                return row.key
    return frame.key_for(call_digest)


async def _settle(
    frame: Frame, request: ModelRequest, draft: Call, prompt: list[dict[str, Any]], position: int | None
) -> ChatResult:
    run, messages = frame.run, request.messages
    while True:
        call = await _begin(
            frame, draft, prompt, replies.estimate_tokens(prompt, request.options.get("tools"))
        )
        if call.status == Call.Status.DONE:
            return _unpack(frame, call)
        if call.status == Call.Status.FAILED:
            raise _marked(ModelCallFailed(call.message), Failure(Fault.OTHER, call.message))
        tried = await try_once(frame, request, call, messages)
        # Calls that overlap reach the gate in no fixed order, so only their prompts can tell them apart.
        call.position = position if frame.calls_in_flight == 1 else None
        if tried.failure is None:
            return await _finish(frame, call, tried, messages)
        await _wait_or_raise(frame, call, tried, tried.failure)
        if tried.failure.fault == Fault.MALFORMED:
            messages = [*request.messages, HumanMessage(_CORRECTION.format(tried.failure.detail))]
            prompt = [replies.readable(message) for message in messages]
        run.remember(call)


async def _begin(frame: Frame, draft: Call, prompt: list[dict[str, Any]], estimate: int) -> Call:
    frame.check_open()
    ruling = await frame.run.write(
        lambda task: model_calls.begin(task, draft, prompt, estimate, inside_action=frame.inside_action)
    )
    if ruling.stop:
        await frame.pause(ruling.stop)
    return ruling.call


async def _finish(frame: Frame, call: Call, tried: Try, messages: list[BaseMessage]) -> ChatResult:
    assert tried.result is not None
    assert tried.usage is not None
    result, usage = replies.tidied(tried.result, messages, call.key), tried.usage
    generations = [(each.message, each.generation_info) for each in result.generations]
    packed = frame.run.serializer.pack({"generations": generations, "llm_output": result.llm_output})
    reply = replies.readable(result.generations[0].message)
    reply["finish_reason"] = result.generations[0].message.response_metadata.get("finish_reason")
    await frame.run.write(lambda task: model_calls.finish(task, call, packed, reply, usage))
    frame.run.remember(call)
    return result


async def _wait_or_raise(frame: Frame, call: Call, tried: Try, failure: Failure) -> None:
    run = frame.run
    delay = retries.delay(failure, call.tries, random.random())
    await run.write(lambda task: model_calls.fail(task, call, failure, tried.usage, delay))
    if delay is None:
        run.remember(call)
        frame.failed[call.digest, ""] = call.key
        raise _marked(tried.error or ModelCallFailed(str(failure)), failure)
    if delay > retries.LONGEST_WAIT_IN_PLACE:
        frame.unwind(Stop(Status.QUEUED, Reason.PROVIDER_ERROR, f"{failure} The task will try again.", delay))
    await asyncio.wait([run.aborted], timeout=delay)


def _marked(error: BaseException, failure: Failure) -> BaseException:
    setattr(error, _FAILURE, failure)
    return error


def _unpack(frame: Frame, call: Call) -> ChatResult:
    stored = frame.run.serializer.unpack(call.result)
    generations = [
        ChatGeneration(message=message, generation_info=info) for message, info in stored["generations"]
    ]
    return ChatResult(generations=generations, llm_output=stored["llm_output"])
