"""The state of one task on one worker, from claim to release."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine
from concurrent.futures import Future
from contextvars import Context
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from django.conf import settings
from django.utils import timezone

from console.actions.ledger.entries import mark_unmatched
from console.actions.tasks.leases import RENEWAL_SLACK, lease_of
from console.actions.tasks.transactions import record_event
from console.db.errors import UNREACHABLE
from console.models import Call, Child, Task, Version
from console.policy.doubt import describe_error
from console.policy.lifecycle import ENDED, REQUEUE, Reason, Status, Stop, failure
from console.runtime import read_pool
from console.runtime.branches import BranchLimiter
from console.runtime.commits import LeaseLost, commits
from console.runtime.earlier_actions import EarlierActions
from console.runtime.loops import Outcome, gate_loop
from console.runtime.replay_path import ReplayPath
from console.runtime.storage.serializer import Serializer
from console.tools.context import TaskContext

T = TypeVar("T")
logger = logging.getLogger(__name__)

# How long the outbox waits for a transaction that has to happen anyway. Longer if nobody is watching.
FLUSH_SECONDS = 0.05
UNWATCHED_FLUSH_SECONDS = 1.0


class Pause(BaseException):
    """Unwinds a node. It is no `Exception`, so that ordinary error handling lets it pass."""


@dataclass(frozen=True)
class Recorded:
    """What naming a call needs to know of a ledger row."""

    key: str
    kind: str
    name: str
    status: str
    digest: str
    tool_call_id: str
    position: int | None
    is_action: bool  # Also true if it contains one.
    code: str


class Run:
    """Writes that nothing waits for (events, checkpoints) gather in an outbox. Every transaction commits the
    outbox first, so whatever led to a call is durable by the time that the call starts."""

    serializer: Serializer
    about: TaskContext

    def __init__(self, task: Task) -> None:
        self.task = task  # As it was at the claim.
        self.lease = lease_of(task)
        self.renewed_at = time.monotonic()
        self.branches = BranchLimiter(task.agent.max_branches)
        self._clock_zero = time.monotonic() - task.running_seconds
        self.stop: Stop | None = None  # Set once no further call may start.
        self.paused = False  # Some node was unwound, so the graph is not finished, whatever it returns.
        self.watched = True  # False while the worker is busy and nobody follows this task.
        self.lost = False  # Nothing more may be written.
        self.aborted: asyncio.Future[None] = gate_loop().create_future()
        self.actions_in_flight: dict[str, asyncio.Event] = {}
        self.recorded: dict[str, dict[str, Recorded]] = defaultdict(dict)  # By place, then key.
        self.answers: dict[tuple[str, int], Any] = {}  # To the graph's questions, by place and position.
        self.supersteps: set[str] = set()
        self.earlier = EarlierActions()
        self.looping_nodes: Collection[str] = ()
        self.code = ""  # Differs between runs if the agent's code does.
        self.children: dict[str, list[Child]] = defaultdict(list)  # By place.
        self.frames: WeakValueDictionary[str, Any] = WeakValueDictionary()  # By LangGraph's id for a node.
        self.find_tool: Callable[[str], Any] = lambda name: None
        self.version = (not task.graph and task.version) or Version(graph=task.graph or task.agent.name)
        self.answered = False  # All that is left is to save memories.
        self.last_reply: Any = None  # From a model.
        self.has_model_notes = (
            False  # Some result was refused or annotated, in words that are for the model alone.
        )
        self.classed_nodes = set(task.agent.classed_nodes)
        self.original: ReplayPath | None = None  # Set for a replay.
        self.lease_abandoned = False  # The sweep counts it as lost, which limits the retries.
        self._outbox: list[Callable[[Task], object]] = []
        self._outbox_lock = threading.Lock()
        self._writing = asyncio.Lock()
        self._gates: set[Future[Outcome]] = set()

    def load(self) -> None:
        """Read what earlier runs of the task left. If it has a past, call this on a database thread."""
        task = self.task
        timed_by = task.origin if task.is_replay and task.origin else task
        lineage = [task, *task.lineage()]
        threads = tuple(each.thread_id for each in lineage)
        now = timed_by.started_at or timed_by.created_at
        self.about = TaskContext(task.pk, threads, task.agent_id, lineage[-1].requester_id, task.live, now)
        if self.task.is_replay and self.task.origin:
            self.original = ReplayPath(self.task, self.task.origin)
            calls = self.original.calls
            self.classed_nodes |= {call.name for call in calls if call.kind == Call.Kind.NODE}
        elif self.task.fence == 1:
            return
        else:
            calls = list(task.calls.defer("args", "result", "prompt"))
        for child in (self.original.task if self.original else task).children.all():
            self.children[child.place].append(child)
        for call in calls:
            self.remember(call)
            if call.kind == Call.Kind.QUESTION and call.status == Call.Status.ANSWERED:
                self.answers[call.place, call.position or 0] = call.value
        nodes_started = list(task.events.filter(kind="node.started").values_list("data", flat=True))
        self.supersteps = {data["superstep"] for data in nodes_started}
        if task.live:
            self.earlier = EarlierActions(calls, nodes_started)

    def leave(self, name: str) -> None:
        """Record the earlier actions that a finished call, node or superstep did not make again."""
        if missed := self.earlier.leave(name):
            self.enqueue(lambda task: mark_unmatched(task, missed))

    def remember(self, call: Call) -> None:
        self.has_model_notes |= (
            call.status == Call.Status.REFUSED or bool(call.warning) or call.edited_args is not None
        )
        if call.pk:
            self.recorded[call.place][call.key] = Recorded(
                call.key,
                call.kind,
                call.name,
                call.status,
                call.digest,
                call.tool_call_id,
                call.position,
                call.is_action or call.acted,
                call.code,
            )

    @property
    def lease_is_valid(self) -> bool:
        """False after a freeze or an outage long enough for another worker to have taken over."""
        return not self.lost and time.monotonic() - self.renewed_at < settings.LEASE_SECONDS

    @property
    def seconds(self) -> float:
        """The task's running time, earlier runs included."""
        return time.monotonic() - self._clock_zero

    def halt(self, stop: Stop) -> None:
        """Let no further call start. The first reason is kept, except that an end outranks a pause."""
        if self.stop is None or (stop.status in ENDED and self.stop.status not in ENDED):
            self.stop = stop

    def abort(self, stop: Stop = REQUEUE) -> None:
        """Halt, and give up on the graph, its model calls and its reads. Actions in flight still finish."""

        def announce() -> None:
            if not self.aborted.done():
                self.aborted.set_result(None)

        self.halt(stop)
        gate_loop().call_soon_threadsafe(announce)

    def apply_status(self, status: str) -> None:
        """Stop the run if a person has changed the task's status."""
        if status == Status.CANCELLED:
            self.abort()
        elif status != Status.RUNNING:
            self.halt(REQUEUE)

    def enqueue(self, write: Callable[[Task], object]) -> None:
        with self._outbox_lock:
            self._outbox.append(write)
            if len(self._outbox) == 1:
                loop = gate_loop()
                wait = FLUSH_SECONDS if self.watched else UNWATCHED_FLUSH_SECONDS
                loop.call_soon_threadsafe(
                    loop.call_later, wait, self._flush_if_pending, self._outbox, context=Context()
                )

    def record_event(self, kind: str, /, **data: Any) -> None:
        at = timezone.now()
        self.enqueue(lambda task: setattr(record_event(task, kind, **data), "at", at))

    async def write(self, change: Callable[[Task], T], *, rerun_on_lost_commit: bool = False) -> T:
        """Commit the outbox and `change` behind the fence. If that fails, the run is over: raises `Pause`.

        If a commit's acknowledgement is lost, nothing is written twice. With `rerun_on_lost_commit`,
        `change` runs again on top of its own writes, because what it returned may no longer hold.
        """
        async with self._writing:
            with self._outbox_lock:
                outbox, self._outbox = self._outbox, []
            if self.lost:
                raise Pause
            try:
                result, began = await commits().commit(
                    self.lease, self._apply_once(outbox, change, rerun_on_lost_commit)
                )
                self.renewed_at = max(self.renewed_at, began - settings.LEASE_SECONDS * RENEWAL_SLACK)
                return result
            except (LeaseLost, *UNREACHABLE) as error:
                logger.warning("Task %s is left to the sweep: %r", self.task.pk, error)
                stop, self.lease_abandoned = REQUEUE, True
            except Exception as error:
                logger.exception("Task %s could not be recorded", self.task.pk)
                stop = failure(Reason.ERROR, f"A step could not be recorded. {describe_error(error)}")
            if (
                self.stop and self.stop.status == Status.SUCCEEDED
            ):  # A task cannot succeed unless its result is stored.
                self.stop = None
            self.abort(stop)
            # The outbox is lost, so a later checkpoint or call would refer to rows that do not exist.
            self.lost = self.paused = True
            raise Pause

    async def read(self, query: Callable[[], T]) -> T:
        """Run a query, from any loop. In an outage, requeue the task and raise `Pause`."""
        try:
            return await read_pool.call(query)
        except UNREACHABLE as error:
            self.abort()
            raise Pause from error

    async def flush(self) -> None:
        if self._outbox or self._writing.locked():
            await self.write(lambda task: None)

    def launch(self, gate: Coroutine[Any, Any, Any]) -> Future[Outcome]:
        """Run a gate on the gate loop, from any thread. The run is not released before it ends."""

        async def run() -> Outcome:
            try:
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

    def _flush_if_pending(self, outbox: object) -> None:
        if self._outbox is outbox and not self.lost:
            self.launch(self.flush())

    def _apply_once(
        self, outbox: list[Callable[[Task], object]], change: Callable[[Task], T], rerun_on_lost_commit: bool
    ) -> Callable[[Task], T]:
        stamp, results = time.time_ns(), list[T]()

        def apply(task: Task) -> T:
            self.apply_status(task.status)
            self.task.agent, task.running_seconds = task.agent, self.seconds  # New limits apply from here on.
            if task.last_write == stamp:
                return change(task) if rerun_on_lost_commit else results[-1]
            for write in outbox:
                write(task)
            results.append(change(task))
            task.last_write = stamp
            return results[-1]

        return apply
