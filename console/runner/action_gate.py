"""The gate that all calls but a model's pass: ask the worker, perform, report."""

import asyncio
import time
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any

from ..protocol import messages
from ..protocol.doubt import was_never_sent
from ..protocol.messages import ActionAdmission, Next
from ..protocol.phases import Phase
from ..protocol.records import DIRECT, CallStatus, Draft, ToolDefinition
from ..protocol.values import sanitize_value
from . import counterparts, matching
from .attempts import handlers
from .branches import Slot
from .choices import branch_of, is_by_code
from .frames import Frame
from .idempotency import current_key
from .loops import Outcome, Start, give_up_on, in_thread, on_graph_loop
from .outcomes import recorded_outcome, report_outcome
from .run import Pause, Run

SLOW_SECONDS = 3

performing: list[Frame] = []  # The calls of every run that are under way.


@dataclass(frozen=True)
class Request:
    draft: Draft
    definition: ToolDefinition
    target: Any
    perform: Callable[[ActionAdmission], Any]  # Runs the user's code, with the call's arguments in force.
    display_value: Callable[[Any], Any]
    start: Start
    context: Context
    made_on_loop: bool = field(default_factory=on_graph_loop)
    may_wait: Callable[[], bool] = lambda: True
    hide: Callable[[str], str] = str  # Masks the call's own credentials in an error.

    @property
    def must_unwind(self) -> bool:
        """Whether it cannot wait for a person where it is, as when it holds up the loop that all tasks share."""
        return (self.made_on_loop and self.start is in_thread) or not self.may_wait()


async def pass_gate(frame: Frame, request: Request) -> tuple[ActionAdmission, Outcome]:
    """Return the settled call, with its result or error unless it was refused or answered. May raise `Pause`."""
    run, draft = frame.run, request.draft
    draft.place, draft.node, draft.superstep, draft.member = (
        frame.place,
        frame.node,
        frame.superstep,
        frame.member,
    )
    draft.key, draft.code = frame.key_for(draft.digest, draft.tool_call_id), run.code
    draft.branch = branch_of(frame, draft)
    run.earlier.enter(draft.key)
    await matching.match_recorded_calls(frame, draft, must_unwind=request.must_unwind)
    for handler in (retrying := request.context.get(handlers, ())):
        handler.calls.append((frame, draft.key))
    # A node that timed out and is retried can reach a call that is still running.
    while earlier := run.actions_in_flight.get(draft.key):
        await earlier.wait()
    finished = run.actions_in_flight[draft.key] = asyncio.Event()
    try:
        may_be_repeated = await matching.possible_repeats(frame, draft)
        if not frame.inside_action:
            may_be_repeated.update(*(handler.possible_repeats(draft.name) for handler in retrying))
        async with frame.calling() as slot:
            admission, outcome = await _settle(frame, request, slot, may_be_repeated)
    finally:
        del run.actions_in_flight[draft.key]
        finished.set()
    call = admission.call
    if call.is_action:  # For the calls that have failed while it was open.
        frame.failed.on_action()
    if call.status == CallStatus.FAILED and not call.covered:
        recorded = admission.outcome is not None
        if recorded and call.via in DIRECT and call.repeatable and frame.failed.has_met_every_try(call):
            # An action that began beside it has made the ledger keep an earlier try's failure.
            return await pass_gate(frame, request)
        call.repeatable |= bool(call.via in DIRECT and outcome.error and was_never_sent(outcome.error))
        frame.failed.add_error(draft, call, outcome.error, recorded=recorded)
    return admission, outcome


def edited_arguments(args: dict[str, Any], admission: ActionAdmission) -> dict[str, Any]:
    """An argument that the person left alone keeps its exact value."""
    return (admission.edited_args or {}) | {key: args[key] for key in admission.unedited if key in args}


async def _settle(
    frame: Frame, request: Request, slot: Slot, earlier: set[int]
) -> tuple[ActionAdmission, Outcome]:
    run = frame.run
    enclosing = [each.call for each in frame.ancestors() if each.call]
    begin = messages.BeginAction(
        request.draft,
        request.definition,
        [call.key for call in enclosing],
        frame.inside_action,
        [*earlier],
        is_by_code(frame, request.draft),
    )
    while True:
        asked_at = time.monotonic()
        admission = await frame.request(begin, slot)
        call = admission.call
        for outer in enclosing if call.is_action else ():
            outer.acted = True
        run.remember(call)
        if call.is_action:
            frame.failed.on_action()
        if admission.waits:
            await frame.wait_for_decision(slot, must_unwind=request.must_unwind)
            continue
        if admission.outcome:
            run.earlier.match(call.key)
            return admission, recorded_outcome(frame, call.status, admission.outcome)
        inner = frame.inner(call, request.target, slot)
        inner.args = admission.edited_args or request.draft.args
        performing.append(inner)
        try:
            outcome = await _perform(inner, request, admission, asked_at + admission.lease_seconds)
            settled = await report_outcome(inner, admission, outcome, request.display_value, request.hide)
        finally:
            performing.remove(inner)
            inner.latched = True  # Whatever it left running may make no more calls.
        call.status = settled.status
        if settled.next == Next.RETURN:
            return admission, outcome
        if settled.next == Next.PAUSE:
            (frame.unwind if run.phase >= Phase.ABORTED else frame.pause)()


def _require_lease(run: Run, valid_until: float) -> None:
    """Call it right before the effect: either process may have been frozen until the lease expired."""
    while time.monotonic() >= valid_until:
        asked_at = time.monotonic()
        valid_until = asked_at + run.launch(run.request(messages.CheckLease())).result().unwrap().seconds


async def _perform(inner: Frame, request: Request, admission: ActionAdmission, valid_until: float) -> Outcome:
    run, call, timeout = inner.run, admission.call, admission.timeout
    context = inner.entered(request.context)
    context.run(current_key.set, counterparts.idempotency_key_of(inner))

    def perform() -> Any:
        _require_lease(run, valid_until)
        return request.perform(admission)

    started = request.start(context, perform)
    work = asyncio.wrap_future(started.future)
    awaited: set[asyncio.Future[Any]] = {work} if call.is_action else {work, run.aborted}
    waited, slow = 0.0, False
    while not any(future.done() for future in awaited):
        if timeout and waited >= timeout:
            give_up_on(started)
            return Outcome(error=TimeoutError(f"{call.name} gave no result within {timeout:g} s."))
        if waited >= SLOW_SECONDS and not slow:
            slow = True
            run.notify(messages.ActionSlow(call.key))
        tick = min(0.5, timeout - waited) if timeout else 0.5
        await asyncio.wait(awaited, timeout=tick, return_when=asyncio.FIRST_COMPLETED)
        # The time of a sub-agent or a wrapper goes into its own calls, which have their own limits.
        waited += 0 if inner.container or inner.calls_in_flight or inner.is_open else tick
    if not work.done() or work.cancelled():
        work.cancel()
        return Outcome(error=Pause())
    return Outcome(sanitize_value(work.result().value), work.result().error)
