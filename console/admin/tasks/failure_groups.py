"""Failed tasks by cause, and retrying a group of them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from console import wording
from console.actions.tasks.bulk_retries import MAX_BULK_RETRIES, retry_many
from console.admin.action_forms import ActionForm, ListField
from console.admin.pages import page
from console.admin.searches import RANGE_NAMES, read_filters
from console.admin.tasks.task_list import listed_tasks
from console.admin.views import FormResult, current_user, form_handler, paginate, render_page
from console.api.filters import FailureFilter
from console.models import Task
from console.policy.lifecycle import Reason, Status
from console.policy.roles import Verb
from console.queries.dashboard import period_starts
from console.queries.failures import MAX_FAILURES, Failure, Group, failures_for
from console.templatetags.console import link

_GROUPS_PER_PAGE = 20
_EXAMPLES = 3


@dataclass(frozen=True)
class GroupCard:
    group: Group
    reason: Any
    rows: list[tuple[Failure, Task]]  # Those that are listed, newest first.
    retried: list[Failure]  # Those that its button covers.


@page("tasks/failures/", name="failures", roles=Verb.ENTER)
def failures(request: HttpRequest) -> HttpResponse:
    """List the groups, or with `cause` the tasks of one.

    The page never refreshes itself, so a retry covers exactly what it shows.
    """
    filters, key = read_filters(FailureFilter, request), request.GET.get("cause")
    range_name = filters.pop("range")
    found = failures_for(current_user(request), period_starts(range_name)[0], **filters)
    groups: Any = [group for group in found.groups if key in (None, group.key)]
    row_page = paginate(request, groups, _GROUPS_PER_PAGE)
    return render_page(
        request,
        "console/tasks/failures.html",
        _("Failures"),
        cards=_cards(request, row_page.rows, MAX_BULK_RETRIES if key else _EXAMPLES),
        row_page=row_page,
        one_cause=key is not None,
        task_count=sum(len(group.tasks) for group in groups),
        cause_count=len(groups),
        older_until=found.older_until,
        max_failures=MAX_FAILURES,
        ranges=RANGE_NAMES,
        range=range_name,
    )


def _cards(request: HttpRequest, groups: list[Group], listed: int) -> list[GroupCard]:
    ids = [failure.id for group in groups for failure in group.tasks[:listed]]
    tasks = {task.pk: task for task in listed_tasks(request).filter(pk__in=ids, status=Status.FAILED)}
    return [
        GroupCard(
            group,
            wording.STOP_REASONS[group.stop_reason or Reason.ERROR],
            [(failure, tasks[failure.id]) for failure in group.tasks[:listed] if failure.id in tasks],
            group.tasks[:MAX_BULK_RETRIES],
        )
        for group in groups
    ]


class RetryForm(ActionForm):
    task = ListField()  # Each is "ID TIME".

    def clean_task(self) -> list[tuple[UUID, datetime]]:
        if not (pairs := [text.partition(" ") for text in self.cleaned_data["task"]]):
            raise ValidationError(_("Select at least one task."))
        try:
            seen = [(UUID(pk), datetime.fromisoformat(at).astimezone(UTC)) for pk, _space, at in pairs]
        except (ValueError, OverflowError) as error:
            raise ValidationError(_("Reload the page, and try again.")) from error
        return sorted(seen, key=lambda pair: pair[1])  # Whoever has waited longest is queued first.


@page("tasks/retry/", name="retry_many", roles=Verb.ENTER)
@form_handler
def retry_group(request: HttpRequest) -> FormResult:
    results = retry_many(RetryForm(request.POST).validated()["task"], actor=current_user(request))
    if count := sum(result.refusal is None for result in results):
        text = ngettext("%(count)d task is being retried.", "%(count)d tasks are being retried.", count)
        messages.success(request, text % {"count": count})
    ids_by_cause = defaultdict(list)
    for result in results:
        if result.refusal:
            ids_by_cause[str(result.refusal)].append(result.id)
    for cause, ids in ids_by_cause.items():
        messages.warning(request, _describe_refusal(cause, ids))
    return FormResult(go_to=f"{reverse('admin:failures')}?{request.GET.urlencode()}")


def _describe_refusal(cause: str, ids: list[UUID]) -> str:
    links = format_html_join(
        ", ", "{}", ((link(str(pk)[:8], reverse("admin:task", args=[pk])),) for pk in ids)
    )
    text = ngettext(
        "{count} task was not retried: {tasks}. {cause}",
        "{count} tasks were not retried: {tasks}. {cause}",
        len(ids),
    )
    return format_html(text, count=len(ids), tasks=links, cause=cause)
