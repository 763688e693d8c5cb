"""Keeps chosen requests waiting in a server, so that a fault strikes in the middle of them."""

import threading
from contextlib import contextmanager


class Holds:
    def __init__(self):
        self._holds = []

    @contextmanager
    def holding(self, matches):
        """Yields a dict that gets the key and amount of each action for which `matches(address, key)` is true."""
        caught, released = {}, threading.Event()
        self._holds.append(hold := (matches, caught, released))
        try:
            yield caught
        finally:
            self._holds.remove(hold)
            released.set()

    def wait(self, address, key, amount):
        for matches, caught, released in self._holds.copy():
            if matches(address, key):
                caught[key] = amount
                return released.wait()
