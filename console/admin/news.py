"""Recent events, for an open page's toasts and desktop notifications (static/console/news.js)."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import AnonymousUser, User
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console.db import clock
from console.models import Approval, AuditEntry, Task
from console.policy.failures import BURST_GAP
from console.policy.lifecycle import Reason
from console.policy.roles import Verb
from console.queries.access import can
from console.queries.failures import failed_tasks
from console.wording import STOP_REASONS, action_title

_MAX_AGE = timedelta(minutes=10)
_MAX_ITEMS = 3  # Of each kind.
_MAX_COUNTED = 100


@dataclass(frozen=True)
class NewsItem:
    """A lock screen may show it, so it holds nothing that a user or a model wrote."""

    key: str
    at: datetime
    title: str
    url: str
    tone: str = ""  # Empty means no toast: a new approval has its own prompt.
    burst_since: datetime | None = None  # For failures: the first of those that it stands for.


def news_for(user: User | AnonymousUser) -> list[NewsItem]:
    if not can(user, Verb.DECIDE):
        return []
    since = clock.now() - _MAX_AGE
    return sorted(
        [*_pending_approvals(), *_failed_tasks(since, user), *_level_changes_and_escalations(since, user)],
        key=lambda item: item.at,
    )


def _pending_approvals() -> Iterator[NewsItem]:
    pending = Approval.objects.pending().filter(task__mode=Task.Mode.LIVE, task__background=False)
    rows = pending.order_by("-id").values(
        "pk", "created_at", "kind", "tool", "call__via", "task__agent__name"
    )
    for approval in rows[:_MAX_ITEMS]:
        agent, tool = approval["task__agent__name"], approval["tool"]
        if approval["kind"] == Approval.Kind.IN_DOUBT:
            title = _("In doubt: did %(tool)s happen?") % {"tool": tool}
        elif approval["kind"] == Approval.Kind.BUDGET:
            title = _("%(agent)s asks for more budget") % {"agent": agent}
        elif tool:
            text, name = action_title(approval["call__via"], tool, pending=True)
            title = text.format(agent=agent, name=name)
        else:
            title = _("%(agent)s has a question") % {"agent": agent}
        yield NewsItem(
            f"approval-{approval['pk']}",
            approval["created_at"],
            title,
            reverse("admin:approval", args=[approval["pk"]]),
        )


def _failed_tasks(since: datetime, user: User | AnonymousUser) -> Iterator[NewsItem]:
    """Yield one item for each burst of failures."""
    columns = ("pk", "ended_at", "agent__name", "stop_reason")
    rows = list(failed_tasks(user, since).values_list(*columns, named=True)[: _MAX_COUNTED + 1])
    bursts: list[list[Any]] = []
    for row in rows:
        if not bursts or bursts[-1][-1].ended_at - row.ended_at >= BURST_GAP:
            bursts.append([])
        bursts[-1].append(row)
    for burst in bursts[:_MAX_ITEMS]:
        newest, oldest, count = burst[0], burst[-1], len(burst)
        if count == 1:
            params = {"agent": newest.agent__name, "reason": STOP_REASONS[newest.stop_reason or Reason.ERROR]}
            title = _("A task of %(agent)s failed (%(reason)s)") % params
            url = reverse("admin:task", args=[newest.pk])
        else:
            is_cut = len(rows) > _MAX_COUNTED and burst is bursts[-1]
            title = ngettext("%(count)s task has failed", "%(count)s tasks have failed", count)
            title %= {"count": f"{count - 1}+" if is_cut else count}
            url = reverse("admin:failures", query={"range": "1h"})
        yield NewsItem(f"task-{oldest.pk}", newest.ended_at, title, url, "bad", oldest.ended_at)


def _level_changes_and_escalations(since: datetime, user: User | AnonymousUser) -> Iterator[NewsItem]:
    entries = AuditEntry.objects.filter(at__gte=since, action__in=("level.changed", "approval.escalated"))
    for entry in entries.exclude(actor=user.get_username()).order_by("-at")[:_MAX_ITEMS]:
        if entry.action == "level.changed":
            params = {"by": entry.actor, "agent": entry.data["agent"], "level": entry.data["level"]}
            template = (
                _("%(by)s set %(agent)s to %(level)s")
                if params["agent"]
                else _("%(by)s set the level to %(level)s")
            )
            url = reverse("admin:console_levelchange_changelist")
        else:
            params = {"approval": entry.subject, "group": entry.data["group"]}
            template, url = (
                _("%(approval)s is escalated to %(group)s"),
                reverse("admin:approval", args=[entry.subject_id]),
            )
        yield NewsItem(f"audit-{entry.pk}", entry.at, template % params, url, "warn")
