"""Spares a connection that has just answered the pool's check, which is a round trip before every request."""

import select
import time
from typing import Any

from console.db.keepalives import KeepaliveConnection

TRUSTED_SECONDS = 1


class PooledConnection(KeepaliveConnection):
    _answered_at = float("-inf")

    def wait(self, *args: Any, **options: Any) -> Any:
        result = super().wait(*args, **options)
        self._answered_at = time.monotonic()
        return result

    def execute(self, query: Any, *args: Any, **options: Any) -> Any:
        """The check is an empty query. Django lets no other be chosen."""
        if query == "" and self._is_known_to_work():
            return self.cursor()
        return super().execute(query, *args, **options)

    def _is_known_to_work(self) -> bool:
        if self.closed or time.monotonic() - self._answered_at > TRUSTED_SECONDS:
            return False
        # An idle connection has something to read only if the server has ended it.
        poll = select.poll()
        poll.register(self.fileno(), select.POLLIN)
        return not poll.poll(0)
