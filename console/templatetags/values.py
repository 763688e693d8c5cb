"""Draws JSON data: objects as tables of their keys, lists as lists, and text exactly as it is."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import ngettext

from console.protocol.large_values import read_preview
from console.protocol.values import as_text
from console.templatetags.diffs import Effort, render_diff, replacement_keys
from console.templatetags.images import EncodedImage, render_image
from console.templatetags.marks import mark_invisible
from console.templatetags.previews import json_with_links, render_preview

# Past either of these a value is drawn as JSON, which is whole but takes only one element.
MAX_DEPTH = 6
MAX_PARTS = 1000

_MAX_COLUMNS = 4
_SHORT_TEXT = 120
_CODE_LINE = re.compile(r"^(?:\t| {2,})[^\s*\d-]|[;{}]$|^#!", re.MULTILINE)


def render_value(data: Any, limit: int | None = None, *, allow_layout: bool = False) -> SafeString:
    """Draw all of a value or, with `limit`, about that many characters of each of its keys."""
    return _Drawing(limit or None, allow_layout).value(data, depth=0)


def render_text(data: Any, limit: int | None = None, *, allow_layout: bool = False) -> SafeString:
    """Draw text as text, and anything else as JSON."""
    if preview := read_preview(data):
        start = f"{preview.start[:limit]}…"
        return render_preview(preview, lambda: render_text(start, allow_layout=allow_layout))
    is_text = isinstance(data, str) and data != ""
    text = data if is_text else as_text(data) or '""'
    style = "verbatim mono" if not is_text else "verbatim code" if _is_code(text) else "verbatim"
    if limit and (count := len(text) - limit) > 0:
        rest = ngettext(
            "… and %(count)d more character, which the raw events hold.",
            "… and %(count)d more characters, which the raw events hold.",
            count,
        )
        text = f"{text[:limit]}\n{rest % {'count': count}}"
    # A long value may scroll, so it must be focusable for keyboard users.
    focus = mark_safe(' tabindex="0"') if len(text) > _SHORT_TEXT or text.count("\n") > 4 else ""
    draw = partial(mark_invisible, allow_layout=allow_layout)
    drawn = draw(text) if is_text else json_with_links(text, draw)
    return format_html('<div class="{}"{}>{}</div>', style, focus, drawn)


def render_rows(data: dict[str, Any]) -> SafeString:
    """Draw an object's keys and values, for a `<dl class="values">` that has other rows too."""
    return _Drawing(None).rows(data, depth=0)


def is_block(data: Any) -> bool:
    """Whether it needs the whole width, below its name."""
    if isinstance(data, str):
        return len(data) > _SHORT_TEXT or "\n" in data
    if isinstance(data, list):
        return any(isinstance(item, dict | list) or is_block(item) for item in data)
    return isinstance(data, dict) and bool(data)


@dataclass
class _Drawing:
    limit: int | None
    allow_layout: bool = False
    characters: int = 0  # Drawn so far, of the outermost key that is being drawn.
    parts: int = 0
    effort: Effort = field(default_factory=Effort)

    @property
    def room(self) -> int | None:
        """Never so little that a short value is cut."""
        return self.limit and max(self.limit - self.characters, min(self.limit, _SHORT_TEXT))

    def value(self, data: Any, depth: int) -> SafeString:
        if isinstance(data, EncodedImage):  # It takes no room from the text that follows it.
            return render_image(data, partial(render_text, data, self.limit, allow_layout=self.allow_layout))
        is_nested = isinstance(data, dict | list) and bool(data)
        if not is_nested or depth >= MAX_DEPTH or self.parts + len(data) > MAX_PARTS or self.is_spent:
            drawn = render_text(data, self.room, allow_layout=self.allow_layout)
            self.characters += len(drawn if is_nested else as_text(data))
            return drawn
        self.parts += len(data)
        if isinstance(data, dict):
            return format_html('<dl class="values">{}</dl>', self.rows(data, depth))
        return self.table(data, depth) if _is_table(data) else self.items(data, depth)

    @property
    def is_spent(self) -> bool:
        return self.limit is not None and self.characters >= self.limit

    def rows(self, data: dict[str, Any], depth: int) -> SafeString:
        rows, pair = [], replacement_keys(data)
        diff = pair and self.diff(data, *pair)
        for key, item in data.items():
            if not (diff and pair and key in pair):
                if depth == 0:
                    self.characters = 0  # A long value must not crowd out the next.
                name = mark_invisible(_cut(str(key), self.room))
                rows.append((name, "block" if is_block(item) else "", self.value(item, depth + 1)))
        # Last, because the other keys say where the text is replaced.
        return format_html(
            "{}{}", format_html_join("", '<dt>{}</dt><dd class="{}">{}</dd>', rows), diff or ""
        )

    def diff(self, data: dict[str, Any], old: str, new: str) -> SafeString | None:
        size = len(data[old]) + len(data[new])
        if (self.room and size > self.room) or read_preview(data[old]) or read_preview(data[new]):
            return None
        self.characters += size
        return render_diff(old, data[old], new, data[new], self.effort)

    def items(self, data: list[Any], depth: int) -> SafeString:
        drawn = [(self.value(item, depth + 1),) for item in data if not self.is_spent]
        items = format_html_join("", "<li>{}</li>", drawn)
        return format_html('<ol class="items">{}</ol>{}', items, _more_items(len(data) - len(drawn)))

    def table(self, data: list[dict[str, Any]], depth: int) -> SafeString:
        columns = list(data[0])
        rows = [
            (format_html_join("", "<td>{}</td>", ((self.value(row[key], depth + 2),) for key in columns)),)
            for row in data
            if not self.is_spent
        ]
        return format_html(
            '<table class="records"><thead><tr>{}</tr></thead><tbody>{}</tbody></table>{}',
            format_html_join("", '<th scope="col">{}</th>', zip(map(mark_invisible, columns))),
            format_html_join("", "<tr>{}</tr>", rows),
            _more_items(len(data) - len(rows)),
        )


def _is_table(data: list[Any]) -> bool:
    """Whether they are a few short values each, under the same keys."""
    first = data[0]
    if not (len(data) > 1 and isinstance(first, dict) and 0 < len(first) <= _MAX_COLUMNS):
        return False
    return not any(is_block(key) for key in first) and all(
        isinstance(row, dict)
        and row.keys() == first.keys()
        and not replacement_keys(row)
        and not any(isinstance(cell, list) or is_block(cell) for cell in row.values())
        for row in data
    )


def _is_code(text: str) -> bool:
    return "\n" in text and bool(_CODE_LINE.search(text[:2000]))


def _cut(text: str, length: int | None) -> str:
    return text if length is None or len(text) <= length else f"{text[:length]}…"


def _more_items(count: int) -> str:
    rest = ngettext(
        "… and %(count)d more item, which the raw events hold.",
        "… and %(count)d more items, which the raw events hold.",
        count,
    )
    return format_html('<p class="subtle">{}</p>', rest % {"count": count}) if count else ""
