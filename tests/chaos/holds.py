"""Keeps chosen requests waiting in a server, so that a fault strikes in the middle of them."""

import threading
from contextlib import contextmanager


class Holds:
    def __init__(self):
        self._holds = []

    @contextmanager
    def holding(self, matches):
        """Yields the keys of the requests for which `matches(address, key)` held, as they come."""
        caught, released = [], threading.Event()
        self._holds.append(hold := (matches, caught, released))
        try:
            yield caught
        finally:
            self._holds.remove(hold)
            released.set()

    def wait(self, address, key):
        for matches, caught, released in self._holds.copy():
            if matches(address, key):
                caught.append(key)
                return released.wait()
