"""Receives a run's large values. Each is stored in a transaction of its own, so that no other write waits for it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context

from console.actions.tasks.large_values import keep_value
from console.db.errors import reconnect
from console.protocol import messages
from console.protocol.large_values import MAX_VALUE_BYTES, ValueTooLarge
from console.worker.commits import LeaseLost
from console.worker.read_pool import retrying
from console.worker.run import Run

# One, since a later message may count on an earlier one's content.
_writer = ThreadPoolExecutor(1, "values")


class LargeValues:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._content = bytearray()

    def add_piece(self, piece: messages.ValuePiece) -> None:
        if len(self._content) + len(piece.data) > MAX_VALUE_BYTES:
            self._content = bytearray()
            raise ValueTooLarge
        self._content += piece.data

    def keep(self, value: messages.KeepValue) -> None:
        content, self._content, run = self._content, bytearray(), self._run

        def store() -> None:
            try:
                is_held = keep_value(run.task, value.digest, content, state_only=value.state_only)
            finally:
                reconnect()  # A connection keeps the buffers of its largest statement.
            if not is_held:
                raise LeaseLost

        run.before_next_write(asyncio.wrap_future(_writer.submit(Context().run, retrying(store))))
