"""Deadlines on calls to PostgreSQL, kept by the client.

A proxy can acknowledge every packet and forward none, and then no time-out of TCP's or of the server's ever
fires. A deadline is for one call: a statement, a commit, or the pool's check of a connection. Unless a process
sets one there is none, so a migration or a restore takes as long as it needs.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.errors import _WaitTimeout

_CANCEL_SECONDS = 1


class _ThisThread(threading.local):
    seconds: float | None = None


_default_seconds: float | None = None
_this_thread = _ThisThread()


def set_default_deadline(seconds: float | None) -> None:
    """For every thread of this process that has none of its own."""
    global _default_seconds
    _default_seconds = seconds


def set_thread_deadline(seconds: float | None) -> None:
    """For the calling thread. None returns it to the default."""
    _this_thread.seconds = seconds


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """For each call that this thread makes inside the block."""
    before, _this_thread.seconds = _this_thread.seconds, seconds
    try:
        yield
    finally:
        _this_thread.seconds = before


class DeadlineConnection(psycopg.Connection[Any]):
    """Past the deadline it fails like a connection that was cut: a commit may or may not have happened."""

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        """psycopg does all its waiting for the server here."""
        seconds = _this_thread.seconds or _default_seconds
        if not seconds or "timeout" in options:
            return super().wait(gen, *args, **options)
        options["timeout"] = seconds
        try:
            return super().wait(gen, *args, **options)
        except _WaitTimeout:
            # A server that waits for a lock does not notice its client leave, so each retry would use up one
            # more of its connections.
            with suppress(psycopg.Error):
                self.cancel_safe(timeout=_CANCEL_SECONDS)
            self.close()
            raise psycopg.OperationalError(f"The database did not answer within {seconds:g} s.") from None
