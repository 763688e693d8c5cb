"""What reaches the log, and in what form."""

import logging
import re
import threading
from typing import Any

from redis import exceptions as redis

from console.policy.redaction import Redactor, Settings

QUIET_SECONDS = 60
_MOST_REMEMBERED = 1000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

redaction = Settings()  # As this process last read them from the database.


class SafeFormatter(logging.Formatter):
    """Hides secrets and personal data, and keeps outside text from posing as a log line or steering a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        text = Redactor(redaction).text(super().format(record))
        text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
        return text.replace("\n", "\n    ")

    def formatMessage(self, record: logging.LogRecord) -> str:
        repeats = getattr(record, "repeats", 0)
        return super().formatMessage(record) + (f" [{repeats} repeats were left out]" if repeats else "")

    def formatException(self, info: Any) -> str:
        if isinstance(info[1], redis.ConnectionError | redis.TimeoutError):
            return f"Redis does not answer: {info[1]}"  # Where it was noticed tells nothing.
        return super().formatException(info)


class Unrepeated(logging.Filter):
    """Passes the same warning or error once a minute. In an outage, every retry and probe would log it."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._passed: dict[int, tuple[float, int]] = {}  # When, and how many were held back since.

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if record.name == "django.request" and getattr(record, "status_code", None) == 503:
            return False  # It names only the path. The cause is logged where it is found.
        try:
            key = hash((record.name, record.getMessage(), repr(record.exc_info and record.exc_info[1])))
        except Exception:
            return True  # The handler reports a malformed call; raised here, it would break its caller.
        with self._lock:
            at, repeats = self._passed.pop(key, (float("-inf"), 0))
            passes = not 0 <= record.created - at < QUIET_SECONDS
            self._passed[key] = (record.created, 0) if passes else (at, repeats + 1)
            if len(self._passed) > _MOST_REMEMBERED:
                del self._passed[next(iter(self._passed))]
        record.repeats = repeats
        return passes
