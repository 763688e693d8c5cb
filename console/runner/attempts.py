"""LangChain's `with_retry` and `with_fallbacks`, which handle errors inside a node."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from ..protocol.records import CallRecord, CallStatus
from .frames import Frame


@dataclass
class Handler:
    """A subgraph or a `@task` starts over in each attempt, so its calls get new keys and might repeat an action."""

    frame: Frame
    chain: object  # The runnable that handles the errors.
    calls: list[tuple[Frame, str]] = field(default_factory=list)  # The keys of this attempt's calls.
    resumed: list[CallRecord] = field(default_factory=list)  # Actions that it has got from a checkpoint.
    error: BaseException | None = None  # That ended the last attempt.
    inner_actions: dict[str, CallRecord] = field(default_factory=dict)  # Of failed attempts, by key.

    def start_attempt(self) -> None:
        """If the last attempt performed an action, the next reuses its call keys, so the ledger answers it."""
        calls, self.calls = self.calls, []
        rows, self.resumed = self.resumed, []
        rows += filter(None, (frame.run.recorded.get(frame.place, {}).get(key) for frame, key in calls))
        self.inner_actions |= {
            row.key: row for row in rows if row.place != self.frame.place and _may_have_acted(row)
        }
        if not any(row.has_effect for row in rows):
            self.withdraw_replies(calls)
            return
        spent = {frame: frame.failed.kept_causes_of(self.error) for frame in {frame for frame, _ in calls}}
        for frame, key in calls:
            if key not in spent[frame]:
                frame.release_key(key)

    def withdraw_replies(self, calls: list[tuple[Frame, str]]) -> None:
        """Take back what a client has seen of failed attempts. One that has only paused goes on later."""
        if (stream := self.frame.run.stream) and not self.frame.latched:
            stream.withdraw_calls([key for _, key in calls])

    def possible_repeats(self, name: str) -> set[int]:
        """Return the ids of the failed attempts' actions that a call of this name might repeat."""
        alike = {key: row.id for key, row in self.inner_actions.items() if row.name == name}
        made_again = {key for _, key in self.calls} if alike else ()
        return {row_id for key, row_id in alike.items() if key not in made_again}


handlers: ContextVar[tuple[Handler, ...]] = ContextVar("agentops_handlers", default=())


def handled_in(frame: Frame) -> bool:
    return any(handler.frame is frame for handler in handlers.get())


def note_resumed(actions: list[CallRecord]) -> None:
    for handler in handlers.get():
        handler.resumed += actions


def _may_have_acted(row: CallRecord) -> bool:
    return row.is_action and not row.forbidden and not (row.status == CallStatus.FAILED and row.repeatable)
