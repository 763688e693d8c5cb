"""Makes `from agentops import idempotency_key` work in a project where the console is not installed.

A project may have the unrelated `agentops` SDK from PyPI. That is imported as usual, and gains the one name.
"""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from .idempotency import idempotency_key

_NAME = "agentops"


class _AddsTheKey(Loader):
    def __init__(self, installed: Loader | None) -> None:
        self._installed = installed

    def exec_module(self, module: ModuleType) -> None:
        if self._installed:
            assert module.__spec__ is not None
            module.__loader__ = module.__spec__.loader = self._installed
            self._installed.exec_module(module)
        vars(module)["idempotency_key"] = idempotency_key


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _NAME:
            return None
        spec = PathFinder.find_spec(name) or ModuleSpec(name, None)
        spec.loader = _AddsTheKey(spec.loader)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
