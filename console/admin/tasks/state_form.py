"""The form that edits the state for a fork or at a breakpoint. Only what a person changes is in the update."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from console.admin.action_forms import ActionForm, parse_json
from console.policy.edits import is_messages_reducer

MAX_EDITABLE_MESSAGES = 20


@dataclass(frozen=True)
class StateInput:
    name: str
    label: str
    text: str = ""
    is_json: bool = False
    message: dict[str, Any] | None = None  # The message whose content this field edits.


class StateField(forms.Field):
    """Cleans to a list: the new value, or nothing if the text is unchanged."""

    def __init__(self, box: StateInput) -> None:
        super().__init__(required=False)
        self.box = box

    def to_python(self, value: str | None) -> list[Any]:
        if value is None or (text := _normalize_newlines(value)) == _normalize_newlines(self.box.text):
            return []
        if not (self.box.text or text.strip()):
            return []
        return [parse_json(text, subject=self.box.label) if self.box.is_json else text]


@dataclass(frozen=True)
class StateKey:
    name: str
    value: Any
    merging: str = ""  # `messages` or `reducer`, if the graph does not simply replace it.
    boxes: list[StateInput] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return self.value in (None, "", [], {})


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


def read_state_update(keys: list[StateKey], data: Mapping[str, Any]) -> dict[str, Any]:
    boxes, form = [(key, box) for key in keys for box in key.boxes], ActionForm(data)
    form.fields = {box.name: StateField(box) for _key, box in boxes}
    cleaned = form.validated()
    update: dict[str, Any] = {}
    for key, box in boxes:
        for value in cleaned[box.name]:
            if box.message is None:
                update[key.name] = value
            else:
                update.setdefault(key.name, []).append(box.message | {"content": value})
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
