"""Who chose a call: which conversation with a model, or the code of the tool around it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Any

from ..protocol.records import DIRECT, CallKind, Draft, Via
from ..protocol.values import digest

if TYPE_CHECKING:
    from .frames import Frame


@dataclass
class Choices:
    replies: list[Any] = field(default_factory=list)  # Those inside it too, if it is a tool call.
    conversations: set[str] = field(default_factory=set)
    # By the call's digest.
    _asked_in: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def note_reply(self, prompt: list[dict[str, Any]], reply: dict[str, Any]) -> None:
        """A conversation is known by how it opens."""
        opening = next((at for at, message in enumerate(prompt) if message["role"] == "user"), 0)
        self.conversations.add(conversation := digest(prompt[: opening + 1]))
        for call in reply.get("tool_calls", ()):
            self._asked_in[digest(call["name"], call["args"])].append(conversation)

    def conversation_of(self, call_digest: str) -> str:
        asked_in = self._asked_in.get(call_digest)
        return asked_in.pop(0) if asked_in and len(self.conversations) > 1 else ""


def mentions(value: Any, tool: str) -> bool:
    """Whether JSON data names the tool anywhere: a model may also choose one in text, code or a command."""
    if isinstance(value, dict | list):
        return any(
            mentions(part, tool) for part in (chain(*value.items()) if isinstance(value, dict) else value)
        )
    # JSON inside a text spells a tab or a line break with a letter.
    word = rf"(?:(?<![a-z0-9_])|(?<=\\[nrt])){re.escape(tool)}(?![a-z0-9_])"
    return isinstance(value, str) and re.search(word, value, re.IGNORECASE) is not None


def branch_of(frame: "Frame", draft: Draft) -> str:
    """Name the line of work that a call belongs to: a run of a graph, a tool's own code, or one conversation."""
    works_alone = frame.call or (frame.is_pushed and frame.choices.conversations)
    return digest(
        frame.place if works_alone else frame.graph_run, frame.choices.conversation_of(draft.digest)
    )[:12]


def is_by_code(frame: "Frame", draft: Draft) -> bool:
    """Whether the code of the tool around the call has chosen it, and no model, directly or through an argument."""
    if draft.via in DIRECT:
        return frame.call is not None  # A classed node.
    if (
        not frame.call
        or frame.call.kind != CallKind.TOOL
        or draft.via != Via.TOOL
        or draft.kind != CallKind.TOOL
    ):
        return False
    outer = takewhile(lambda each: each.call, frame.ancestors())
    return not any(mentions([each.args, each.choices.replies], draft.name) for each in outer)
