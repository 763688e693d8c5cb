"""One run, as its runner sees it."""

import asyncio
import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Coroutine
from concurrent.futures import Future
from contextvars import Context
from functools import partial
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from ..protocol import messages
from ..protocol.doubt import describe_error
from ..protocol.messages import Message, Request, RunState, StartRun
from ..protocol.phases import Phase
from ..protocol.records import CallKind, CallRecord, ChildRecord, Problem, Via
from ..protocol.secrets import masking
from ..protocol.values import mask_secrets
from .attachments import Attachments
from .branches import BranchLimiter
from .client_stream import ClientStream
from .connection import Connection
from .earlier_actions import EarlierActions
from .effects.credentials import Credentials
from .large_values import LargeValues, with_contents
from .loops import Outcome, gate_loop
from .replay_path import ReplayPath
from .storage.serializer import Serializer
from .waits import Waits

R = TypeVar("R", bound=Message)
T = TypeVar("T")


class Pause(BaseException):
    """Unwinds a node. It is no `Exception`, so that ordinary error handling lets it pass."""


class OverBudget(Exception):
    """A person has been asked for more, and the request may be made again after the decision."""


class CallRefused(Exception):
    """What a node's own request, command or mail raises if it is forbidden or rejected."""


class Run:
    serializer: Serializer

    def __init__(self, number: int, start: StartRun, connection: Connection) -> None:
        self.number, self.start, self._connection = number, start, connection
        self.about, self.state, self.phase = start.about, start.state, Phase.RUNNING
        self.aborted: asyncio.Future[None] = gate_loop().create_future()  # Done from `Phase.ABORTED` on.
        self.unwound = False  # Some node was, so the graph is not finished, whatever it returns.
        self.ended = False  # Its graph has, and so have its actions.
        self.answered = False  # The graph has reached one of the nodes that come after its answer.
        self.last_reply: Any = None  # From a model.
        self.code = ""  # Differs between runs if the agent's code does.
        self.session = secrets.token_hex(6)  # Names whatever its tools keep open between calls.
        self.holds_resources = False
        self.looping_nodes: Collection[str] = ()
        self.find_tool: Callable[[str], Any] = lambda name: None
        self.find_functions: Callable[[str], list[Any]] = lambda name: []
        self.intercepted: dict[str, bool] = {}  # By a classed function's name: whether its code was found.
        self.branches = BranchLimiter(start.max_branches)
        self.frames: WeakValueDictionary[str, Any] = WeakValueDictionary()  # By LangGraph's id for a node.
        self.actions_in_flight: dict[str, asyncio.Event] = {}
        self.credentials = Credentials()  # Of its own requests and commands, whose errors may quote them.
        self.attachments = Attachments(str(start.about.threads[0]), self.request)
        self._sending = threading.RLock()
        send_now = partial(self._send, at_once=True)
        self._large_values = LargeValues(str(start.about.threads[0]), send_now, self._sending)
        self.waits = Waits(self)
        self.stream = ClientStream(self, start.client) if start.client else None
        self.open_requests = 0
        self._unsent: list[Message] | None = None  # A list while the run is parked, and after it is let go.
        self._thawed = asyncio.Event()
        self._phase_lock = threading.Lock()
        self._gates: set[Future[Outcome]] = set()

        # What earlier runs have left, or a replay's original.
        self.counters = start.counters
        self.answers = {(place, position): value for place, position, value in start.answers}
        self.edits: dict[str, list[dict[str, Any]]] = {}  # That this run has yet to apply, by superstep.
        for superstep, update in start.edits:
            self.edits.setdefault(superstep, []).append(update)
        self.written = Counter(start.written)
        self.supersteps = {step.superstep for step in start.steps}
        self.earlier = EarlierActions(start.calls, start.steps) if self.about.live else EarlierActions()
        self.original = ReplayPath(start.replay, start.steps) if start.replay else None
        self.classed_nodes = {*start.classed_nodes}
        self.classed_functions = {*start.classed_functions}
        self.recorded: dict[str, dict[str, CallRecord]] = defaultdict(dict)  # By place, then key.
        self.children: dict[str, list[ChildRecord]] = defaultdict(list)  # By place.
        for call in start.calls:
            self.remember(call)
            if self.original and call.kind == CallKind.NODE and call.via != Via.WRITE:
                self.classed_nodes.add(call.name)
            if call.via in (Via.FUNCTION, Via.REPLY):
                self.classed_functions.add(call.name)
        for child in start.children:
            self.children[child.place].append(child)
        self._enter(start.state.phase)

    def remember(self, call: CallRecord) -> None:
        self.recorded[call.place][call.key] = call

    def leave(self, name: str) -> None:
        """Report the earlier actions that a finished call, node or superstep did not make again."""
        if missed := self.earlier.leave(name):
            self.notify(messages.ActionsMissed([call.id for call in missed]))

    def describe(self, error: BaseException) -> str:
        return mask_secrets(self.credentials.hide(describe_error(error)))

    def update(self, state: RunState) -> None:
        self.state = state
        self._enter(state.phase)

    def halt(self, problem: Problem) -> None:
        self.notify(messages.Halt(Phase.HALTED, problem))
        self._enter(Phase.HALTED)

    def abort(self) -> None:
        self.notify(messages.Halt(Phase.ABORTED))
        self._enter(Phase.ABORTED)

    def notify(self, message: Message, *, at_once: bool = False) -> None:
        self._send(self._with_references(message), at_once=at_once)

    async def request(self, message: Request[R]) -> R:
        """Ask the worker, from the gate loop. Raises `Pause` if the run may not go on."""
        if self._unsent is not None:
            await self._thawed.wait()
        message = self._with_references(message)
        self.open_requests += 1
        try:
            let_go = self._unsent is not None
            reply = messages.Stopped() if let_go else await self._connection.request(message, self.number)
        finally:
            self.open_requests -= 1
        match reply:
            case messages.Stopped():
                self.unwound = True
                raise Pause
            case messages.OverBudget():
                raise OverBudget
            case messages.Refused(error):
                raise RuntimeError(error)
            case (
                messages.ModelAdmission(outcome=None)
                | messages.ActionAdmission(outcome=None, edited_args=None)
            ):
                return cast("R", reply)  # It has no data to search for references.
        return cast("R", await self.with_contents(reply))

    async def with_contents(self, value: T) -> T:
        """Put back the large values and files that it refers to. Call it on the gate loop."""
        return await self.attachments.with_contents(await with_contents(value, self))

    async def awaits_decisions(self) -> bool:
        reply = await self._connection.request(messages.CountPending(), self.number)
        return not isinstance(reply, messages.Pending) or reply.approvals > 0

    def freeze(self, last: messages.Finished) -> None:
        """Send nothing after `last` until `thaw`, since the worker releases the task."""
        last = self._with_references(last)
        with self._sending:
            self._send(last, at_once=True)
            self._unsent = []
            self._thawed.clear()

    def thaw(self) -> None:
        with self._sending:
            unsent, self._unsent = self._unsent or [], None
            for message in unsent:
                self._send(message)
        self._thawed.set()

    def abandon(self) -> None:
        """End a parked run. What it did since it was parked is not recorded, as after a crash."""
        self._connection.send(messages.Finished("stopped"), self.number)
        self._enter(Phase.ABORTED)
        self._thawed.set()

    def launch(self, gate: Coroutine[Any, Any, Any]) -> Future[Outcome]:
        """Run a gate on the gate loop, from any thread. The run does not finish before it ends."""

        async def run() -> Outcome:
            try:
                with masking(self.start.settings.secrets):
                    return Outcome(await gate)
            except BaseException as error:
                return Outcome(error=error)

        future = Context().run(asyncio.run_coroutine_threadsafe, run(), gate_loop())
        self._gates.add(future)
        future.add_done_callback(self._gates.discard)
        return future

    async def drain(self) -> None:
        while gates := self._gates.copy():
            await asyncio.wait(map(asyncio.wrap_future, gates))

    def _with_references(self, message: R) -> R:
        return self._large_values.with_references(self.attachments.with_references(message))

    def _send(self, message: Message, *, at_once: bool = False) -> None:
        with self._sending:
            if self._unsent is not None:
                self._unsent.append(message)
            else:
                (self._connection.send if at_once else self._connection.send_soon)(message, self.number)

    def _enter(self, phase: Phase) -> None:
        with self._phase_lock:
            if self.phase < Phase.ABORTED <= phase:
                gate_loop().call_soon_threadsafe(self.aborted.set_result, None)
            self.phase = max(self.phase, phase)
        self.waits.recheck()
