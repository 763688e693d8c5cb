"""Finds out whether the database can be written, by writing to it."""

import logging
import math
import shutil
import threading
import time
from contextlib import closing

from django.conf import settings
from django.db import Error, connection

from console.db.deadlines import deadline
from console.db.errors import reconnect

CACHE_SECONDS = 5
TIMEOUT_SECONDS = 1.5
# Changing a row reuses space, and so still works on a full disk. The check also asks for this much more.
_SPARE_KB = 256

# The one row is updated in place, so the table does not grow. It must change, or SQLite would write nothing.
_WRITE = """INSERT INTO console_tallymark (id, event, gaps, at) VALUES (3, 0, '[]', CURRENT_TIMESTAMP)
    ON CONFLICT (id) DO UPDATE SET event = console_tallymark.event + 1"""
# Rows that outgrow work_mem go to a temporary file, which needs no privilege and leaves nothing to vacuum.
_FILL_TEMPORARY_FILE = f"""SET LOCAL work_mem = '64kB';
    SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[{_SPARE_KB}]))"""

logger = logging.getLogger(__name__)

_lock = threading.Lock()
_checked_at, _writable = -math.inf, False


def database_is_writable() -> bool:
    """Anyone can ask through /readyz, so a process checks at most once in `CACHE_SECONDS`."""
    global _checked_at, _writable
    with _lock:
        if time.monotonic() - _checked_at >= CACHE_SECONDS:
            _writable, _checked_at = _try_writing(), time.monotonic()
        return _writable


def _try_writing() -> bool:
    try:
        with connection.wrap_database_errors, deadline(TIMEOUT_SECONDS):
            connection.ensure_connection()
            if connection.vendor == "postgresql":
                # Statements that are sent together are one transaction, so no lock waits on this process.
                connection.connection.execute(f"{_FILL_TEMPORARY_FILE}; {_WRITE}", prepare=False)
            else:
                _write_to_sqlite()
    except (Error, OSError) as error:
        logger.warning("The database cannot be written: %s", error)
        if not connection.in_atomic_block:
            reconnect()
        return False
    return True


def _write_to_sqlite() -> None:
    if shutil.disk_usage(settings.HOME).free < _SPARE_KB * 1024:
        raise OSError("its disk is full")
    with closing(connection.connection.cursor()) as cursor:
        (usual_timeout,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {TIMEOUT_SECONDS * 1000:.0f}")
        try:
            cursor.execute(_WRITE)
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual_timeout}")
