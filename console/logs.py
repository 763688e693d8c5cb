"""Log formatters that redact, and a filter for repeated messages."""

import json
import logging
import re
import sys
import threading
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from console.policy.redaction import Redactor, Settings
from console.protocol.log_records import extra_of
from console.protocol.secrets import mask
from console.protocol.task_context import running_task
from console.protocol.values import as_text, to_masked_json

REPEAT_INTERVAL_SECONDS = 60
MAX_CHARACTERS = 50_000  # Of one text in the log.
_MAX_TRACKED_MESSAGES = 1000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

redaction_settings = Settings()  # The settings as this process last read them from the database.


def _task_of(record: logging.LogRecord) -> UUID | None:
    """Return the task whose graph is running, or else the one in the arguments of a `console` log call."""
    args = record.args if str(record.name).startswith("console.") and isinstance(record.args, tuple) else ()
    return running_task.get() or next((each for each in args if isinstance(each, UUID)), None)


def _repair_record(record: logging.LogRecord) -> logging.LogRecord:
    """Replace a malformed record, since logging's own error report would print its arguments unredacted."""
    try:
        record.getMessage()
    except Exception:
        message = f"A malformed log call: {record.msg!r} with {record.args!r}"
        return logging.makeLogRecord(vars(record) | {"msg": message, "args": None})
    return record


def _redacted(text: str, redactor: Redactor) -> str:
    if len(text) <= MAX_CHARACTERS:
        return redactor.text(text)
    return f"{redactor.beginning(mask(text)[:MAX_CHARACTERS])}… [cut from {len(text):,} characters]"


def _redacted_extra(extra: dict[str, Any], redactor: Redactor) -> Any:
    text = as_text(data := to_masked_json(extra))
    return redactor(data) if len(text) <= MAX_CHARACTERS else {"cut": _redacted(text, redactor)}


class SafeFormatter(logging.Formatter):
    """Hides secrets and personal data, and stops untrusted text forging log lines or terminal escapes."""

    def format(self, record: logging.LogRecord) -> str:
        text = _redacted(super().format(_repair_record(record)), Redactor(redaction_settings))
        text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
        return text.replace("\n", "\n    ")

    def formatMessage(self, record: logging.LogRecord) -> str:
        text, task = super().formatMessage(record), running_task.get()
        if task and str(task) not in text:
            text += f" [task {task}]"
        if repeats := getattr(record, "repeats", 0):
            text += f" [{repeats} repeats were left out]"
        return text

    def formatException(self, info: Any) -> str:
        redis = sys.modules.get("redis.exceptions")  # A process that has not imported it has no such error.
        if isinstance(info[1], (getattr(redis, "ConnectionError", ()), getattr(redis, "TimeoutError", ()))):
            return f"Redis does not answer: {info[1]}"  # The traceback would add nothing.
        return super().formatException(info)


class JsonFormatter(SafeFormatter):
    """Writes one JSON object per line, with whatever the caller gave as `extra`."""

    def format(self, record: logging.LogRecord) -> str:
        redactor = Redactor(redaction_settings)
        extra = extra_of(record)
        exception = self.formatException(record.exc_info) if record.exc_info else record.exc_text
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": _redacted(_repair_record(record).getMessage(), redactor),
            "task_id": (task := _task_of(record)) and str(task),
            "exception": exception and _redacted(exception, redactor),
            "repeats": extra.pop("repeats", 0),
            "extra": _redacted_extra(extra, redactor),
        }
        return json.dumps({key: value for key, value in line.items() if value or key == "message"})


class RepeatFilter(logging.Filter):
    """Passes the same warning or error once a minute. In an outage, every retry and probe would log it."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._last_logged: dict[int, tuple[float, int]] = {}  # (time, repeats suppressed since)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if record.name == "django.request" and getattr(record, "status_code", None) == 503:
            return False  # It names only the path. The cause is logged where it is found.
        try:
            cause = repr(record.exc_info[1]) if record.exc_info else record.exc_text
            key = hash((record.name, record.getMessage(), cause, running_task.get()))
        except Exception:
            return True  # The formatter reports a malformed call; raised here, it would break its caller.
        with self._lock:
            at, repeats = self._last_logged.pop(key, (float("-inf"), 0))
            passes = not 0 <= record.created - at < REPEAT_INTERVAL_SECONDS
            self._last_logged[key] = (record.created, 0) if passes else (at, repeats + 1)
            if len(self._last_logged) > _MAX_TRACKED_MESSAGES:
                del self._last_logged[next(iter(self._last_logged))]
        record.repeats = repeats
        return passes
