"""Limits how many nodes and calls of one task run at once."""

import threading
from concurrent.futures import Future


class Slot:
    """One unit of concurrency. Its holder lends it to one inner node or call at a time, so nesting can't deadlock."""

    def __init__(self, lender: "Slot | None" = None) -> None:
        self.lender = lender
        self.lent = False


class BranchLimiter:
    def __init__(self, limit: int) -> None:
        self._free = limit
        self._lock = threading.Lock()
        self._waiting: list[tuple[Slot | None, Future[Slot]]] = []

    def acquire(self, outer: Slot | None) -> Future[Slot]:
        """Request a slot, from any thread. Always pass the future to `release`, whether or not it is done."""
        request: Future[Slot] = Future()
        with self._lock:
            self._waiting.append((outer, request))
            self._grant()
        return request

    def release(self, request: Future[Slot]) -> None:
        with self._lock:
            if not request.done() or request.cancelled():
                self._waiting = [entry for entry in self._waiting if entry[1] is not request]
            elif lender := request.result().lender:
                lender.lent = False
            else:
                self._free += 1
            self._grant()

    def _grant(self) -> None:
        for outer, request in list(self._waiting):
            lender = outer if outer and not outer.lent else None
            if lender or self._free:
                self._waiting.remove((outer, request))
                if not request.set_running_or_notify_cancel():
                    continue
                if lender:
                    lender.lent = True
                else:
                    self._free -= 1
                request.set_result(Slot(lender))
