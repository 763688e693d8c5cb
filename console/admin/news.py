"""What has just happened, for the toasts and desktop notifications of an open page (static/console/news.js)."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import AnonymousUser, User
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from console.actions.access import can
from console.admin.wording import STOP_REASONS
from console.models import Approval, AuditEntry, Task
from console.policy.lifecycle import Reason, Status
from console.policy.roles import Verb

_RECENT = timedelta(minutes=10)
_MOST = 3  # Of each kind.


@dataclass(frozen=True)
class Item:
    """A lock screen may show it, so it holds nothing that a user or a model wrote."""

    key: str
    at: datetime
    title: str
    url: str
    tone: str = ""  # Without one it gets no toast: a new card has its own prompt.


def news_for(user: User | AnonymousUser) -> list[Item]:
    if not can(user, Verb.DECIDE):
        return []
    since = timezone.now() - _RECENT
    return sorted([*_cards(), *_failures(since), *_changes(since, user)], key=lambda item: item.at)


def _cards() -> Iterator[Item]:
    cards = Approval.objects.pending().filter(task__mode=Task.Mode.LIVE, task__background=False)
    for card in cards.order_by("-id").values("pk", "created_at", "kind", "tool", "task__agent__name")[:_MOST]:
        if card["kind"] == Approval.Kind.IN_DOUBT:
            title = _("In doubt: did %(tool)s happen?")
        else:
            title = _("%(agent)s wants to run %(tool)s") if card["tool"] else _("%(agent)s has a question")
        names = {"agent": card["task__agent__name"], "tool": card["tool"]}
        yield Item(
            f"card-{card['pk']}",
            card["created_at"],
            title % names,
            reverse("admin:approval", args=[card["pk"]]),
        )


def _failures(since: datetime) -> Iterator[Item]:
    failed = Task.objects.live().filter(status=Status.FAILED, ended_at__gte=since, background=False)
    rows = failed.order_by("-ended_at").values_list("pk", "ended_at", "agent__name", "stop_reason")
    for task_id, at, agent, reason in rows[:_MOST]:
        names = {"agent": agent, "reason": STOP_REASONS[reason or Reason.ERROR]}
        title = _("A task of %(agent)s failed (%(reason)s)") % names
        yield Item(f"task-{task_id}", at or since, title, reverse("admin:task", args=[task_id]), "bad")


def _changes(since: datetime, user: User | AnonymousUser) -> Iterator[Item]:
    entries = AuditEntry.objects.filter(at__gte=since, action__in=("level.changed", "approval.escalated"))
    for entry in entries.exclude(actor=user.get_username()).order_by("-at")[:_MOST]:
        if entry.action == "level.changed":
            names = {"by": entry.actor, "agent": entry.data["agent"], "level": entry.data["level"]}
            words = (
                _("%(by)s set %(agent)s to %(level)s")
                if names["agent"]
                else _("%(by)s set the level to %(level)s")
            )
            url = reverse("admin:console_levelchange_changelist")
        else:
            names = {"card": entry.subject, "group": entry.data["group"]}
            words, url = (
                _("%(card)s is escalated to %(group)s"),
                reverse("admin:approval", args=[entry.subject_id]),
            )
        yield Item(f"audit-{entry.pk}", entry.at, words % names, url, "warn")
