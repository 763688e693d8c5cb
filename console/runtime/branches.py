"""Limits how many nodes and calls of one task are at work at once."""

import threading
from concurrent.futures import Future


class Slot:
    """A place to work in. Its holder lends it to one inner node or call at a time, so nesting never deadlocks."""

    def __init__(self, lender: "Slot | None" = None) -> None:
        self.lender = lender
        self.lent = False


class Branches:
    def __init__(self, limit: int) -> None:
        self._free = limit
        self._lock = threading.Lock()
        self._waiting: list[tuple[Slot | None, Future[Slot]]] = []

    def take(self, outer: Slot | None) -> Future[Slot]:
        """Works from any thread. Pass the future to `give_back` in the end, whether or not it is done."""
        wanted: Future[Slot] = Future()
        with self._lock:
            self._waiting.append((outer, wanted))
            self._hand_out()
        return wanted

    def give_back(self, wanted: Future[Slot]) -> None:
        with self._lock:
            if not wanted.done() or wanted.cancelled():
                self._waiting = [entry for entry in self._waiting if entry[1] is not wanted]
            elif lender := wanted.result().lender:
                lender.lent = False
            else:
                self._free += 1
            self._hand_out()

    def _hand_out(self) -> None:
        for outer, wanted in list(self._waiting):
            lender = outer if outer and not outer.lent else None
            if lender or self._free:
                self._waiting.remove((outer, wanted))
                if not wanted.set_running_or_notify_cancel():
                    continue
                if lender:
                    lender.lent = True
                else:
                    self._free -= 1
                wanted.set_result(Slot(lender))
