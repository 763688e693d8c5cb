"""A node's first SQL write or change to a file makes the rest of that node one action."""

import threading
from concurrent.futures import Future
from typing import Any

from langgraph.constants import START

from ...protocol.records import CallKind, Draft, ToolDefinition, Via
from ...protocol.values import digest, to_masked_json
from ..frames import Frame
from ..loops import Outcome, Start, in_thread, on_running_loop
from .callers import Caller, Place
from .credentials import Credentials
from .direct_calls import DirectCall, Open, require_live

_DEFINITION = ToolDefinition(
    "This node writes to a database or a file by itself. An approval covers all such writes until the node returns.",
    {},
    via=Via.WRITE,
)
_STARTED = object()
_beginning = threading.Lock()


class NodeSettled(BaseException):
    """Cuts a node's code short, since the ledger or a person has given its result."""


class NodeWrites:
    def __init__(self, frame: Frame, first: dict[str, Any], start: Start) -> None:
        def perform(admission: Any) -> Any:
            frame.is_action = not admission.call.repeatable
            opened = Open(_STARTED, lambda: None)
            return opened if start is in_thread else _awaitable(opened)

        credentials = Credentials()
        args = to_masked_json(credentials.hide(credentials.in_data(first)))
        name = digest(frame.node, frame.place, Via.WRITE)
        draft = Draft(CallKind.NODE, name, frame.node, args, via=Via.WRITE, state_keys=state_keys(frame))
        self.call = DirectCall(frame, draft, _DEFINITION, credentials, display_value=display_update)
        self._admitted: Future[Outcome] = self.call.begin(perform, start)

    def wait(self) -> None:
        self._check(self._admitted.result())

    async def await_admission(self) -> None:
        await self.call.wait_for(_quietly(self._admitted))
        self._check(self._admitted.result())

    def _check(self, outcome: Outcome) -> None:
        if outcome.value is not _STARTED:
            raise self.call.settled.result().error or NodeSettled


def display_update(result: dict[str, Any]) -> Any:
    return to_masked_json(result["returned"])


def state_keys(frame: Frame) -> list[str] | None:
    """Return None unless it is a node of a `StateGraph` whose state declares its keys."""
    loop = frame.loop
    declared = START in loop.nodes and frame.superstep and not isinstance(loop.stream_keys, str)
    return sorted(loop.stream_keys) if declared else None


def of_frame(frame: Frame, first: dict[str, Any], start: Start) -> NodeWrites:
    with _beginning:
        frame.writes = frame.writes or NodeWrites(frame, first, start)
    return frame.writes


def before_write(caller: Caller, target: str, details: dict[str, Any]) -> None:
    if frame := _frame_to_gate(caller, target):
        of_frame(frame, details, in_thread).wait()


async def abefore_write(caller: Caller, target: str, details: dict[str, Any]) -> None:
    if frame := _frame_to_gate(caller, target):
        await of_frame(frame, details, on_running_loop()).await_admission()


def _frame_to_gate(caller: Caller, target: str) -> Frame | None:
    if caller.place == Place.LATE:
        require_live(caller, f"The {target}")
    caller.note(target, writes=True)
    return caller.frame if caller.place == Place.STEP and not caller.call else None


async def _awaitable(value: Any) -> Any:
    return value


def _quietly(future: Future[Outcome]) -> Future[Outcome]:
    done = Future[Outcome]()
    future.add_done_callback(lambda _: done.set_result(Outcome()))
    return done
