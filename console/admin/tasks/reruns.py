"""Replaying a task, forking it, and the banner on the resulting task."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from django.contrib.auth.models import AnonymousUser, User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from console.actions.tasks.reruns import fork_point, fork_task, replay_task
from console.admin.action_forms import ActionForm, NumberField, TextField
from console.admin.idempotent_forms import idempotent_form_handler
from console.admin.pages import page
from console.admin.tasks.state_form import StateKey, editable_keys, read_state_update
from console.admin.views import FormResult, current_user, int_or_zero, render_page
from console.errors import Conflict
from console.models import Call, Task
from console.playback.comparison import Comparison, finding_of
from console.playback.state import state_at_checkpoint
from console.policy.roles import Verb
from console.queries.access import require, tasks_for
from console.queries.pruned import pruned_parts, require_not_pruned
from console.queries.redaction import is_viewer_only
from console.templatetags.playback import describe_row

MAX_ACTIONS_LISTED = 50


@dataclass(frozen=True)
class Banner:
    origin: Task | None  # None if there is none, or if this person may not see it.
    difference: str = ""
    seq: int | None = None  # Where the difference is, in the task itself.
    matches: bool = False


def build_banner(task: Task, user: User | AnonymousUser) -> Banner | None:
    """Its verdict is the comparison's, so that the two pages agree."""
    if task.live and task.origin_seq is None:
        return None
    origin = tasks_for(user).only("last_seq").filter(reruns=task).first()
    if task.is_replay and (finding := finding_of(task)):
        return Banner(origin, finding.text, finding.seq)
    if not (origin and task.ended) or pruned_parts(origin) or pruned_parts(task):
        return Banner(origin)
    # A viewer compares redacted values, so the cached result is per user.
    cache_key = (origin.last_seq, task.last_seq, is_viewer_only(user), user.pk, get_language())
    difference, seq = _first_difference(origin.pk, task.pk, cache_key)
    return Banner(origin, difference, seq, matches=not difference)


@lru_cache(maxsize=256)
def _first_difference(left: UUID, right: UUID, cache_key: Hashable) -> tuple[str, int | None]:
    """Cached, because an open page refetches itself on every console event."""
    tasks = Task.objects.select_related("agent").in_bulk([left, right])
    comparison = Comparison(tasks[left], tasks[right])
    if row := comparison.first_row:
        return describe_row(row), row.right.step.seq if row.right else None
    if comparison.endings_differ:
        return _("The steps are the same, but it ended another way."), None
    if comparison.replay and comparison.output_changes:
        return _("The steps are the same, but the output differs."), None
    return "", None


@page("tasks/<uuid:task_id>/replay/", name="replay", roles=Verb.ENTER)
@idempotent_form_handler
def replay(request: HttpRequest, task_id: UUID) -> FormResult:
    return _redirect_to_task(replay_task(task_id, actor=current_user(request)))


@page("tasks/<uuid:task_id>/fork/", name="fork", roles=Verb.ENTER)
def fork_page(request: HttpRequest, task_id: UUID) -> HttpResponse:
    task, seq = _get_forkable_task(request, task_id), int_or_zero(request.GET.get("step")) or 1
    checkpoint, _before = fork_point(task, seq)
    started = task.events.filter(kind="node.started", data__checkpoint=checkpoint).values_list(
        "data", flat=True
    )
    lineage = [each for each in (task, *task.lineage()) if each.live]
    performed = list(
        Call.objects.performed().filter(task__in=lineage).defer("result")[: MAX_ACTIONS_LISTED + 1]
    )
    return render_page(
        request,
        "console/tasks/playback/fork.html",
        _("Fork task %(id)s") % {"id": task.short_id},
        task=task,
        seq=seq,
        nodes=list(dict.fromkeys(data["node"] for data in started if len(data["path"]) == 1)),
        keys=_state_keys(task, checkpoint),
        performed=performed[:MAX_ACTIONS_LISTED],
        more_performed=len(performed) > MAX_ACTIONS_LISTED,
    )


class ForkForm(ActionForm):
    step = NumberField()
    mode = TextField(empty_value=Task.Mode.SHADOW)


@page("tasks/<uuid:task_id>/fork/submit/", name="submit_fork", roles=Verb.ENTER)
@idempotent_form_handler
def fork(request: HttpRequest, task_id: UUID) -> FormResult:
    task, data = _get_forkable_task(request, task_id), ForkForm(request.POST).validated()
    seq, mode = data["step"], data["mode"]
    state = read_state_update(_state_keys(task, fork_point(task, seq)[0]), request.POST)
    return _redirect_to_task(
        fork_task(
            task.pk, seq, state_in=state_at_checkpoint, state=state, mode=mode, actor=current_user(request)
        )
    )


def _get_forkable_task(request: HttpRequest, task_id: UUID) -> Task:
    task = get_object_or_404(tasks_for(request.user).select_related("agent"), pk=task_id)
    require(request.user, Verb.STEER)
    require_not_pruned(task)
    return task


def _state_keys(task: Task, checkpoint: str) -> list[StateKey]:
    if (state := state_at_checkpoint(task, checkpoint)) is None:
        raise Conflict(_("This task's checkpoints have been deleted, so it cannot be forked."))
    return list(editable_keys(state, task.agent.outline))


def _redirect_to_task(task: Task) -> FormResult:
    return FormResult(go_to=reverse("admin:task", args=[task.pk]))
