"""Sends what a project's code prints or logs to the worker's log, with the id of the task that it runs for."""

import io
import logging
import os
import sys
import threading
import traceback
from typing import Any

from ..protocol.log_records import extra_of
from ..protocol.messages import Output
from ..protocol.task_context import running_task
from ..protocol.values import mask_secrets, to_masked_json
from .connection import Connection

_MAX_CHARACTERS = 20_000  # Of one entry in the log.
_STDERR = 2


class _Lines(io.RawIOBase):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._local = threading.local()  # `print` writes a line in pieces.

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return _STDERR  # For a child process. The worker reads this too.

    def write(self, data: Any) -> int:
        *lines, self._local.rest = (getattr(self._local, "rest", b"") + bytes(data)).split(b"\n")
        for line in lines:
            self._send(line)
        if len(self._local.rest) > _MAX_CHARACTERS:
            self.flush()
        return len(data)

    def flush(self) -> None:
        rest, self._local.rest = getattr(self._local, "rest", b""), b""
        self._send(rest)

    def _send(self, line: bytes) -> None:
        if text := line.decode(errors="replace").rstrip():
            _send(self._connection, Output(running_task.get(), mask_secrets(text)[:_MAX_CHARACTERS]))


class _Handler(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = record.getMessage()
        except Exception:  # Logging's own report would print the arguments without their task.
            text = f"A malformed log call: {record.msg!r} with {record.args!r}"
        error = record.exc_info and record.exc_info[1]
        extra = to_masked_json(extra_of(record))
        level: Any = min(max(record.levelno // 10 * 10, logging.DEBUG), logging.CRITICAL)
        line = Output(
            running_task.get(),
            mask_secrets(text)[:_MAX_CHARACTERS],
            level,
            mask_secrets(str(record.name))[:200],
            mask_secrets("".join(traceback.format_exception(error)).strip())[-_MAX_CHARACTERS:]
            if error
            else "",
            extra if len(str(extra)) <= _MAX_CHARACTERS else {},
        )
        _send(self._connection, line)


def _send(connection: Connection, line: Output) -> None:
    if connection.disowned:
        os.write(_STDERR, f"{line.text}\n{line.exception}\n".encode(errors="backslashreplace"))
    else:
        connection.send(line)


def send_to_worker(connection: Connection, log_levels: dict[str, str]) -> None:
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_Lines(connection), "utf-8", "backslashreplace", write_through=True)  # type: ignore[type-var]
        for _ in range(2)
    )
    # Not on the root logger, where it would make a project's own `basicConfig` do nothing.
    logging.lastResort = _Handler(connection)
    for name, level in log_levels.items():
        logging.getLogger(name).setLevel(level)
