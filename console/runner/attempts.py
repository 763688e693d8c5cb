"""LangChain's `with_retry` and `with_fallbacks`, which handle errors inside a node."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from .frames import Frame


@dataclass
class Handler:
    frame: Frame
    calls: list[tuple[Frame, str]] = field(default_factory=list)  # The keys of this attempt's calls.
    children: list[tuple[Frame, str, int]] = field(default_factory=list)  # Its subgraphs and `@task` calls.
    error: BaseException | None = None  # That ended it.
    has_acted: bool = False  # In this attempt or an earlier one.
    resumes_subgraphs: bool = False

    def start_attempt(self) -> None:
        """After an action, an attempt reuses the keys and numbers of the last, so that the ledger answers it."""
        calls, children, self.calls, self.children = self.calls, self.children, [], []
        rows = [frame.run.recorded.get(frame.place, {}).get(key) for frame, key in calls]
        self.has_acted |= any(row and row.has_effect for row in rows)
        if not self.has_acted:
            return
        for frame, key in calls:
            if key not in frame.failed.kept_causes_of(self.error):
                frame.release_key(key)
        for frame, kind, number in children:
            frame.children[kind].release(number)
            self.resumes_subgraphs |= kind == "subgraph"


handlers: ContextVar[tuple[Handler, ...]] = ContextVar("agentops_handlers", default=())


def handled_in(frame: Frame) -> bool:
    return any(handler.frame is frame for handler in handlers.get())


def number_child(frame: Frame, kind: str, name: Any, given: Any) -> int:
    number = frame.number_child(kind, name, given)
    for handler in handlers.get():
        handler.children.append((frame, kind, number))
    return number


def note_earlier_action() -> None:
    """The attempt goes on from a result that holds an action of an earlier run."""
    for handler in handlers.get():
        handler.has_acted = True
