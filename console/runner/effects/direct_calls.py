"""Takes a request, a command or a mail through the gate that tool calls pass.

Such a call may stay open after its caller has gone on: a response is still streaming, or a process still runs.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from ...protocol.messages import ActionAdmission, CheckLateCall, Refused
from ...protocol.records import CallKind, CallStatus, Draft, ToolDefinition
from ...protocol.values import digest, mask_name, to_masked_json
from ..action_gate import Request, pass_gate
from ..connection import Connection
from ..frames import Frame, await_gate, current
from ..loops import Outcome, Start, Work, gate_loop, in_thread, on_graph_loop
from ..outcomes import Redacted
from ..run import CallRefused, Pause
from .callers import Caller, Place
from .credentials import Credentials

_connection: Connection


@dataclass(frozen=True)
class Open:
    """What `perform` returns if the call goes on. The caller gets `handle` at once."""

    handle: Any
    recording: Callable[[], Any]  # Returns the call's result, as far as it has come.
    is_unread: Callable[[], bool] = lambda: False  # Its outcome is known, and the caller has taken no more.


@dataclass(frozen=True)
class Answer:
    """What a person, or a trial run, gives in place of the result."""

    message: str
    value: Any


def set_connection(connection: Connection) -> None:
    global _connection
    _connection = connection


def draft_of(name: str, args: dict[str, Any], definition: ToolDefinition, *hidden: Any) -> Draft:
    """`args` have their credentials masked, so a call is the same one after its token has been renewed."""
    name = mask_name(name)
    return Draft(CallKind.TOOL, digest(name, args, *hidden), name, to_masked_json(args), via=definition.via)


@cache
def refusal_class(library_error: Any) -> type[Exception]:
    """Code that handles its client's errors handles a refusal too."""
    methods = {"__str__": CallRefused.__str__, "__reduce__": lambda error: (CallRefused, error.args)}
    return type(CallRefused.__name__, (CallRefused, library_error), methods)


class DirectCall:
    """`_ready` lets the caller go on. If the call is still open, `_end` lets the gate record it. Then `settled`."""

    def __init__(
        self,
        frame: Frame,
        draft: Draft,
        definition: ToolDefinition,
        credentials: Credentials,
        error_class: Any = PermissionError,
        display_value: Callable[[Any], Any] = to_masked_json,
    ) -> None:
        # Its digest does not tell whose credentials it has, so it is never cached.
        definition = replace(definition, personal=bool(credentials.found))
        self._frame, self._draft, self._definition = frame, draft, definition
        self._credentials, self._error_class, self._display_value = credentials, error_class, display_value
        frame.run.credentials.found |= credentials.found
        self.spent = False  # It cannot be made again unless its node runs again.
        self.settled: Future[Outcome]  # With the admission and the call's own outcome.
        self._ready, self._end = Future[Outcome](), Future[Outcome]()
        self._open: Open | None = None
        self._inner: Frame | None = None

    def begin(self, perform: Callable[[ActionAdmission], Any], start: Start) -> Future[Outcome]:
        """The future gives a result, an `Open`'s handle or an `Answer`. `perform` may return `Redacted`."""
        frame, blocks_loop, started = self._frame, start is in_thread and on_graph_loop(), Future[None]()

        def perform_once(admission: ActionAdmission) -> Any:
            _resolve(started, None)
            if self.spent and self._end.done():  # An idempotent call, which the gate would repeat.
                self._end.result().unwrap()
            return perform(admission)

        request = Request(
            self._draft,
            self._definition,
            None,
            perform_once,
            self._display_value,
            lambda context, function: self._start(start, context, function),
            copy_context(),
            may_wait=lambda: not (blocks_loop or self.spent),
            hide=self._credentials.in_error,
        )
        frame.admissions.add(started)
        started.add_done_callback(frame.admissions.discard)
        self.settled = frame.run.launch(pass_gate(frame, request))
        self.settled.add_done_callback(lambda _: _resolve(started, None))
        self.settled.add_done_callback(lambda gate: _resolve(self._ready, self._for_caller(gate.result())))
        return self._ready

    def run(self, perform: Callable[[ActionAdmission], Any]) -> Any:
        return self.begin(perform, in_thread).result().unwrap()

    async def wait_for(self, future: Future[Outcome]) -> Any:
        return await await_gate(future, self._frame)

    def finish(self, outcome: Outcome | None = None) -> Future[Outcome]:
        """End an open call, by default with what it has recorded. Any thread may, and the first one counts."""
        if not self._end.done():
            assert outcome or self._open
            _resolve(self._end, outcome or Outcome(self._open and self._open.recording()))
        self._frame.open_calls.discard(self._frame_ended)
        return self.settled

    def expect_reentry(self) -> None:
        if self._inner:
            self._inner.container = True

    def _start(self, start: Start, context: Context, function: Callable[[], Any]) -> Work:
        first = start(context, function)
        whole = replace(first, future=Future())

        def performed(future: Future[Outcome]) -> None:
            if future.cancelled():
                whole.future.cancel()
            elif isinstance((outcome := future.result()).value, Open):
                self._hand_over(context[current], outcome.value)
                self._end.add_done_callback(lambda end: _resolve(whole.future, end.result()))
            else:
                _resolve(whole.future, outcome)

        whole.future.add_done_callback(lambda future: future.cancelled() and first.future.cancel())
        first.future.add_done_callback(performed)
        return whole

    def _hand_over(self, inner: Any, opened: Open) -> None:
        self.spent, self._open, self._inner, inner.is_open = True, opened, inner, True
        self._frame.run.branches.release(inner.slot)  # It is the caller that works from here on.
        self._frame.open_calls.add(self._frame_ended)
        if self._frame.ended:
            self._frame_ended(self._frame.latched and self._frame.run.unwound)
        _resolve(self._ready, Outcome(opened.handle))

    def _frame_ended(self, paused: bool) -> None:
        is_cut_off = paused and not (self._open and self._open.is_unread())
        self.finish(Outcome(error=Pause()) if is_cut_off else None)

    def _for_caller(self, gate: Outcome) -> Outcome:
        if gate.error:
            return gate
        admission, outcome = gate.value
        if admission.call.status == CallStatus.REFUSED:
            # The ledger's words are for a model, which knows what it has called.
            why = admission.outcome.message.replace("this call", self._draft.name, 1)
            return Outcome(
                error=refusal_class(self._error_class)(why.replace("; do not try it again", "", 1))
            )
        if admission.call.status == CallStatus.ANSWERED:
            return Outcome(Answer(admission.outcome.text, admission.outcome.value))
        return Outcome(outcome.value.exact) if isinstance(outcome.value, Redacted) else outcome


def call_for(
    caller: Caller,
    name: str,
    describe: Callable[[], dict[str, Any]],
    definition: ToolDefinition,
    credentials: Credentials,
    error_class: Any = PermissionError,
) -> DirectCall | None:
    """For what may be an action. Return None if it is simply done."""
    if caller.place in (Place.TOOL, Place.OUTSIDE):
        caller.note(name, writes=True)
    elif caller.frame is None:
        check_late(caller, draft_of(name, describe(), definition), definition, error_class)
    else:
        return DirectCall(
            caller.frame, draft_of(name, describe(), definition), definition, credentials, error_class
        )
    return None


def check_late(caller: Caller, draft: Draft, definition: ToolDefinition, error_class: Any) -> None:
    """Raise unless the action may run unasked. It waits only for the worker, so it may hold up a loop."""
    require_live(caller, draft.name, error_class)
    assert caller.about
    asking = _connection.request(CheckLateCall(caller.about.agent_id, caller.node, draft, definition), 0)
    reply = Context().run(asyncio.run_coroutine_threadsafe, asking, gate_loop()).result()
    if isinstance(reply, Refused):
        raise refusal_class(error_class)(reply.error)


def require_live(caller: Caller, what: str, error_class: Any = PermissionError) -> None:
    if caller.about and not caller.about.live:
        raise refusal_class(error_class)(f"{what} was not carried out, since this task must perform nothing.")


def _resolve(future: Future[Any], value: Any) -> None:
    with suppress(InvalidStateError):
        future.set_result(value)
