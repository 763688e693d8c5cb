"""The form in which a fork's state is edited. Only what a person changes becomes part of the update."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from console.admin.views import parse_json
from console.policy.edits import is_messages_reducer

MAX_EDITABLE_MESSAGES = 20


@dataclass(frozen=True)
class StateInput:
    name: str
    label: str
    text: str = ""
    is_json: bool = False
    message: dict[str, Any] | None = None  # The message whose content this field edits.

    def changed_in(self, posted: Mapping[str, Any]) -> bool:
        return self.name in posted and _normalize_newlines(posted[self.name]) != _normalize_newlines(
            self.text
        )

    def read(self, posted: Mapping[str, Any]) -> Any:
        text = _normalize_newlines(posted[self.name])
        return parse_json(text, label=self.label, field=self.name) if self.is_json else text


@dataclass(frozen=True)
class StateKey:
    name: str
    value: Any
    merging: str = ""  # `messages` or `reducer`, if the graph does not simply replace it.
    boxes: list[StateInput] = field(default_factory=list)


def editable_keys(state: dict[str, Any], outline: dict[str, Any]) -> Iterator[StateKey]:
    for name in outline.get("state", []):
        value, reducer, box = state.get(name), outline.get("reducers", {}).get(name), f"state.{name}"
        if reducer is None:
            text = value if isinstance(value, str) else _to_json(value)
            yield StateKey(
                name, value, boxes=[StateInput(box, name, text, is_json=not isinstance(value, str))]
            )
        elif is_messages_reducer(reducer) and isinstance(value or [], list):
            added = StateInput(box, _("A new message from the user"), message={"role": "user"})
            yield StateKey(name, value, "messages", [*_message_inputs(box, value or []), added])
        else:
            yield StateKey(name, value, "reducer", [StateInput(box, name, is_json=True)])


def read_state_update(keys: list[StateKey], posted: Mapping[str, Any]) -> dict[str, Any]:
    update: dict[str, Any] = {}
    for key in keys:
        for box in key.boxes:
            if not box.changed_in(posted) or not (box.text or posted[box.name].strip()):
                continue
            if box.message is None:
                update[key.name] = box.read(posted)
            else:
                update.setdefault(key.name, []).append(box.message | {"content": box.read(posted)})
    return update


def _message_inputs(prefix: str, messages: list[Any]) -> Iterator[StateInput]:
    """`add_messages` replaces the message that has the same id."""
    for number, message in list(enumerate(messages, 1))[-MAX_EDITABLE_MESSAGES:]:
        if isinstance(message, dict) and message.get("id") and "role" in message:
            content, label = (
                message.get("content", ""),
                f"{number}. {message['role']} {message.get('name', '')}".strip(),
            )
            text = content if isinstance(content, str) else _to_json(content)
            yield StateInput(f"{prefix}.{number}", label, text, not isinstance(content, str), message)


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def _normalize_newlines(text: str) -> str:
    """A browser rewrites every line break in a textarea, even in an unedited one."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
