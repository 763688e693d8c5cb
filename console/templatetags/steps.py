"""Renders the line of a step. It is done in Python, because a template is too slow for the thousands in a long task."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.playback.branches import Branch
from console.playback.node_names import is_middleware, plain_name
from console.playback.outline import Row, Usage
from console.playback.steps import Step
from console.policy.causes import stored_text
from console.protocol.records import Via
from console.protocol.values import as_text
from console.templatetags.calls import arguments_line, call_icon, has_own_form
from console.templatetags.console import (
    badge,
    dollars,
    duration,
    excerpt,
    icon,
    node_names,
    one_line,
    parse_json_object,
    tone,
    tone_badge,
)

_MAX_SUMMARY_PIECES = 200  # More than fill a line.
_BLANKS = re.compile(r"[ \t\r\n]+")

register = template.Library()
register.filter(plain_name)
register.filter(is_middleware)


@register.filter
def plain_names(nodes: list[str] | None) -> str:
    return " · ".join(node_names([plain_name(node)]) for node in nodes or [])


@register.filter
def plain_path(path: list[str]) -> str:
    return " › ".join(map(plain_name, path))


@register.filter
def why(data: dict[str, Any]) -> str:
    """Word an event's `detail`, `reason` or `error` for the reader."""
    return stored_text(data.get("cause"), data.get("detail") or data.get("reason") or data.get("error", ""))


def name_of(step: Step) -> str:
    name = step.facts.get(step.kind, "")
    if step.kind == "node":
        return plain_name(name)
    if step.facts.get("breakpoint"):
        return _("Breakpoint")
    if step.via == Via.REPLY:
        return _("Request for %(name)s") % {"name": name}
    if step.via == Via.WRITE:
        return _("Writes of %(name)s") % {"name": name}
    return name or (_("More budget") if step.facts.get("kind") == "budget" else _("Question"))


def gist_of(step: Step) -> str:
    """What follows a step's name: a node's branch, a model's reply, or a call's arguments."""
    facts = step.facts
    if step.kind == "node":
        following = [node for node in facts.get("next", []) if not is_middleware(node)]
        return f"→ {node_names(following)}" if following else ""
    if reply := facts.get("reply"):
        if asked := Counter(call["name"] for call in reply.get("tool_calls", [])):
            tools = ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in asked.items())
            return _("asks for %(tools)s") % {"tools": tools}
        content = parse_json_object(_text_of(reply.get("content", "")))
        if isinstance(content, str):
            return format_html("<q>{}</q>", one_line(_BLANKS.sub(" ", content)))
        return one_line(_flatten(content))
    if facts.get("kind") == "budget":
        return why(facts)
    if "args" not in facts:
        return ""
    return arguments_line(facts["args"] if has_own_form(step.via) else _flatten(facts["args"]), step.via)


def _flatten(data: Any) -> Any:
    """Turn a value, or each value of an object, into text without JSON's brackets and quotes."""

    def as_words(value: Any) -> str:
        return "".join(islice(_pieces(value), _MAX_SUMMARY_PIECES))

    return {key: as_words(item) for key, item in data.items()} if isinstance(data, dict) else as_words(data)


def _pieces(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for at, (key, item) in enumerate(value.items()):
            yield f"{', ' if at else '('}{key}: "
            yield from _pieces(item)
        yield ")"
    elif isinstance(value, list) and value:
        for at, item in enumerate(value):
            yield "; " if at else ""
            # The keys of a list's records would repeat, and leave no room for the values.
            for column, cell in enumerate(item.values() if isinstance(item, dict) else [item]):
                yield " · " if column else ""
                yield from _pieces(cell)
    else:
        yield "–" if value in ("", [], {}) else as_text(value)


def _text_of(content: Any) -> Any:
    """Return the text of a message whose content is a list of blocks, if it has any."""
    blocks = content if isinstance(content, list) else []
    return (
        " ".join(str(block["text"]) for block in blocks if isinstance(block, dict) and "text" in block)
        or content
    )


def branch_name(branch: Branch) -> str:
    if not branch.is_subgraph:
        return f"#{branch.number}"
    return (_("Branch %(number)s") if branch.parallel else _("Run %(number)s")) % {"number": branch.number}


def state_badge(state: str) -> SafeString:
    return tone_badge(_("Stopped"), "plain") if state == "stopped" else badge(state)


@register.simple_tag
def step_line(step: Step, state: str = "", branch: Branch | None = None) -> SafeString:
    if step.kind == "custom":
        count = len(step.events)
        updates = ngettext("%(count)s update", "%(count)s updates", count) % {"count": count}
        what = format_html('<span class="what">{}</span>', one_line(_flatten(step.facts.get("data"))))
        return format_html("{}{} {}", icon("chat"), what, _took(updates))
    state = state or step.state
    return format_html(
        '{}<span class="what">{} <span class="subtle">{}</span></span> {}{}',
        _symbol(step, state),
        _title(step, branch),
        excerpt(branch.asked, 140) if branch and branch.asked else gist_of(step),
        _marks(step, state),
        _took(duration(step.duration_ms)) if state == "finished" else "",
    )


@register.simple_tag
def row_line(row: Row) -> SafeString:
    step, branch = row.step, row.branch
    if step and not row.folds:
        return step_line(step, row.state, branch)
    if step is None:
        assert branch is not None
        title, gist = format_html("<b>{}</b>", branch_name(branch)), _first_node(branch)
    else:
        title, gist = _title(step, branch), gist_of(step)
    asked = excerpt(branch.asked) if branch else ""
    if step and step.kind == "tool":
        gist, asked = _split_arguments(step)
    return format_html(
        '{}<span class="what">{} <span class="subtle">{}</span></span> {}{}{}<span class="totals">{}</span>',
        _symbol(step, row.state),
        *(title, gist),
        _marks(step, row.state),
        _took(duration(row.working_ms)),
        format_html('<span class="asked">{}</span> ', asked) if asked else "",
        _totals(row.usage),
    )


@register.simple_tag
def row_attributes(row: Row) -> SafeString:
    step = row.step
    is_quiet = step and row.kind == "node" and not row.children and is_middleware(step.facts.get("node", ""))
    attributes = {
        "id": row.id,
        "class": f"step {row.kind}{' folds' if row.folds else ''}{' quiet' if is_quiet else ''}",
        "data-seq": row.seq,
        "data-state": row.state,
        "data-parent": row.parent and row.parent.id,
        "data-version": step and step.last_seq,
        "data-replaces": step and " ".join(each.id for each in step.asked),
        "data-streams": step
        and row.kind == "model"
        and row.state in ("started", "retrying")
        and step.facts["call"],
        "data-open": row.open,
        "data-unfolded": row.folds and row.notable,
    }
    return format_html_join(" ", '{}="{}"', (pair for pair in attributes.items() if pair[1]))


def _symbol(step: Step | None, state: str) -> SafeString:
    if step is None or step.kind == "node":
        return format_html('<span class="dot tone-{}"></span>', tone(state))
    if step.kind == "model":
        return icon("neurology")
    return icon(call_icon(step.via) if step.facts.get("tool") else "help")


def _title(step: Step, branch: Branch | None) -> SafeString:
    name = f"{name_of(step)} {branch_name(branch)}" if branch else name_of(step)
    return format_html("<b>{}</b>" if step.kind == "node" else "{}", name)


def _first_node(branch: Branch) -> str:
    """Events do not name a subgraph. Its first node mostly does, unless it is a stock agent's."""
    name = branch.nodes[0].facts.get("node", "")
    return "" if name in ("model", "agent") or is_middleware(name) else name


def _split_arguments(step: Step) -> tuple[str, str]:
    """Return which sub-agent a tool ran, if it takes that as an argument, and what it was asked."""
    args = step.facts.get("args")
    if not (isinstance(args, dict) and args and all(isinstance(text, str) for text in args.values())):
        return "", gist_of(step)
    # The name of deepagents' sub-agent can be longer than a short request.
    *others, asked = sorted(args, key=lambda key: (key != "subagent_type", len(args[key])))
    return excerpt(", ".join(args[key] for key in others), 140), excerpt(args[asked])


def _marks(step: Step | None, state: str) -> SafeString:
    marks = []
    if step:
        facts, decision = step.facts, step.decision
        if decision and decision != "requested" and facts.get("by"):
            marks.append(_took(", ".join(dict.fromkeys(filter(None, [facts.get("edited_by"), facts["by"]])))))
        if facts.get("verdict") == "granted" and not decision:
            marks += [_took(facts.get("by", "")), tone_badge(_("Allowed in advance"), "good")]
        marks += [badge(decision)] if decision not in ("", state) else []
        marks += [tone_badge(_("From the cache"), "good")] if facts.get("cached") else []
        marks += [badge(step.skip_reason)] if step.skip_reason else []
    marks += [] if state == "finished" else [state_badge(state)]
    return format_html_join("", "{} ", zip(marks))


def _took(text: str) -> SafeString:
    return format_html('<span class="took">{}</span>', text)


def _totals(usage: Usage) -> str:
    counts = (
        (usage.model_calls, ngettext("%(count)s model call", "%(count)s model calls", usage.model_calls)),
        (usage.tool_calls, ngettext("%(count)s tool call", "%(count)s tool calls", usage.tool_calls)),
        (usage.tokens, ngettext("%(count)s token", "%(count)s tokens", usage.tokens)),
    )
    parts = [text % {"count": intcomma(count)} for count, text in counts if count]
    if usage.unpriced:
        known = _("%(known)s + unknown") % {"known": dollars(usage.known_cost)}
        parts.append(known if usage.known_cost else _("cost unknown"))
    elif usage.tokens:
        parts.append(dollars(usage.known_cost))
    return " · ".join(parts)
