"""LangChain's `with_retry` and `with_fallbacks`, which handle errors inside a node."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from console.runtime.frames import Frame


@dataclass
class Handler:
    frame: Frame
    made: list[tuple[Frame, str]] = field(default_factory=list)  # The keys of this attempt's calls.

    def try_again(self) -> None:
        """An attempt that acted is held to its recorded calls, so that the next does not act again."""
        made, self.made = self.made, []
        rows = [frame.run.recorded.get(frame.place, {}).get(key) for frame, key in made]
        if any(row and row.is_action for row in rows):
            for frame, key in made:
                frame.give_back(key)


handlers: ContextVar[tuple[Handler, ...]] = ContextVar("agentops_handlers", default=())


def handled_in(frame: Frame) -> bool:
    return any(handler.frame is frame for handler in handlers.get())
