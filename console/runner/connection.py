"""The runner's end of the socket."""

import asyncio
import itertools
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from contextvars import Context

from pydantic import ValidationError

from ..protocol import framing
from ..protocol.causes import because
from ..protocol.framing import Envelope
from ..protocol.messages import Finished, Message, Refused
from ..protocol.records import Problem, ProblemKind
from .loops import gate_loop

_FLUSH_SECONDS = 0.01


class Connection:
    """Any thread may send. A send blocks while the worker is not reading."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._reader = sock.makefile("rb", buffering=1 << 16)
        self._sending = threading.RLock()  # A finalizer may print while this thread holds it.
        self._unsent: list[bytes] = []
        self._flush_is_due = False
        self.disowned = False
        self._requests = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Message]] = {}

    def disown(self) -> None:
        """For a forked child, which would send the parent's unsent messages a second time."""
        if not self.disowned:
            self.disowned, self._unsent, self._sending = True, [], threading.RLock()
            os.close(self._socket.detach())

    def send(self, message: Message, run: int = 0, request: int = 0) -> None:
        data = Envelope(message, run, request).encode()
        with self._sending:
            self._unsent.append(data)
            self._flush()

    def send_soon(self, message: Message, run: int) -> None:
        """Send it with the next message, or in a moment. Waking the worker for each would cost it more."""
        data = Envelope(message, run).encode()
        with self._sending:
            self._unsent.append(data)
            if not self._flush_is_due:
                self._flush_is_due, loop = True, gate_loop()
                loop.call_soon_threadsafe(
                    loop.call_later, _FLUSH_SECONDS, self._flush_late, context=Context()
                )

    async def request(self, message: Message, run: int) -> Message:
        """Call it on the gate loop."""
        number = next(self._requests) % (2**32 - 1) + 1
        reply = self._replies[number] = gate_loop().create_future()
        try:
            self.send(message, run, number)
            return await reply
        finally:
            del self._replies[number]

    def receive(self) -> Iterator[Envelope]:
        """Yield all but the replies, until the worker is gone."""
        with suppress(ConnectionError):
            while len(start := self._reader.read(framing.HEADER.size)) == framing.HEADER.size:
                header = framing.read_header(start)
                if len(body := self._reader.read(header.size)) < header.size:
                    return
                try:
                    envelope = framing.decode(header, body)
                except ValidationError as error:  # Such as a value that is nested too deeply.
                    problem = error.errors()[0]["msg"]
                    if not header.request:
                        cause = because("message_unreadable", problem=problem)
                        self.send(Finished(Problem(ProblemKind.ERROR, cause)), header.run)
                        continue
                    envelope = Envelope(
                        Refused(f"The runner could not read a message: {problem}"), header.run, header.request
                    )
                if envelope.request:
                    gate_loop().call_soon_threadsafe(
                        self._replies[envelope.request].set_result, envelope.message
                    )
                else:
                    yield envelope

    def _flush_late(self) -> None:
        with self._sending:
            self._flush_is_due = False
            self._flush()

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent:
            with suppress(OSError):  # The worker is gone, which `receive` notices.
                self._socket.sendall(b"".join(unsent))
