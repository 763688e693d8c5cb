"""Filters that render steps and their differences."""

import json

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from console import wording
from console.models import Task
from console.playback.comparison import Row
from console.playback.comparison_lines import Line
from console.playback.differences import Change, Path
from console.playback.tree import Entry
from console.policy.variations import common_prefix_length
from console.protocol.large_values import read_preview
from console.templatetags.console import duration, excerpt, label, tone
from console.templatetags.payloads import draw
from console.templatetags.steps import branch_name, gist_of, name_of, state_badge, why

register = template.Library()
register.filter(branch_name)

_CONTEXT_CHARS = 120
_MAX_CHARS = 2000


@register.filter
def step_name(entry: Entry) -> str:
    step = entry.step
    if step.kind == "note":
        return Truncator(why(step.facts) or label(step.state)).chars(140)
    return name_of(step)


def step_summary(entry: Entry) -> str:
    if not (branch := entry.branch):
        return gist_of(entry.step)
    if branch.asked and entry.step is branch.nodes[0]:
        return format_html("{} · {}", branch_name(branch), excerpt(branch.asked, 140))
    return branch_name(branch)


@register.filter
def summary_in_branch(entry: Entry) -> str:
    """The heading above it has named its subgraph's branch."""
    return gist_of(entry.step) if entry.branch and entry.branch.is_subgraph else step_summary(entry)


@register.filter
def line_name(line: Line) -> str:
    return step_name(line.row.entry) if line.row else branch_name(next(filter(None, line.branches)))


@register.filter
def step_badge(entry: Entry) -> str:
    """Render a badge for an unusual state, mark or decision, or nothing for an ordinary step."""
    step = entry.step
    unusual = step.state if step.state != "finished" else step.skip_reason or step.decision
    return state_badge(unusual) if unusual and step.kind != "note" else ""


@register.simple_tag
def waterfall_row(entry: Entry, total_ms: float) -> SafeString:
    """Render one row in Python, because a template is too slow for the thousands in a long task."""
    step, scale = entry.step, 100 / (total_ms or 1)
    seqs = " ".join(str(event.seq) for each in (step, *step.asked) for event in each.events)
    waited = step.decision and entry.waited_ms >= 1000
    return format_html(
        '<li><a href="?step={}" tabindex="-1" class="{} tone-{}" data-seqs="{}" data-node="{}" data-from="{}"'
        ' style="--depth:{};--from:{}%;--width:{}%"><span class="what"><b>{}</b> {}</span>{}'
        '<span class="bar"></span><span class="took">{}</span></a></li>',
        *(step.seq, step.kind, tone(step.state), seqs),
        *(entry.top_node, json.dumps(entry.came_from), min(entry.depth, 6)),
        *(f"{entry.start_ms * scale:.2f}", f"{entry.working_ms * scale:.2f}", step_name(entry)),
        _("waited %(time)s") % {"time": duration(entry.waited_ms)} if waited else step_summary(entry),
        step_badge(entry),
        "" if step.kind == "note" else duration(entry.working_ms),
    )


@register.filter
def dotted_path(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


@register.filter
def changed_part(change: Change, side: str) -> SafeString:
    """Render one side of a change. A long text shows only the part that differs, with some context."""
    content = change.before if side == "before" else change.after
    are_texts = all(isinstance(one, str) and not read_preview(one) for one in (change.before, change.after))
    if not (are_texts and len(content) > _CONTEXT_CHARS):
        # Where a value was changed, its blanks may be all that differs.
        return draw(content, _MAX_CHARS, allow_layout=change.kind in ("added", "removed"))
    start = common_prefix_length(change.before, change.after)
    end = len(content) - common_prefix_length(change.before[start:][::-1], change.after[start:][::-1])
    return format_html(
        '<div class="verbatim">{}<mark>{}</mark>{}</div>',
        ("…" if start > _CONTEXT_CHARS else "") + content[max(0, start - _CONTEXT_CHARS) : start],
        Truncator(content[start:end]).chars(_MAX_CHARS),
        Truncator(content[end:]).chars(_CONTEXT_CHARS),
    )


@register.filter
def differing_aspects(row: Row) -> str:
    return ", ".join(str(wording.ASPECTS[aspect]) for aspect in row.differs)


@register.filter
def describe_row(row: Row) -> str:
    left, right = (step_name(entry) if entry else "" for entry in (row.left, row.right))
    return wording.describe_difference(row.differs, left, right)


@register.filter
def running_time(task: Task) -> str:
    return duration(task.running_seconds * 1000)
