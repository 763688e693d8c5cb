"""Connects one run to its runner: each message goes to the part of the worker that handles it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from console.actions.tasks.crashes import Crash
from console.actions.tasks.transactions import record_limit
from console.policy.lifecycle import REQUEUE
from console.protocol import messages
from console.protocol.causes import because
from console.protocol.doubt import describe_error
from console.protocol.messages import Finished, Message, StartRun
from console.protocol.phases import Phase
from console.worker.action_gate import ActionGate
from console.worker.loop import worker_loop
from console.worker.model_gate import ModelGate
from console.worker.run import OverBudget, Run, Stopped
from console.worker.steps import Steps, stop_for
from console.worker.storage import history, store
from console.worker.storage.checkpoints import Checkpoints
from console.worker.storage.large_values import LargeValues

logger = logging.getLogger(__name__)

Send = Callable[[Message, int], None]  # Takes the number of the request that it answers, or 0.


class Session:
    """It lasts from `StartRun` or `Resume` until the runner says `Finished`, or the worker stops waiting for that."""

    def __init__(self, number: int, run: Run, start: StartRun, send: Send, *, trusted: bool) -> None:
        self.number, self.run, self.start = number, run, start
        self._send, self._state = send, start.state
        self.parked_at: float | None = None
        self.ended: asyncio.Future[Finished | Crash | None] = worker_loop().create_future()
        self.active_at = time.monotonic()  # When its code last had something to do.
        self.actions = actions = ActionGate(run, trusted=trusted)
        self.models = models = ModelGate(run, actions, trusted=trusted)
        self._reported_stuck = False
        self._requests = 0  # That have no reply yet.
        self._steps = steps = Steps(run, start)
        checkpoints, large_values = Checkpoints(run), LargeValues(run)
        self._handlers: dict[type[Message], Callable[[Any], Awaitable[Message] | None]] = {
            messages.Halt: self._halt,
            messages.Finished: self._finished,
            messages.CheckLease: self._check_lease,
            messages.CountPending: self._count_pending,
            messages.BeginStep: steps.begin_step,
            messages.GraphBuilt: steps.graph_built,
            messages.NodeStarted: steps.node_started,
            messages.NodeEnded: steps.node_ended,
            messages.Interrupted: steps.interrupted,
            messages.AtBreakpoint: steps.at_breakpoint,
            messages.CustomEvent: steps.custom_event,
            messages.StreamPart: steps.stream_part,
            messages.ChildNumbered: steps.child_numbered,
            messages.CountersChanged: steps.counters_changed,
            messages.AttemptForgotten: steps.attempt_forgotten,
            messages.ActionsMissed: steps.actions_missed,
            messages.BeginAction: actions.begin,
            messages.FinishAction: actions.finish,
            messages.FailAction: actions.fail,
            messages.SuspendAction: actions.suspend,
            messages.ActionSlow: actions.slow,
            messages.FindRule: actions.find_rule,
            messages.FindCounterparts: actions.find_counterparts,
            messages.FellBack: actions.fell_back,
            messages.OfferTools: actions.offer_tools,
            messages.Touched: actions.touched,
            messages.BeginModelCall: models.begin,
            messages.Delta: models.stream,
            messages.FinishModelCall: models.finish,
            messages.FailModelCall: models.fail,
            messages.PutCheckpoint: checkpoints.put_checkpoint,
            messages.PutWrites: checkpoints.put_writes,
            messages.GetCheckpoint: checkpoints.get,
            messages.ListCheckpoints: checkpoints.search,
            messages.GetChannelHistories: checkpoints.channel_histories,
            messages.GetMessages: checkpoints.stored_messages,
            messages.GetAttachment: checkpoints.attachment,
            messages.ValuePiece: large_values.add_piece,
            messages.KeepValue: large_values.keep,
            messages.GetValue: checkpoints.large_value,
            messages.GetEarlierTurns: lambda request: history.earlier_turns(run, request),
            messages.UseStore: lambda request: store.use_store(run, start.about, request),
        }
        run.on_change = self.send_state

    @property
    def may_be_acting(self) -> bool:
        """Whether an action has started, or a request that could start one is open."""
        return self.actions.acting or self._requests > 0

    def resume(self, parked: "Session") -> None:
        """Take over the run that an earlier session left waiting."""
        self.run.enqueue(lambda task: setattr(task, "kept", False))
        self.run.lease.cache.continue_from(parked.run.lease.cache)
        self._steps.resume(parked._steps)
        self.actions.resume(parked.actions, time.monotonic() - (parked.parked_at or 0))
        self._state, self.run.must_keep = parked._state, parked.run.must_keep
        self.send_state()
        self._send(messages.Resume(), 0)

    def let_go(self) -> None:
        self._send(replace(self._state, phase=Phase.CLOSED), 0)

    def receive(self, message: Message, request: int) -> None:
        if not isinstance(message, messages.Delta | messages.ActionSlow):
            self.active_at = time.monotonic()
        try:
            reply = self._handlers[type(message)](message)
        except Exception as error:
            return self.reject(error, request)
        if reply is not None:
            self._requests += 1
            self.run.launch(self._reply(reply, request))
        elif request:
            self._send(messages.Done(), request)

    def reject(self, error: Exception, request: int) -> None:
        """What follows a message that could not be handled might rely on it, so the task fails."""
        logger.warning("Task %s sent a message that could not be handled: %r", self.run.task.pk, error)
        self.run.fail_to_record(error)
        if request:
            self._send(messages.Stopped(), request)

    def end(self, how: Finished | Crash | None) -> None:
        if not self.ended.done():
            self.ended.set_result(how)
        if isinstance(how, Finished):
            self.run.on_change = lambda: None

    def report_stuck(self) -> None:
        """Say on the task's page, once, that its code seems to hold the runner."""
        if not self._reported_stuck:
            self._reported_stuck = True
            self.run.enqueue(lambda task: record_limit(task, "runner", because("runner_held_up")))

    def send_state(self) -> None:
        if (state := self.run.state) != self._state:
            self._state = state
            self._send(state, 0)

    async def _reply(self, pending: Awaitable[Message], request: int) -> None:
        try:
            reply = await pending
        except Stopped:
            reply = messages.Stopped()
        except OverBudget:
            reply = messages.OverBudget()
        except Exception as error:
            logger.warning("A request of task %s was refused", self.run.task.pk, exc_info=error)
            reply = messages.Refused(describe_error(error))
        self._requests -= 1
        self.active_at = time.monotonic()
        self.send_state()
        if request:
            self._send(reply, request)

    def _finished(self, finished: Finished) -> None:
        if finished.result == "waiting":
            if self._requests or self.models.awaits_reply:
                raise ValueError("A run cannot wait while it has calls in flight.")
            self.parked_at = time.monotonic()
            self.actions.park(finished.containers)
            self._steps.park()
        self.end(finished)

    async def _count_pending(self, request: messages.CountPending) -> messages.Pending:
        return messages.Pending(await self.run.read(self.run.task.approvals.pending().count))

    def _halt(self, halt: messages.Halt) -> None:
        self._state = replace(self._state, phase=max(self._state.phase, halt.phase))
        stop = stop_for(halt.problem, self.run.task) if halt.problem else None
        # Behind the requests that were read with it and came first, whose handlers have yet to start.
        worker_loop().call_soon(self.run.advance, halt.phase, stop)

    async def _check_lease(self, request: messages.CheckLease) -> messages.Lease:
        if self.run.phase >= Phase.UNRECORDED or (seconds := self.run.lease_seconds_left) <= 0:
            self.run.advance(Phase.ABORTED, REQUEUE)
            raise Stopped
        return messages.Lease(seconds)
