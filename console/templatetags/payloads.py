"""Draws a graph's input, output and state. Messages read as messages, wherever in a value they are."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy, ngettext, pgettext_lazy

from console.models import Task
from console.policy.attachments import files_in
from console.policy.histories import EARLIER, is_stored_marker
from console.policy.invisible import split_invisible
from console.protocol.values import as_list
from console.queries.task_requests import readable_request
from console.templatetags.calls import call_arguments, has_own_form
from console.templatetags.console import markdown, parse_json_object
from console.templatetags.images import with_images
from console.templatetags.marks import mark_invisible
from console.templatetags.values import is_block, render_value

register = template.Library()

MAX_CHARACTERS = 20_000  # Of one text.
MAX_MESSAGES = 40  # Of one list.
_MAX_EDIT_CHARACTERS = 5000

_USER, _ASSISTANT = pgettext_lazy("role", "User"), pgettext_lazy("role", "Assistant")
_SYSTEM = pgettext_lazy("role", "System")
_ROLES = {
    **dict.fromkeys(("user", "human"), _USER),
    **dict.fromkeys(("assistant", "ai", "AIMessageChunk"), _ASSISTANT),
    **dict.fromkeys(("system", "developer"), _SYSTEM),
    **dict.fromkeys(("tool", "function"), gettext_lazy("Tool")),
}
# An object with any other key is someone's own record, of which nothing may be left out.
_MESSAGE_KEYS = {"role", "type", "content", "name", "id", "tool_calls", "tool_call_id", "status"}
_MIN_MESSAGE_ID = 20  # Characters.
_MARKDOWN = re.compile(r"^(#{1,6} |```|[-*] |\|.*\|$)|\*\*\S|\]\(http", re.MULTILINE)


@register.filter
def draw(value: Any, limit: int = MAX_CHARACTERS, *, allow_layout: bool = False) -> SafeString:
    if not _has_message(value):
        return render_value(value, limit, allow_layout=allow_layout)
    if all(_is_message(item) or is_stored_marker(item) for item in as_list(value)):
        return _conversation(as_list(value), limit)
    draw_item = partial(draw, allow_layout=allow_layout)
    if isinstance(value, dict):
        return _table(value, draw_item, limit)
    cells = format_html_join("", "<li>{}</li>", ((draw_item(item, limit),) for item in value))
    return format_html('<ol class="items">{}</ol>', cells)


@register.filter
def draw_result(value: Any, limit: int = MAX_CHARACTERS) -> SafeString:
    """Nobody approves a result, so its ordinary blanks need no mark."""
    return draw(value, limit, allow_layout=True)


@register.filter
def draw_output(value: Any, limit: int = MAX_CHARACTERS) -> SafeString:
    """As `draw`, but a report that a graph has written in Markdown is set as that."""
    if isinstance(value, dict):  # The conversation is the longest part, and the least new.
        value = dict(sorted(value.items(), key=lambda item: item[0] == "messages"))
    if isinstance(value, dict) and any(map(_is_markdown, value.values())) and not _is_message(value):
        return _table(value, _text_or_value, limit)
    return _text_or_value(value, limit)


@register.filter
def draw_arguments(args: Any, via: str) -> SafeString:
    """A classed node's arguments are the graph's state."""
    return call_arguments(args, via, MAX_CHARACTERS) if has_own_form(via) else draw(args)


@register.filter
def draw_request(task: Task, limit: int = MAX_CHARACTERS) -> SafeString:
    request = readable_request(task)
    if isinstance(request, dict) and isinstance(given := request.get("messages"), list):
        request = request | {"messages": [*map(_expand_pair, given)]}
    return render_value(request) if isinstance(request, str) else draw(request, limit)


@register.filter
def draw_edits(fork: Task) -> SafeString:
    """One key may have several, from the forks before this one."""
    return format_html_join(
        "", "{}", ((draw({key: update}, _MAX_EDIT_CHARACTERS),) for key, update in fork.edits)
    )


@register.filter
def is_plain_request(task: Task) -> bool:
    return isinstance(readable_request(task), str)


@register.filter
def beside_answer(output: Any) -> list[str]:
    """Return the keys of an output that its answer does not stand for."""
    if not isinstance(output, dict) or _is_message(output):
        return []
    return [key for key, value in output.items() if key != "messages" and value not in (None, "", [], {})]


@register.filter
def prompt_messages(prompt: list[dict[str, Any]]) -> SafeString:
    """A prompt is shown whole, and as it was sent."""
    items = ((_speaker(message), message_body(message)) for message in prompt)
    return format_html('<ol class="messages prompt-messages">{}</ol>', _message_items(items))


@register.filter
def message_body(message: dict[str, Any], limit: int | None = None) -> SafeString:
    return _body(message, limit, as_sent=True)


def _is_message(value: Any) -> bool:
    match value:
        case {"type": str(), "content": _, "additional_kwargs": _, "response_metadata": _}:
            return True
        case {"content": str() | list() | None, "role": str(role)} | {
            "content": str() | list(),
            "type": str(role),
        }:
            # A message's id and status are not drawn, so a record's own must not pass for them.
            has_own_id = value.get("id") is not None and len(str(value["id"])) < _MIN_MESSAGE_ID
            has_own_status = "status" in value and "tool_call_id" not in value
            return role in _ROLES and value.keys() <= _MESSAGE_KEYS and not (has_own_id or has_own_status)
    return False


def _has_message(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_message(value) or is_stored_marker(value) or any(map(_has_message, value.values()))
    return isinstance(value, list) and any(map(_has_message, value))


def _expand_pair(message: Any) -> Any:
    match message:
        case [str(role), str(content)] if role in _ROLES:
            return {"role": role, "content": content}
    return message


def _table(value: dict[str, Any], draw_item: Callable[[Any, int], SafeString], limit: int) -> SafeString:
    rows = (
        (mark_invisible(key), "block" if is_block(item) else "", draw_item(item, limit))
        for key, item in value.items()
    )
    cells = format_html_join("", '<dt>{}</dt><dd class="{}">{}</dd>', rows)
    return format_html('<dl class="values">{}</dl>', cells)


def _text_or_value(value: Any, limit: int) -> SafeString:
    return markdown(value) if _is_markdown(value) and len(value) <= 5 * limit else draw_result(value, limit)


def _is_markdown(value: Any) -> bool:
    if not (isinstance(value, str) and _MARKDOWN.search(value)):
        return False
    return not any(is_marker for _, is_marker in split_invisible(value, allow_layout=True))


def _conversation(messages: list[dict[str, Any]], limit: int) -> SafeString:
    shown = [each for each in messages if not is_stored_marker(each)][-MAX_MESSAGES:]
    items = _message_items((_speaker(each), _body(each, limit)) for each in shown)
    if count := sum(each[EARLIER] if is_stored_marker(each) else 1 for each in messages) - len(shown):
        text = ngettext(
            "%(count)s earlier message is not shown.", "%(count)s earlier messages are not shown.", count
        )
        items = format_html('<li class="subtle">{}</li>{}', text % {"count": count}, items)
    return format_html('<ol class="messages">{}</ol>', items)


def _message_items(items: Iterator[tuple[SafeString, SafeString]]) -> SafeString:
    return format_html_join("", '<li><p class="who">{}</p>{}</li>', items)


def _role_of(message: dict[str, Any]) -> str:
    return str(message.get("role") or message.get("type") or "")


def _speaker(message: dict[str, Any]) -> SafeString:
    role = _ROLES.get(_role_of(message), _role_of(message))
    return mark_invisible(f"{role} · {name}" if (name := message.get("name")) else role)


def _body(message: dict[str, Any], limit: int | None, *, as_sent: bool = False) -> SafeString:
    calls = as_list(message.get("tool_calls") or [])
    parts, is_result = [], not as_sent and _role_of(message) == "tool"
    for block in filter(None, as_list(message.get("content"))):
        match block:
            case {"type": "tool_use" | "tool_call" | "function_call"} if calls:
                pass  # It repeats one of the calls.
            case str(text) | {"type": "text", "text": str(text)}:
                if limit and not as_sent and _ROLES.get(_role_of(message)) is _ASSISTANT:
                    parts.append(_text_or_value(text, limit))
                else:
                    content = with_images(parse_json_object(text)) if is_result else text
                    parts.append(render_value(content, limit, allow_layout=True))
            case _ if files := files_in(block):
                parts.append(render_value(" ".join(f"[{file.name}]" for file in files)))
            case _:
                parts.append(render_value(with_images(block) if is_result else block, limit))
    return format_html_join("", "{}", zip([*parts, *(_tool_call(call, limit) for call in calls)]))


def _tool_call(call: Any, limit: int | None) -> SafeString:
    match call:
        case {"name": name, "args": args} | {"function": {"name": name, "arguments": args}}:
            drawn = render_value(parse_json_object(args), limit) if args else ""
            return format_html('<div class="tool-call"><code>{}</code>{}</div>', mark_invisible(name), drawn)
    return render_value(call, limit)
