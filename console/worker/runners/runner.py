"""The worker's end of one runner's socket. It trusts nothing that arrives."""

import asyncio
import itertools
import logging
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from uuid import UUID

from pydantic import ValidationError

from console.actions.ledger.late_calls import check_late_call
from console.protocol import framing, messages
from console.protocol.doubt import describe_error
from console.protocol.framing import Envelope, Header, ProtocolError
from console.protocol.messages import Answer, Inquiry, Message, StartRun
from console.protocol.records import GraphContents
from console.worker import read_pool
from console.worker.action_gate import without_privileges
from console.worker.call_records import call_of
from console.worker.loop import worker_loop
from console.worker.run import Run
from console.worker.runners.inquiry import OpenInquiry
from console.worker.runners.output_log import OutputLog
from console.worker.session import Session

logger = logging.getLogger(__name__)

PING_SECONDS = 0.5
_STUCK_PINGS = 5
_INQUIRY_SECONDS = 30


class Runner:
    """Use it on the worker's loop. Time is counted in pings, so that a worker that was frozen blames no runner."""

    def __init__(self, name: str, *, trusted: bool) -> None:
        self.name, self.trusted = name, trusted
        self.output = OutputLog(name)
        self.sessions: dict[int, Session] = {}  # By the run's number.
        self.parked: dict[int, Session] = {}  # Likewise, of the runs that wait for a person.
        self._inquiries: dict[int, OpenInquiry] = {}  # Likewise.
        self.loaded: asyncio.Future[messages.Loaded | None] = worker_loop().create_future()
        self.silent_pings = 0  # In a row, that got no answer.
        self.idle_pings = 0  # In a row, while it had no run.
        self.overdue = False  # Code still runs that has timed out, or whose run has ended.
        self.cpu_seconds = 0.0
        self._blocked_pings = 0  # In a row, that found its graphs' event loop blocked.
        self._blocked_by: UUID | None = None
        self._numbers, self._last_number = itertools.count(1), 0
        self._agents: set[int] = set()  # Whose tasks it has run.
        self._late_checks: set[asyncio.Task[None]] = set()
        self._recent_tasks: deque[UUID] = deque(maxlen=1000)  # Their threads may still print.

    async def connect(self, sock: socket.socket) -> None:
        self._reader, self._writer = await asyncio.open_connection(sock=sock, limit=1 << 20)

    @property
    def disconnected(self) -> bool:
        return self._writer.is_closing()

    @property
    def has_run_a_task(self) -> bool:
        return bool(self._agents)

    @property
    def silent(self) -> bool:
        return self.silent_pings > _STUCK_PINGS

    @property
    def stuck(self) -> bool:
        return self.silent or self._blocked_pings >= _STUCK_PINGS

    @property
    def graphs(self) -> dict[str, GraphContents | str]:
        loaded = self.loaded.result() if self.loaded.done() else None
        return loaded.graphs if loaded else {}

    def fingerprint_of(self, graph: str) -> str:
        return found.fingerprint if isinstance(found := self.graphs.get(graph), GraphContents) else ""

    def suspect(self) -> Session | None:
        """Return the run that is most likely why this runner is stuck or gone."""

        def likelihood(session: Session) -> tuple[bool, bool, float]:
            return session.run.task.pk == self._blocked_by, not session.models.awaits_reply, session.active_at

        return max(self.sessions.values(), key=likelihood, default=None)

    async def run(self, run: Run, start: StartRun) -> Session:
        """Return the session once it has ended."""
        number = self._last_number = next(self._numbers)
        self._recent_tasks.append(run.task.pk)
        self._agents.add(run.task.agent_id)
        with self._session(number, run, start) as session:
            self.send(start, number)
            session.send_state()
            await session.ended
        return session

    async def resume(self, run: Run, parked: Session) -> Session:
        del self.parked[parked.number]
        with self._session(parked.number, run, parked.start) as session:
            session.resume(parked)
            await session.ended
        return session

    async def ask(self, inquiry: Inquiry) -> Answer:
        number = self._last_number = next(self._numbers)
        opened = OpenInquiry(inquiry, lambda message, request: self.send(message, number, request))
        self._inquiries[number] = opened
        try:
            self.send(inquiry, number)
            return await asyncio.wait_for(opened.answer, _INQUIRY_SECONDS)
        except TimeoutError:
            return Answer("The project's runner did not answer in time. Try again.", 503)
        except ValueError as error:
            return Answer(str(error), 413)
        finally:
            del self._inquiries[number]

    def end_inquiries(self, why: str) -> None:
        for opened in self._inquiries.values():
            opened.end(Answer(why, 503))

    def let_go(self, parked: Session) -> None:
        if self.parked.pop(parked.number, None):
            parked.let_go()

    @contextmanager
    def _session(self, number: int, run: Run, start: StartRun) -> Iterator[Session]:
        def send(message: Message, request: int) -> None:
            self.send(message, number, request)

        self.sessions[number], self.idle_pings = Session(number, run, start, send, trusted=self.trusted), 0
        try:
            yield self.sessions[number]
        finally:
            del self.sessions[number]

    def send(self, message: Message, run: int = 0, request: int = 0) -> None:
        try:
            data = Envelope(message, run, request).encode()
        except ValueError as error:
            if not request:
                raise
            data = Envelope(messages.Refused(str(error)), run, request).encode()
        if not self.disconnected:
            self._writer.write(data)

    def ping(self) -> None:
        self.idle_pings = 0 if self.sessions else self.idle_pings + 1
        self.silent_pings += 1
        self.output.report_dropped()
        # Pings that had piled up would be answered at once, and look like a block.
        if self.silent_pings == 1:
            self.send(messages.Ping())

    def disconnect(self) -> None:
        self._writer.transport.abort()

    async def receive(self) -> None:
        """Return when the socket closes. Raises `ProtocolError`."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                header = framing.read_header(await self._reader.readexactly(framing.HEADER.size))
                body = await self._reader.readexactly(header.size)
                (self._about_a_run if header.run else self._about_itself)(header, body)

    def _about_a_run(self, header: Header, body: bytes) -> None:
        session = self.sessions.get(header.run)
        if header.run > self._last_number:
            raise ProtocolError("It spoke of a run that it was not given.")
        if opened := self._inquiries.get(header.run):
            try:
                return opened.receive(framing.decode(header, body).message, header.request)
            except ValidationError as error:
                return opened.end(Answer(f"The runner's answer cannot be read. {_without_input(error)}", 500))
        if session is None or session.ended.done():
            if parked := self.parked.get(header.run):  # It speaks only to say that it has given up.
                self.let_go(parked)
            return self.send(messages.Stopped(), header.run, header.request) if header.request else None
        try:
            message = framing.decode(header, body).message
        except ValidationError as error:
            return session.reject(_without_input(error), header.request)
        session.receive(message, header.request)
        if session.parked_at is not None:
            self.parked[header.run] = session

    def _about_itself(self, header: Header, body: bytes) -> None:
        try:
            message = framing.decode(header, body).message
        except ValidationError as error:
            raise ProtocolError(str(_without_input(error))) from None
        match message:
            case messages.Pong():
                self.silent_pings, self.overdue, self._blocked_by = 0, message.overdue, message.blocked_by
                self._blocked_pings = self._blocked_pings + 1 if message.blocked else 0
                self.cpu_seconds = message.cpu_seconds
            case messages.Output():
                self.output.write(
                    message if message.task in self._recent_tasks else replace(message, task=None)
                )
            case messages.CheckLateCall() if message.agent_id in self._agents:
                self._late_checks.add(
                    check := worker_loop().create_task(self._check_late(message, header.request))
                )
                check.add_done_callback(self._late_checks.discard)
            case messages.Loaded() if not self.loaded.done():
                self.loaded.set_result(message)
            case _:
                raise ProtocolError(f"It sent {type(message).__name__} without a run.")

    async def _check_late(self, asked: messages.CheckLateCall, request: int) -> None:
        call, definition = call_of(asked.draft, trusted=False), without_privileges(asked.definition)
        try:
            refusal = await read_pool.call(
                lambda: check_late_call(asked.agent_id, asked.node, call, definition)
            )
        except Exception as error:
            refusal = f"The console could not be asked. {describe_error(error)}"
        if refusal:
            logger.warning("A late call of the node “%s” was refused. %s", asked.node, refusal)
        self.send(messages.Refused(refusal) if refusal else messages.Done(), request=request)


def _without_input(error: ValidationError) -> ValueError:
    first = error.errors()[0]
    return ValueError(f"{error.title}: {'.'.join(map(str, first['loc']))[:200]}: {first['msg']}")
