"""Checks a new call against the actions of the task's earlier runs, so that none is repeated unasked."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from ..protocol import messages
from ..protocol.causes import because
from ..protocol.records import CallKind, CallRecord, Draft, Problem, ProblemKind, Via
from . import counterparts
from .frames import Frame
from .waits import PAUSE_DELAY_SECONDS

T = TypeVar("T")


async def match_recorded_calls(frame: Frame, draft: Draft, *, must_unwind: bool) -> None:
    """A node that runs again must make the actions that it made before, or it might make one twice."""
    run = frame.run

    def unmatched_actions() -> list[CallRecord]:
        return [row for each in frame.ancestors() for row in each.unmatched_actions()]

    if run.original:
        return await counterparts.adopt_in_replay(frame, draft, draft.args)
    if draft.key in run.recorded.get(frame.place, ()) or not (run.about.live and unmatched_actions()):
        return None
    # If such a call is an action, `possible_repeats` has a person asked about it.
    may_be_new = draft.via not in (Via.TOOL, Via.FUNCTION) or await _is_read(frame, draft)
    if may_be_new and all(row.name != draft.name for row in frame.unmatched_actions()):
        return None
    if not (unmatched := await _wait_for_matches(frame, unmatched_actions)):
        return None
    # Unless the run outlives the new approval, the call would differ once more.
    may_ask = run.waits.allowed_in(frame) and not must_unwind
    if may_ask and await counterparts.adopt(frame, draft, draft.args, frame.unmatched_actions()):
        return run.earlier.enter(draft.key)
    if may_be_new and (draft.via == Via.TOOL or await _is_read(frame, draft)):
        return None
    cause = because("called_differently", node=frame.node, tool=draft.name, recorded=unmatched[0].name)
    if (draft.kind, draft.via) == (CallKind.NODE, Via.TOOL):
        cause = because("classed_midway", node=frame.node, tool=unmatched[0].name)
    elif must_unwind:
        cause += because("blocks_loop")
    frame.unwind(Problem(ProblemKind.REPLAY_DIVERGED, cause))


async def possible_repeats(frame: Frame, draft: Draft) -> set[int]:
    """Return the ids of the actions from earlier runs that this call might repeat."""
    run, places = frame.run, [each.place for each in frame.ancestors()]
    if frame.inside_action:  # The enclosing action has passed the gate, and cannot pause halfway.
        return set()
    unmatched = run.earlier.unmatched(draft, places)
    if unmatched and not any(call.unmatched for call in unmatched) and not await _is_read(frame, draft):
        unmatched = await _wait_for_matches(frame, lambda: run.earlier.unmatched(draft, places))
    top = next((each for each in frame.ancestors() if len(each.path) == 1 and not each.call), frame)
    if top.node not in run.start.nodes:  # A new node may be a finished one, renamed and moved.
        unmatched += run.earlier.of_other_code(draft)
    elif top.node not in run.looping_nodes:  # It can be running a second time only because it was moved.
        unmatched += run.earlier.from_another_run_of(top.node, top.superstep, draft)
    return {call.id for call in unmatched}


async def _is_read(frame: Frame, draft: Draft) -> bool:
    return (await frame.run.request(messages.FindRule(draft))).is_read


async def _wait_for_matches(frame: Frame, unmatched: Callable[[], list[T]]) -> list[T]:
    """Return what is still unmatched after a short wait, since parallel calls arrive in any order."""
    for _ in range(20):
        if not unmatched():
            break
        await asyncio.sleep(PAUSE_DELAY_SECONDS)
        frame.check_open()
    return unmatched()
