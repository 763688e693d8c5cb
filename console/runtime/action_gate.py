"""The gate that tool calls and classed nodes pass: ask the ledger, perform, record."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass
from typing import Any, TypeVar

from agentops.idempotency import current_key
from console.actions.agents.catalog import ToolDefinition
from console.actions.approvals import approval_requests
from console.actions.ledger import entries, tool_calls
from console.models import Call, Task, ToolRule
from console.policy.lifecycle import REQUEUE, WAIT, Reason, failure
from console.policy.values import digest, sanitize_value
from console.runtime.attempts import handlers
from console.runtime.branches import Slot
from console.runtime.frames import PAUSE_DELAY_SECONDS, Frame
from console.runtime.loops import Outcome, Start
from console.runtime.outcomes import Next, record_outcome, recorded_outcome
from console.runtime.run import Pause, Recorded

T = TypeVar("T")

SLOW_SECONDS = 3
IDEMPOTENT_TRIES = 3


@dataclass(frozen=True)
class Request:
    draft: Call
    definition: ToolDefinition
    target: Any
    perform: Callable[[Call], Any]  # Runs the user's code, with the call's arguments in force.
    display_value: Callable[[Any], Any]
    start: Start
    context: Context


async def pass_gate(frame: Frame, request: Request) -> tuple[Call, Outcome]:
    """Return the settled call, with its result or error unless it was refused or answered. May raise `Pause`."""
    run, draft = frame.run, request.draft
    draft.place, draft.node, draft.superstep, draft.member = (
        frame.place,
        frame.node,
        frame.superstep,
        frame.member,
    )
    draft.key, draft.code = frame.key_for(draft.digest, draft.tool_call_id), run.code
    run.earlier.enter(draft.key)
    for handler in request.context.get(handlers, ()):
        handler.calls.append((frame, draft.key))
    # A node that timed out and is retried can reach a call that is still running.
    while earlier := run.actions_in_flight.get(draft.key):
        await earlier.wait()
    finished = run.actions_in_flight[draft.key] = asyncio.Event()
    try:
        await _refuse_divergence(frame, draft)
        may_be_repeated = await _possible_repeats(frame, draft)
        async with frame.calling() as slot:
            call, outcome = await _settle(frame, request, slot, may_be_repeated)
    finally:
        del run.actions_in_flight[draft.key]
        finished.set()
    if call.status == Call.Status.FAILED:
        frame.failed[draft.digest, draft.tool_call_id] = draft.key
    return call, outcome


async def _refuse_divergence(frame: Frame, draft: Call) -> None:
    """A node that runs again must make the actions that it made before, or it might make one twice."""

    def unmatched_actions() -> list[Recorded]:
        return [row for each in frame.ancestors() for row in each.unmatched_actions()]

    if draft.key in frame.run.recorded.get(frame.place, ()) or not (
        frame.run.task.live and unmatched_actions()
    ):
        return
    if await _is_read(frame, draft) or not (unmatched := await _wait_for_matches(frame, unmatched_actions)):
        return
    detail = (
        f"When the step “{frame.node}” ran again, it called {draft.name} in a new way, and not "
        f"{unmatched[0].name} as recorded. Does it make up an argument, such as a random id or the time?"
    )
    frame.unwind(failure(Reason.REPLAY_DIVERGED, detail))


async def _possible_repeats(frame: Frame, draft: Call) -> set[int]:
    """Return the ids of the actions from earlier runs that this call might repeat."""
    run, places = frame.run, [each.place for each in frame.ancestors()]
    if frame.inside_action:  # The enclosing action has passed the gate, and cannot pause halfway.
        return set()
    unmatched = run.earlier.unmatched(draft, places)
    if unmatched and not any(call.unmatched for call in unmatched) and not await _is_read(frame, draft):
        unmatched = await _wait_for_matches(frame, lambda: run.earlier.unmatched(draft, places))
    top = next((each for each in frame.ancestors() if len(each.path) == 1 and not each.call), frame)
    if top.node not in run.task.nodes:  # A new node may be a finished one, renamed and moved.
        unmatched += run.earlier.of_other_code(draft)
    elif top.node not in run.looping_nodes:  # It can be running a second time only because it was moved.
        unmatched += run.earlier.from_another_run_of(top.node, top.superstep, draft)
    return {call.pk for call in unmatched}


async def _is_read(frame: Frame, draft: Call) -> bool:
    return await frame.run.read(ToolRule.objects.governing(frame.run.task, draft).filter(risk="read").exists)


async def _wait_for_matches(frame: Frame, unmatched: Callable[[], list[T]]) -> list[T]:
    """Return what is still unmatched after a short wait, since parallel calls arrive in any order."""
    for _ in range(20):
        if not unmatched():
            break
        await asyncio.sleep(PAUSE_DELAY_SECONDS)
        frame.check_open()
    return unmatched()


async def _settle(frame: Frame, request: Request, slot: Slot, earlier: set[int]) -> tuple[Call, Outcome]:
    run = frame.run
    enclosing = [each.call for each in frame.ancestors() if each.call and not each.call.acted]

    def begin(task: Task) -> tool_calls.Admission:
        admission = tool_calls.begin(
            task, request.draft, request.definition, earlier, inside_action=frame.inside_action
        )
        if enclosing and admission.call.is_action:
            entries.mark_acted(task, enclosing)
        return admission

    for tries_left in reversed(range(IDEMPOTENT_TRIES)):
        frame.check_open()
        admission = await run.write(begin, rerun_on_lost_commit=True)
        call = admission.call
        for outer in enclosing if call.is_action else ():
            outer.acted = True
            run.remember(outer)
        run.remember(call)
        if admission.stop:
            frame.pause(admission.stop)
        if call.status != Call.Status.STARTED:
            run.earlier.match(call.key)
            return call, recorded_outcome(run, call)
        inner = frame.inner(call, request.target, slot)
        outcome = await _perform(inner, request, call, admission.timeout)
        try:
            step = await record_outcome(inner, call, outcome, request.display_value, may_retry=tries_left > 0)
            if step == Next.RETURN:
                break
            if step == Next.PAUSE:
                frame.pause(REQUEUE if run.aborted.done() else WAIT)
        finally:
            inner.latched = True  # Whatever it left running may make no more calls.
            run.remember(call)
    return call, outcome


async def _perform(inner: Frame, request: Request, call: Call, timeout: float | None) -> Outcome:
    run = inner.run
    context = inner.entered(request.context)
    context.run(current_key.set, digest(run.task.pk, call.key))

    def perform() -> Any:
        # Check the lease right before the effect: the process may have been frozen until it expired.
        if not run.lease_is_valid:
            run.abort()
            raise Pause
        return request.perform(call)

    work = asyncio.wrap_future(request.start(context, perform))
    awaited: set[asyncio.Future[Any]] = {work} if call.is_action else {work, run.aborted}
    waited, slow = 0.0, False
    while not any(future.done() for future in awaited):
        if timeout and waited >= timeout:
            work.cancel()
            return Outcome(error=TimeoutError(f"{call.name} gave no result within {timeout:g} s."))
        if waited >= SLOW_SECONDS and not slow:
            slow = True
            run.enqueue(lambda task: approval_requests.record_call_event(task, "tool.slow", call))
        tick = min(0.5, timeout - waited) if timeout else 0.5
        await asyncio.wait(awaited, timeout=tick, return_when=asyncio.FIRST_COMPLETED)
        # The time of a sub-agent or a wrapper goes into its own calls, which have their own limits.
        waited += 0 if inner.container or inner.calls_in_flight else tick
    if not work.done() or work.cancelled():
        work.cancel()
        return Outcome(error=Pause())
    return Outcome(sanitize_value(work.result().value), work.result().error)
