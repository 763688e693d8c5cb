"""Filters that render values. Text from an agent, a tool or a user is always escaped or sanitised."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import nh3
from django import template
from django.contrib.auth.models import User
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from markdown_it import MarkdownIt

from console import wording
from console.models import Task
from console.policy import invisible
from console.policy.attachments import File, files_in
from console.policy.previews import is_large
from console.policy.roles import Role
from console.protocol.large_values import read_preview, values_in
from console.protocol.values import as_text, to_masked_json
from console.queries.people import is_person
from console.queries.task_requests import readable_request
from console.queries.whole_values import has_readable_answer
from console.server.actions.accounts import END_USERS_USERNAME
from console.templatetags.descriptions import render_description
from console.templatetags.marks import mark_invisible
from console.templatetags.previews import json_with_links, render_preview
from console.templatetags.values import is_block, render_rows, render_value

register = template.Library()
for function in (
    has_readable_answer,
    is_block,
    is_large,
    is_person,
    mark_invisible,
    readable_request,
    render_description,
    render_rows,
    render_value,
):
    register.filter(function)

# An image would load an address of the model's choosing, and so leak whatever it put in it.
_markdown = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
_ALLOWED_TAGS = nh3.ALLOWED_TAGS - {"img", "area", "map"}


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<span class="material-symbols-outlined" aria-hidden="true">{}</span>', name)


@register.filter
def tone_badge(text: Any, tone: str) -> SafeString:
    return format_html('<span class="badge tone-{}">{}</span>', tone, text)


def link(text: Any, url: str) -> SafeString:
    return format_html('<a class="link" href="{}">{}</a>', url, text)


@register.filter
def badge(name: str) -> SafeString:
    return tone_badge(label(name), tone(name))


@register.filter
def label(name: str) -> str:
    return str(wording.BADGES[name][0]) if name in wording.BADGES else name


@register.filter
def tone(name: str) -> str:
    return wording.BADGES[name][1] if name in wording.BADGES else "plain"


@register.filter
def account_name(user: User) -> str:
    """A person's user name, or what one of the console's own accounts stands for."""
    if is_person(user):
        return user.username
    return _("End users of projects") if user.username == END_USERS_USERNAME else _("An evaluation")


@register.filter
def role_name(role: str) -> str:
    return str(Role(role).label)


@register.filter
def time_tag(at: datetime | str | None, style: str = "full") -> str:
    """Render a <time>, which times.js localises. `style` is `full`, `clock`, `ago` or `seconds`."""
    if not at:
        return "–"
    utc = (datetime.fromisoformat(at) if isinstance(at, str) else at).astimezone(UTC)
    stamp, text = utc.isoformat(timespec="milliseconds"), f"{utc:%Y-%m-%d %H:%M} UTC"
    return format_html('<time datetime="{}" data-style="{}">{}</time>', stamp, style, text)


@register.filter
def duration(milliseconds: float | str | None) -> str:
    if not isinstance(milliseconds, int | float):
        return ""
    if milliseconds < 1000:
        return _("%(count)d ms") % {"count": milliseconds}
    if milliseconds < 120_000:
        return _("%(count).1f s") % {"count": milliseconds / 1000}
    if milliseconds < 7_200_000:
        return _("%(count)d min") % {"count": milliseconds / 60_000}
    return _("%(count).1f h") % {"count": milliseconds / 3_600_000}


@register.filter
def plural_count(amount: float | None) -> int:
    """A count that chooses the plural form for any amount: "1 point" and "-1 point", but "1.5 points"."""
    return 1 if amount in (1, -1) else 2


@register.filter
def dollars(amount: Decimal | float | None) -> str:
    """Format with enough decimal places that a small amount does not show as zero."""
    if amount is None:
        return _("unknown")
    exact = Decimal(str(amount))
    places = max(4, 1 - exact.adjusted()) if exact else 2
    whole, _point, fraction = f"{exact:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


@register.filter
def cost(data: dict[str, Any]) -> str:
    return dollars(data.get("cost"))


@register.filter
def limit_name(limit: str) -> str:
    return str(wording.LIMITS.get(limit, _("Limit")))


@register.filter
def markdown(text: str) -> SafeString:
    if preview := read_preview(text):
        start = f"{preview.start}…"
        return render_preview(preview, lambda: format_html('<div tabindex="0">{}</div>', markdown(start)))
    html = nh3.clean(_markdown.render(text), tags=_ALLOWED_TAGS, url_schemes={"http", "https", "mailto"})
    return format_html('<div class="markdown">{}</div>', mark_safe(html))


@register.filter
def has_invisible(text: str) -> bool:
    return invisible.reveal_invisible(text) != text


@register.filter
def as_json(data: Any) -> str:
    return invisible.escape_invisible(json.dumps(data, ensure_ascii=False, indent=2))


@register.filter
def json_block(data: Any) -> SafeString:
    return format_html('<pre class="raw" tabindex="0">{}</pre>', json_with_links(as_json(data)))


@register.filter
def has_preview(data: Any) -> bool:
    return bool(values_in(data))


@register.filter
def excerpt(data: Any, max_length: int = 300) -> SafeString:
    """Truncate a value, and isolate its text direction from the text around it."""
    shown = f"{preview.start}…" if (preview := read_preview(data)) else as_text(data)
    text = invisible.reveal_invisible(shown[:10_000])
    start = text if len(text) <= max_length else f"{text[: max_length - 1]}…"
    return format_html("{}" if text.isascii() else "<bdi>{}</bdi>", start)


@register.filter
def one_line(data: Any) -> SafeString:
    """Summarise a value in one line, for a list."""
    parts, remaining = [], 140
    for key, item in data.items() if isinstance(data, dict) else [("", data)]:
        if remaining < 2:
            parts.append(mark_safe("…"))
            break
        name = f"{invisible.reveal_invisible(key)[:60]}: " if key else ""
        remaining -= len(name)
        parts.append(format_html("{}{}", name, excerpt(item, max(remaining, 2))))
        remaining -= len(as_text(item)[:remaining]) + 2
    return format_html_join(", ", "{}", zip(parts))


@register.filter
def edit_summary(fork: Task) -> SafeString:
    """Summarise a fork's state edits. Messages show only their content."""

    def message_text(edit: Any) -> Any:
        are_messages = isinstance(edit, list) and all(isinstance(m, dict) and "content" in m for m in edit)
        return " / ".join(as_text(message["content"]) for message in edit) if are_messages else edit

    return format_html_join(", ", "{}", ((one_line({key: message_text(edit)}),) for key, edit in fork.edits))


@register.filter
def parse_json_object(result: Any) -> Any:
    """LangChain turns a tool's object or list into JSON text for the model. People read a table more easily."""
    with suppress(TypeError, ValueError, RecursionError):
        if isinstance(data := json.loads(result), dict | list):
            return to_masked_json(data)
    return result


@register.filter
def dict_items(data: dict[str, Any] | None) -> list[tuple[str, Any]]:
    """In a template, `data.items` would find a key named "items" first."""
    return list((data or {}).items())


def node_names(nodes: list[str] | None) -> str:
    return ", ".join(_("end") if node == "__end__" else node for node in nodes or [])


@register.filter
def files(task: Task) -> list[File]:
    return files_in(task.input)
