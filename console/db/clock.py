"""The database's time, which every process shares whatever its host's clock says.

Use `now()` in place of `timezone.now()`. A model's default is still the host's time, so pass `now()` for any
field that is later compared with another time.
"""

import math
import threading
import time
from datetime import UTC, datetime
from typing import Any

from django.db import connections
from django.utils import timezone

SYNC_SECONDS = 10
_FIRST_READINGS = 3  # One may be slow, and nothing earlier can correct it.

_offset: float | None = None  # The database's clock less this host's monotonic one.
_synced_at = -math.inf
_lock = threading.Lock()


def now() -> datetime:
    """Makes no query. SQLite shares this host's clock, which also stands in until the first connection."""
    return timezone.now() if _offset is None else datetime.fromtimestamp(time.monotonic() + _offset, UTC)


def sync_if_due(**signal: Any) -> None:
    """Runs whenever a thread takes a connection, and with a worker's heartbeat, whose threads keep theirs."""
    database = connections["default"]
    if database.vendor != "postgresql" or database.connection is None:
        return
    if time.monotonic() - _synced_at < SYNC_SECONDS:
        return
    with database.wrap_database_errors:
        for _ in range(_FIRST_READINGS if _offset is None else 1):
            asked = time.monotonic()
            reading = database.connection.execute("SELECT clock_timestamp()").fetchone()[0].timestamp()
            _correct(lowest=reading - time.monotonic(), highest=reading - asked)


def _correct(*, lowest: float, highest: float) -> None:
    """Move the offset only as far as a reading proves it wrong.

    So a slow answer does no harm, and `now()` neither runs ahead of the database nor jitters backwards.
    """
    global _offset, _synced_at
    with _lock:
        _offset = lowest if _offset is None else min(max(_offset, lowest), highest)
        _synced_at = time.monotonic()
