"""Puts a wrapper around a library's function, now or once its module is imported."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Function = Callable[..., Any]


def wrap(owner: Any, name: str, wrapper: Function) -> None:
    """`wrapper` gets the original, and then its arguments."""
    original = getattr(owner, name)
    if getattr(original, "governs", None) is original:
        return

    def call(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await wrapper(original, *args, **kwargs)

    wrapped: Any = wraps(original)(acall if inspect.iscoroutinefunction(wrapper) else call)
    wrapped.governs = wrapped
    setattr(owner, name, wrapped)


def when_imported(name: str, install: Callable[[ModuleType], None]) -> None:
    """A project may not have the module, and one that it does not use should cost no time."""
    if module := sys.modules.get(name):
        return install(module)
    _Finder.waiting[name] = install
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    waiting: dict[str, Callable[[ModuleType], None]] = {}

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in cls.waiting:
            return None
        # Those after it. One that stands before it has asked already.
        others = sys.meta_path[sys.meta_path.index(cls) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, cls.waiting[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, install: Callable[[ModuleType], None]) -> None:
        self._loader, self._install = loader, install

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._install(module)
