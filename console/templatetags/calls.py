"""Renders a call by how it is made: a request, a command, a mail or a statement reads as what it is."""

import json
import re
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from console import wording
from console.models import Approval, Touch
from console.protocol.records import MCP_SERVER, Via
from console.protocol.values import as_list, as_text
from console.templatetags.console import excerpt, one_line
from console.templatetags.marks import mark_invisible
from console.templatetags.values import is_block, render_value

register = template.Library()

# The arguments of each kind of call, in the order in which a person needs them.
_ORDER: dict[str, tuple[str, ...]] = {
    Via.HTTP: ("url", "path", "query", "headers", "body"),
    Via.GRAPH: ("url", "input"),
    Via.COMMAND: ("command", "folder", "input"),
    Via.MAIL: ("to", "subject", "sender", "attachments", "body"),
    Via.PROVIDER: ("tool", "arguments", "request"),
    Via.WRITE: ("sql", "parameters", "database", "file", "operation"),
}
_CODE = ("url", "path", "command", "folder", "sql", "database", "file")
_ICONS: dict[str, str] = {
    Via.HTTP: "public",
    Via.GRAPH: "hub",
    Via.COMMAND: "terminal",
    Via.MAIL: "mail",
    Via.PROVIDER: "cloud",
    Via.REPLY: "fact_check",
    Via.WRITE: "save",
}


@register.filter
def has_own_form(via: str) -> bool:
    """Whether the console made up its arguments. A tool's or a function's are shown under their own names."""
    return via in _ORDER


@register.filter
def call_icon(via: str) -> str:
    return _ICONS.get(via, "build")


@register.simple_tag
def call_arguments(args: Any, via: str, limit: int | None = None) -> SafeString:
    if not (via in _ORDER and isinstance(args, dict) and args):
        return render_value(args, limit)
    rows = (
        (
            " ".join(["mono"] * (name in _CODE) + ["block"] * is_block(value)),
            wording.ARGUMENTS.get(name) or mark_invisible(name),
            render_value(value, limit),
        )
        for name, value in _essentials(args, via).items()
    )
    cells = format_html_join("", '<dt>{1}</dt><dd class="{0}">{2}</dd>', rows)
    return format_html('<dl class="values">{}</dl>', cells)


@register.filter
def arguments_line(args: Any, via: str) -> SafeString:
    """Summarise the arguments in one line, to follow the call's name."""
    if not (via in _ORDER and isinstance(args, dict)):
        return one_line(args)
    parts = _essentials(args, via)
    if via == Via.HTTP and "path" in args:
        parts = {"path": args["path"]} | {name: args[name] for name in ("query", "body") if name in args}
    elif via == Via.MAIL:
        parts = {name: parts[name] for name in ("to", "subject", "body") if name in parts}
    elif via == Via.COMMAND and "arguments" in args:  # The name has the program.
        parts |= {"command": _without_program(parts["command"], args["arguments"])}
    elif "file" in parts:
        parts = dict(reversed(parts.items()))
    shown = (
        one_line(part) if isinstance(part, dict) else excerpt(part, 140) for part in parts.values() if part
    )
    return format_html_join(" · ", "{}", zip(shown))


@register.filter
def call_summary(approval: Approval) -> str:
    """Summarise the call's arguments, followed by the defaults that apply."""
    if approval.deleted:
        return _("The arguments have been deleted.")
    args, defaults = approval.args_in_force, approval.known_defaults
    return arguments_line(args | defaults if defaults and isinstance(args, dict) else args, approval.call.via)


@register.filter
def action_title(approval: Approval) -> SafeString:
    pending = approval.status == Approval.Status.PENDING
    title, name = wording.action_title(approval.call.via, approval.tool, pending=pending)
    return format_html(title, agent=approval.task.agent.name, name=format_html("<code>{}</code>", name))


@register.filter
def has_mcp_server(touches: list[Touch]) -> bool:
    return any(touch.target.endswith(MCP_SERVER) for touch in touches)


@register.filter
def place_name(where: str) -> str:
    """Translate where code outside the gates runs, which is stored in English."""
    for pattern, text in wording.OUTSIDE_PLACES.items():
        if found := re.fullmatch(pattern, where):
            return str(text) % found.groupdict()
    return where


def _without_program(line: str, arguments: list[str]) -> str:
    """A shell's line stays whole, since its program is the shell."""
    return line if arguments[-1:] == [line] else line.partition(" ")[2]


def _essentials(args: dict[str, Any], via: str) -> dict[str, Any]:
    """Put the arguments in order, without those that only spell out another for the sake of rules."""
    shown = {name: args[name] for name in _ORDER[via] if name in args} | args
    if via == Via.HTTP:
        url = as_text(args.get("url", ""))
        if args.get("path") == (re.sub("^[^/]*//[^/?]*", "", url).partition("?")[0] or "/"):
            del shown["path"]
        if "%" not in url:
            shown.pop("query", None)
    elif via == Via.COMMAND:
        shown.pop("arguments", None)
    elif via == Via.WRITE and isinstance(args.get("parameters"), list):
        shown["parameters"] = json.dumps(args["parameters"], ensure_ascii=False)
    elif via == Via.MAIL:
        lists = shown.keys() & {"to", "attachments"}
        shown |= {name: ", ".join(map(as_text, as_list(shown[name]))) for name in lists}
    return shown
