"""The calls of one frame that have failed, and whether making one again is a retry of it or a new call."""

from collections import Counter

from ..protocol.doubt import exception_chain
from ..protocol.records import DIRECT, CallRecord, Draft


class FailedCalls:
    """A retry has the key of the call that failed, and so its approval. Its outcome replaces the failure."""

    def __init__(self) -> None:
        self._retries: dict[tuple[str, str], str] = {}  # Keys, by digest and provider id.
        self._tries = Counter[str]()  # How many of each key's failed tries this frame has met.
        # Of direct calls, by key; None if the call may have acted. Once an action follows, the ledger keeps them.
        self._errors: dict[str, BaseException | None] = {}
        self._kept_errors: dict[str, BaseException | None] = {}

    def add(self, draft: Draft) -> None:
        self._retries[draft.digest, draft.tool_call_id] = draft.key

    def add_error(
        self, draft: Draft, call: CallRecord, error: BaseException | None, *, recorded: bool
    ) -> None:
        self._tries[draft.key] = self._tries[draft.key] + 1 if recorded else call.tries
        if call.via in DIRECT:
            self._errors[draft.key] = error if call.repeatable else None
        self.add(draft)

    def has_met_every_try(self, call: CallRecord) -> bool:
        return self._tries[call.key] >= call.tries

    def key_to_retry(self, digest: str, tool_call_id: str) -> str:
        key = self._retries.pop((digest, tool_call_id), "")
        self._errors.pop(key, None)
        return key

    def on_action(self) -> None:
        self._retries = {call: key for call, key in self._retries.items() if key not in self._errors}
        self._kept_errors |= self._errors
        self._errors = {}

    def kept_causes_of(self, error: BaseException | None) -> set[str]:
        """Return the keys that the next attempt must not reuse, or it would get the same error from the ledger."""
        chain = [*exception_chain(error)] if error else []
        return {key for key, kept in self._kept_errors.items() if any(kept is each for each in chain)}

    def forget(self, key: str) -> None:
        self._retries = {call: each for call, each in self._retries.items() if each != key}
        for by_key in (self._tries, self._errors, self._kept_errors):
            by_key.pop(key, None)
