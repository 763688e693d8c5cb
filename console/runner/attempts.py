"""LangChain's `with_retry` and `with_fallbacks`, which handle errors inside a node."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from .frames import Frame


@dataclass
class Handler:
    frame: Frame
    calls: list[tuple[Frame, str]] = field(default_factory=list)  # The keys of this attempt's calls.

    def start_attempt(self) -> None:
        """If the last attempt performed an action, the next reuses its call keys, so the ledger answers it."""
        calls, self.calls = self.calls, []
        rows = [frame.run.recorded.get(frame.place, {}).get(key) for frame, key in calls]
        if any(row and row.has_effect for row in rows):
            for frame, key in calls:
                frame.release_key(key)


handlers: ContextVar[tuple[Handler, ...]] = ContextVar("agentops_handlers", default=())


def handled_in(frame: Frame) -> bool:
    return any(handler.frame is frame for handler in handlers.get())
