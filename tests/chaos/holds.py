"""Keeps chosen requests waiting in a server, so that a fault strikes in the middle of them."""

import math
import threading
from contextlib import contextmanager


class Holds:
    def __init__(self):
        self._holds = []

    @contextmanager
    def holding(self, matches, at_most=math.inf):
        """Yields a dict that gets the key and amount of each action for which `matches(address, key)` is true."""
        caught, released = {}, threading.Event()
        self._holds.append(hold := (matches, at_most, caught, released))
        try:
            yield caught
        finally:
            self._holds.remove(hold)
            released.set()

    def wait(self, address, key, amount):
        for matches, at_most, caught, released in self._holds.copy():
            if len(caught) < at_most and matches(address, key):
                caught[key] = amount
                return released.wait()
