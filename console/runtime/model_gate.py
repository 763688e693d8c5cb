"""The gate that model calls pass: answer from the ledger, or reserve, call, retry and settle."""

import asyncio
import random
import time
from dataclasses import replace

from django.utils import timezone
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from console.actions.ledger import model_calls
from console.actions.ledger.model_calls import Admission, CallRequest
from console.actions.tasks.transactions import record_limit
from console.models import Call
from console.policy import retries
from console.policy.doubt import error_name
from console.policy.lifecycle import Reason, Status, Stop
from console.policy.retries import Failure, Fault
from console.policy.values import digest
from console.runtime import replies
from console.runtime.attempts import handlers
from console.runtime.frames import Frame
from console.runtime.model_request import Attempt, ModelRequest, attempt_call
from console.runtime.rate_limit_queue import rate_limit_queues
from console.runtime.storage.serializer import rebuilt_error

_FAILURE = "_agentops_failure"
_CORRECTION = "Your last tool call's arguments were not complete JSON ({}). Nothing was run. Try again."


class ModelCallFailed(Exception):
    """Raised into the graph where the provider's client raised nothing of its own."""


def provider_failure(error: BaseException) -> Failure | None:
    return getattr(error, _FAILURE, None)


async def call_model(frame: Frame, request: ModelRequest) -> ChatResult:
    call_request = request.call_request(
        Call(kind=Call.Kind.MODEL, place=frame.place, node=frame.node, member=frame.member),
        frame.run.task.agent,
    )
    call_request.draft.digest = digest(call_request.route.model, call_request.prompt)
    position = next(frame.model_calls)
    call_request.draft.key = _key(frame, call_request.draft.digest, position)
    for handler in request.context.get(handlers, ()):
        handler.calls.append((frame, call_request.draft.key))
    alone = frame.calls_in_flight == 0
    async with frame.calling():
        result = await _settle(frame, request, call_request, position if alone else None)
    if result.generations and not frame.run.answered:
        frame.run.last_reply = result.generations[0].message
    return result


def _key(frame: Frame, call_digest: str, position: int) -> str:
    """Match a recorded call by its prompt or, since a prompt may hold the time, by its position."""
    free = [row for row in frame.expected if row.kind == Call.Kind.MODEL and row.key not in frame.taken]
    if not any(row.digest == call_digest for row in free):
        for row in free:
            if row.position == position:
                frame.taken.add(row.key)
                return row.key
    return frame.key_for(call_digest)


async def _settle(
    frame: Frame, first: ModelRequest, call_request: CallRequest, position: int | None
) -> ChatResult:
    request = first
    while True:
        admission = await _begin(frame, call_request)
        call = admission.call
        frame.run.remember(call)
        if call.status == Call.Status.DONE:
            # A cached reply has another task's ids.
            return replies.normalize_result(_unpack(frame, call), first.messages, call_request.draft.key)
        if call.status == Call.Status.FAILED:
            raise _attach_failure(
                rebuilt_error(call) or ModelCallFailed(call.message), Failure(Fault.OTHER, call.message)
            )
        attempt = await attempt_call(frame, request, call, admission.route)
        # Calls that overlap reach the gate in no fixed order, so only their prompts can tell them apart.
        call.position = position if frame.calls_in_flight == 1 else None
        if attempt.failure is None:
            return await _finish(frame, call_request, admission, attempt, first.messages)
        await _wait_or_raise(frame, call_request, admission, attempt, attempt.failure)
        if attempt.failure.fault == Fault.MALFORMED:
            correction = HumanMessage(_CORRECTION.format(attempt.failure.detail))
            request = replace(first, messages=[*first.messages, correction])
            call_request = request.call_request(call_request.draft, frame.run.task.agent)


async def _begin(frame: Frame, call_request: CallRequest) -> Admission:
    async def ask(first_in_line: bool) -> Admission:
        frame.check_open()
        admission = await frame.run.write(
            lambda task: model_calls.begin(
                task, call_request, inside_action=frame.inside_action, first_in_line=first_in_line
            )
        )
        if admission.stop:
            frame.unwind(admission.stop)
        return admission

    admission = await ask(rate_limit_queues[call_request.route.address].empty)
    if not admission.wait:
        return admission
    queue, began, noted = rate_limit_queues[admission.route.address], time.monotonic(), False
    waits_for = f"The call waits for room under the limits of the provider “{admission.route.provider}”."
    ticket = queue.join(frame.run)
    try:
        while True:
            await asyncio.wait([ticket], timeout=1)
            frame.check_open()
            if ticket.done() and not (admission := await ask(True)).wait:
                return admission
            waited = time.monotonic() - began + admission.wait
            if waited > 1 and not noted:
                noted = True
                frame.run.enqueue(lambda task: record_limit(task, "provider", waits_for))
            if (
                waited > retries.MAX_INLINE_WAIT_SECONDS
                and not frame.inside_action
                and (admission.wait > retries.MAX_INLINE_WAIT_SECONDS or await queue.should_make_room(ticket))
            ):
                delay = max(admission.wait - 1, random.uniform(1, 5))
                frame.unwind(Stop(Status.QUEUED, Reason.RATE_LIMITED, waits_for, delay))
            if ticket.done():
                await queue.wait_for_room(min(admission.wait, 1))
    finally:
        queue.leave(ticket, served=not admission.wait)


async def _finish(
    frame: Frame, call_request: CallRequest, admission: Admission, attempt: Attempt, prompt: list[BaseMessage]
) -> ChatResult:
    assert attempt.result is not None
    assert attempt.usage is not None
    result, usage = replies.normalize_result(attempt.result, prompt, admission.call.key), attempt.usage
    generations = [(each.message, each.generation_info) for each in result.generations]
    packed = frame.run.serializer.pack({"generations": generations, "llm_output": result.llm_output})
    message = result.generations[0].message
    reply = replies.readable(message) | {"finish_reason": message.response_metadata.get("finish_reason")}
    admission.call.finished_at = timezone.now()
    frame.run.enqueue(lambda task: model_calls.finish(task, call_request, admission, packed, reply, usage))
    # The next gate commits it, unless other tasks wait for its share of the rate limit or its cached reply.
    if admission.call.cache_key or (admission.route.provider and admission.route.provider.is_limited):
        await frame.run.flush()
    rate_limit_queues[admission.route.address].call_ended()
    frame.run.remember(admission.call)
    return result


async def _wait_or_raise(
    frame: Frame, call_request: CallRequest, admission: Admission, attempt: Attempt, failure: Failure
) -> None:
    run, call = frame.run, admission.call
    call.error_type = error_name(attempt.error) if attempt.error else ""
    delay = retries.delay(failure, call.tries - call.first_model_tries, random.random())
    again = await run.write(
        lambda task: model_calls.fail(task, call_request, admission, failure, attempt.usage, delay)
    )
    rate_limit_queues[admission.route.address].call_ended()
    if not again:
        frame.failed[call_request.draft.digest, ""] = call.key
        raise _attach_failure(attempt.error or ModelCallFailed(str(failure)), failure)
    if delay and delay > retries.MAX_INLINE_WAIT_SECONDS and not frame.inside_action:
        frame.unwind(Stop(Status.QUEUED, Reason.RATE_LIMITED, f"{failure} The task will try again.", delay))
    await asyncio.wait([run.aborted], timeout=delay or 0)


def _attach_failure(error: BaseException, failure: Failure) -> BaseException:
    if type(error) is TimeoutError:  # asyncio makes a new one of these whenever it leaves a thread.
        error = ModelCallFailed(str(failure))
    setattr(error, _FAILURE, failure)
    return error


def _unpack(frame: Frame, call: Call) -> ChatResult:
    stored = frame.run.serializer.unpack(call.result)
    generations = [
        ChatGeneration(message=message, generation_info=info) for message, info in stored["generations"]
    ]
    return ChatResult(generations=generations, llm_output=stored["llm_output"])
