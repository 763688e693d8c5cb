import logging
from typing import Any

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def extra_of(record: logging.LogRecord) -> dict[str, Any]:
    """Return what the caller gave as `extra`."""
    return {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
