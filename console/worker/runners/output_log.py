"""Writes a runner's output to the worker's log, but never so much that the worker does nothing else."""

import logging
import threading
import time

from console.protocol.messages import Output
from console.protocol.task_context import running_task

logger = logging.getLogger(__name__)

LINES_PER_SECOND = 500
BURST_LINES = 5_000
_LINE_CHARACTERS = 200  # A longer entry counts as several lines, since redacting it costs as much.


class OutputLog:
    """Any thread may write."""

    def __init__(self, project: str) -> None:
        self._project = project
        self._lock = threading.Lock()
        self._allowed, self._counted_at, self._dropped = float(BURST_LINES), time.monotonic(), 0

    def write(self, line: Output) -> None:
        if not self._admit(
            1 + (len(line.text) + len(line.exception) + len(str(line.extra))) // _LINE_CHARACTERS
        ):
            return
        record = logging.LogRecord(line.logger or self._project, line.level, "", 0, line.text, None, None)
        record.exc_text = line.exception
        vars(record).update({key: value for key, value in line.extra.items() if not hasattr(record, key)})
        token = running_task.set(line.task)
        logger.handle(record)
        running_task.reset(token)

    def report_dropped(self) -> None:
        with self._lock:
            dropped, self._dropped = self._dropped, 0
        if dropped:
            logger.warning("%s: %d lines came too fast, and are left out.", self._project, dropped)

    def _admit(self, lines: int) -> bool:
        with self._lock:
            now = time.monotonic()
            self._allowed = min(BURST_LINES, self._allowed + (now - self._counted_at) * LINES_PER_SECOND)
            self._counted_at = now
            if admitted := self._allowed >= lines:
                self._allowed -= lines
            self._dropped += not admitted
            return admitted
