"""Where in a task the running code is. A frame is one attempt of a node, or one tool or model call."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, TypeVar
from weakref import WeakKeyDictionary

from langgraph.errors import GraphInterrupt, ParentCommand

from ..protocol import messages
from ..protocol.causes import because
from ..protocol.messages import AtBreakpoint, Interrupted, Message, Request
from ..protocol.records import CallKind, CallRecord, CallStatus, Problem, ProblemKind
from ..protocol.values import digest, to_masked_json
from .branches import Slot
from .children import AmbiguousSubgraph, Children
from .choices import Choices
from .failed_calls import FailedCalls
from .loops import Outcome, shielded
from .run import OverBudget, Pause, Run
from .waits import PAUSE_DELAY_SECONDS

R = TypeVar("R", bound=Message)

current: ContextVar["Frame | None"] = ContextVar("agentops_frame", default=None)


@dataclass(eq=False)
class Frame:
    run: Run
    place: str = ""  # The same whenever this node or call is made again, in any process.
    parent: "Frame | None" = None
    path: tuple[str, ...] = ()
    node: str = ""
    state: Any = None  # The node's input.
    loop: Any = None  # LangGraph's loop that runs the node.
    target: Any = None  # The tool or model being called.
    args: Any = None  # The tool's, as JSON data.
    is_action: bool = False  # Begun, and not safe to begin again.
    container: bool = False  # Has run a graph or called interrupt(), so it expects to be entered again.
    latched: bool = False  # Must not go on, whatever its code does with the `Pause`.
    has_asked: bool = False  # It, or something inside it, has stopped at a question of the graph's own.
    asked: list[Any] = field(default_factory=list)  # LangGraph's `Interrupt` for each of those questions.
    waited: bool = False  # A gate inside it has waited for a person.
    ended: bool = False
    is_open: bool = False  # A call whose caller has gone on, and reads its stream or waits for its process.
    gave_up: bool = False  # Its code has stopped waiting for what is inside it.
    handled_error: bool = False  # Its tool raised an error, and turned it into a result.
    keeps_memory: bool = False  # Is about to run a subgraph that was compiled with checkpointer=True.
    slot: Slot | None = None
    call: CallRecord | None = None  # The ledger's row, for the frame of a call.
    superstep: str = ""
    node_id: str = ""  # LangGraph's, for the frame of a node.
    member: str = ""  # The agent that acts, if it is a member of the task's team.
    calls_in_flight: int = 0
    _calls_queued: int = 0
    taken: set[str] = field(default_factory=set)  # The keys of the calls made so far.
    taken_before: set[str] = field(default_factory=set)  # By attempts that have failed.
    failed: FailedCalls = field(default_factory=FailedCalls)
    tool_errors: dict[str | None, tuple[str, str]] = field(default_factory=dict)  # Notes, by the call's id.
    interrupts: int = 0  # How often it has called interrupt().
    send: Callable[[Any], None] = lambda writes: None  # Writes to the node's channels.
    sent: list[Any] = field(default_factory=list)  # What a call's code has written that way.
    queue_items: WeakKeyDictionary[Any, Any] = field(default_factory=WeakKeyDictionary)  # From other tasks.
    started: set[Future[Any]] = field(default_factory=set)  # Its threads and pools' work, until they end.
    admissions: set[Future[None]] = field(default_factory=set)  # Its requests and commands, until they begin.
    open_calls: set[Callable[[bool], None]] = field(default_factory=set)  # Told at its end if it has paused.
    writes: Any = None  # The `NodeWrites` of a node that has begun to write by itself.
    graph_run: str = ""
    is_pushed: bool = False  # A node that a `Send` or a `@task` call has started.
    choices: Choices = field(default_factory=Choices)
    children: dict[str, Children] = field(default_factory=dict)
    model_calls: Iterator[int] = field(default_factory=itertools.count)
    detached_graphs: WeakKeyDictionary[Any, tuple[int, int]] = field(default_factory=WeakKeyDictionary)

    def __post_init__(self) -> None:
        self.expected: list[CallRecord] = list(self.run.recorded.get(self.place, {}).values())

    def ancestors(self) -> Iterator["Frame"]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    def inner(self, call: CallRecord, target: Any, slot: Slot | None = None) -> "Frame":
        path = self.path if call.kind == CallKind.NODE else (*self.path, call.name)
        return Frame(
            self.run,
            call.key,
            self,
            path,
            self.node,
            self.state,
            self.loop,
            target,
            is_action=not call.repeatable,
            slot=slot,
            call=call,
            superstep=self.superstep,
            member=self.member,
            send=self.send,
        )

    def entered(self, context: Context) -> Context:
        context = context.copy()
        context.run(current.set, self)
        return context

    @property
    def inside_action(self) -> bool:
        if self.container:
            return False
        return self.is_action or (self.parent is not None and self.parent.inside_action)

    def key_for(self, call_digest: str, tool_call_id: str = "") -> str:
        """Name a call by its place, what it is, and how many like it came before."""
        # The same call again after a failure is a mechanical retry, not a new occurrence.
        if key := self.failed.key_to_retry(call_digest, tool_call_id):
            self.taken.add(key)
            return key
        # Identical calls made side by side can arrive in any order; their ids break the tie.
        twins = (
            row.key for row in self.expected if (row.digest, row.tool_call_id) == (call_digest, tool_call_id)
        )
        fresh = (digest(self.place, call_digest, occurrence) for occurrence in itertools.count())
        key = next(key for key in itertools.chain(twins, fresh) if key not in self.taken)
        self.taken.add(key)
        return key

    def release_key(self, key: str) -> None:
        """Free the key of a call that is about to be retried, so that the retry is the same call."""
        self.taken.discard(key)
        self.taken_before.add(key)
        self.failed.forget(key)

    def number_child(self, kind: str, name: Any, given: Any) -> int:
        """Return a stable index for a subgraph or `@task` call. Each `kind` is numbered separately."""
        place = digest(self.place, kind)
        children = self.children.setdefault(kind, Children(place, self.run.children[place]))
        try:
            number, new = children.number(name, given)
        except AmbiguousSubgraph:
            self.unwind(Problem(ProblemKind.REPLAY_DIVERGED, because("branches_ambiguous", node=self.node)))
        if new:
            self.run.notify(messages.ChildNumbered(new))
        return number

    def unmatched_actions(self) -> list[CallRecord]:
        """Return the actions that the same code made here in an earlier run, and has not made again yet."""
        own = (row for row in self.expected if row.code == self.run.code)
        return [row for row in own if row.has_effect and row.key not in self.taken]

    @property
    def halted(self) -> bool:
        """A pause or a drain lets an action finish, with the calls inside it."""
        return not self.run.phase.allows_call(inside_action=self.inside_action)

    def check_open(self) -> None:
        if self.latched or self.halted:
            self.unwind()

    def latch(self) -> None:
        self.latched = self.run.unwound = True
        self.run.waits.recheck()

    def cut_short(self) -> None:
        """Its code has stopped waiting for something. A time-out must not count the time that a person took."""
        if self.waited:
            self.gave_up = self.run.waits.timed_out = True
            self.latch()

    def unwind(self, problem: Problem | None = None) -> NoReturn:
        if problem:
            self.run.halt(problem)
        self.latch()
        raise Pause

    def pause(self) -> NoReturn:
        """Like `unwind`, for use inside `calling`, which latches the frame once parallel calls have arrived."""
        self.run.unwound = True
        raise Pause

    async def wait_for_decision(self, slot: Slot, *, must_unwind: bool = False) -> None:
        """For use inside `calling`."""
        if must_unwind or not await self.run.waits.wait(self, slot):
            self.pause()

    async def request(self, message: Request[R], slot: Slot) -> R:
        """Ask the worker about a call of this frame, which is unwound if no call may start."""
        while True:
            self.check_open()
            try:
                return await self.run.request(message)
            except Pause:
                self.unwind()
            except OverBudget:
                await self.wait_for_decision(slot)

    @asynccontextmanager
    async def calling(self) -> AsyncIterator[Slot]:
        """Hold a slot while a call passes its gate. On a pause, first wait for parallel calls to arrive."""
        if self.waited and self.run.waits.has_moved_on(self):
            self.cut_short()
        slot = self.run.branches.acquire(self.slot, is_call=True)
        self.calls_in_flight += 1
        try:
            try:
                self._calls_queued += 1
                if not slot.granted.done():
                    await asyncio.wrap_future(slot.granted)
                self._calls_queued -= 1
                yield slot
            finally:
                self.run.branches.release(slot)
                self.calls_in_flight -= 1
        except Pause:
            for _ in range(0 if self.latched else 20):
                await asyncio.sleep(PAUSE_DELAY_SECONDS)
                if not self._calls_queued:
                    break
            self.latch()
            raise

    def ask(self, question: Interrupted | AtBreakpoint, raised: Any = None) -> None:
        if self.run.original:
            self.run.halt(self.run.original.unanswered(self.node))
        else:
            outermost = [each.node_id for each in self.ancestors() if each.node_id][-1:]
            self.run.notify(replace(question, top_node_id="".join(outermost)))
        for each in self.ancestors():
            each.has_asked = True
            each.asked += [raised] if raised else []
        self.latch()

    @property
    def awaits_answer(self) -> bool:
        return self.interrupts > len(self.answers())

    def answers(self) -> list[Any]:
        """Return what people answered to this frame's `interrupt()` calls, in order."""
        keys = ((self.place, position) for position in itertools.count())
        return [self.run.answers[key] for key in itertools.takewhile(self.run.answers.__contains__, keys)]

    def end(self, error: BaseException | None) -> None:
        """Note how the frame's code ended. Afterwards `latched` says whether it paused."""
        if isinstance(error, BaseExceptionGroup):
            error = next((each for each in error.exceptions if isinstance(each, GraphInterrupt)), error)
        self.ended = True
        for close in self.open_calls.copy():
            close(self.latched or isinstance(error, Pause | GraphInterrupt))
        if isinstance(error, asyncio.CancelledError | TimeoutError):
            self.cut_short()
        if (
            isinstance(error, GraphInterrupt)
            and error.args
            and error.args[0]
            and self.awaits_answer
            and not self.latched
        ):
            asked = error.args[0][0]
            value, schema = to_masked_json([asked.value, getattr(asked, "response_schema", None)])
            self.ask(Interrupted(self.node, self.place, len(self.answers()), value, schema, asked.id), asked)
        elif isinstance(error, Pause) or (self.waited and self.run.waits.any_inside(self)):
            self.latch()
        elif error is None and not self.latched and self.run.original:
            made = self.taken | self.taken_before
            left = [row.key for row in self.expected if row.key not in made]
            if problem := self.run.original.unused(left, self.node):
                self.run.halt(problem)
                self.latch()
        elif error is None and not self.latched and not self.calls_in_flight:
            for row in self.unmatched_actions():
                if row.status == CallStatus.APPROVED and row.key not in self.taken_before:
                    cause = because("approved_call_not_made", tool=row.name)
                    self.run.halt(Problem(ProblemKind.REPLAY_DIVERGED, cause))
                    self.latch()
        # A node that failed may be tried again, and a call that failed is settled.
        failed_call = self.call and isinstance(error, Exception) and not isinstance(error, GraphInterrupt)
        if not self.latched and (error is None or isinstance(error, ParentCommand) or failed_call):
            self.run.leave(self.place)


def require_frame() -> Frame:
    if frame := current.get():
        return frame
    raise RuntimeError(
        "This call was refused because it belongs to no task. Calls are not allowed while a graph is imported "
        "or built, and a thread must be started with contextvars.copy_context().run or LangChain's "
        "ContextThreadPoolExecutor."
    )


async def await_gate(gate: Future[Outcome], frame: Frame | None = None) -> Any:
    """The gate goes on if the graph's code stops waiting for it, and the frame learns of that."""
    try:
        return await shielded(gate)
    except asyncio.CancelledError:
        (frame or require_frame()).cut_short()
        raise
