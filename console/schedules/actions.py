"""Starts scheduled tasks, through the same `submit_task` as a person's."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.actions.periodic_jobs import process_each
from console.actions.tasks.inputs import graph_input_for
from console.actions.tasks.settings import check_context
from console.actions.tasks.submissions import submit_task
from console.db import clock
from console.db.short_transactions import short_transaction
from console.errors import Invalid, Refused
from console.models import AuditEntry, Schedule, Task
from console.notifications.actions.triggers import notify_schedule_skipped
from console.policy.causes import in_english
from console.policy.roles import Verb
from console.policy.task_settings import check_end_user
from console.protocol.causes import NO_CAUSE, Cause, because, verbatim
from console.protocol.values import mask_secrets
from console.queries.access import SYSTEM, can
from console.queries.pruned import has_history
from console.queries.references import require_not_archived
from console.server.actions.crons import start_cron_run
from console.vault import UnreadableSecret


def reschedule(schedule_id: int, changed: Collection[str]) -> None:
    """Validate changed settings and set the next run. Refuse a schedule that could never start a task."""
    schedule = Schedule.objects.get(pk=schedule_id)
    if schedule.enabled:
        require_not_archived(schedule.agent)
    if "user" in changed and not can(schedule.user, Verb.SUBMIT):
        raise Invalid(
            _("“%(user)s” may not start tasks, so cannot be the requester of “%(schedule)s”.")
            % {"user": schedule.user, "schedule": schedule}
        )
    if {"agent", "input", "end_user", "context", "config", "sealed_settings"} & set(changed):
        try:
            graph_input_for(schedule.agent, schedule.request)
            check_context(schedule.agent, schedule.agent.version, schedule.unmasked_settings())
            if schedule.end_user:
                check_end_user(schedule.end_user)
        except (Invalid, UnreadableSecret) as error:
            raise Invalid(
                _("The schedule “%(schedule)s” could start no task. %(error)s")
                % {"schedule": schedule, "error": error}
            ) from error
    if {"cron", "time_zone", "enabled"} & set(changed):
        schedule.next_at = schedule.next_after(clock.now()) if schedule.enabled else None
        schedule.save(update_fields=["next_at"])


def fire_due_schedules() -> None:
    now = clock.now()
    due = Schedule.objects.filter(next_at__lte=now)

    def fire(schedule_id: int) -> None:
        # The task and the next time are committed together, so another worker finds both or neither.
        with short_transaction():
            if schedule := due.select_for_update(skip_locked=True).filter(pk=schedule_id).first():
                _fire(schedule, now)

    process_each(due.order_by("next_at").values_list("pk", flat=True), fire)


def skip_due_schedules(cause: Cause) -> list[str]:
    now = clock.now()
    due = list(Schedule.objects.filter(next_at__lte=now).select_for_update())
    for schedule in due:
        _fire(schedule, now, cause)
    return [schedule.name for schedule in due]


def _fire(schedule: Schedule, now: datetime, problem: Cause = NO_CAUSE) -> None:
    due, problem = schedule.next_at, problem or _reason_to_skip(schedule, now)
    if not problem and (cause := _try_submit(schedule)):
        problem = because("schedule_refused") + cause
        notify_schedule_skipped(schedule, in_english(problem))
    if schedule.last_task_id and not problem:
        Task.objects.filter(pk=schedule.last_task_id).update(schedule_name=schedule.name)
    # From now, not from when it was due: runs missed in an outage collapse into this one.
    schedule.next_at, schedule.last_at = schedule.next_after(now), now
    schedule.last_problem, schedule.last_cause = in_english(problem), problem.sentences
    schedule.save()
    if problem:
        why = {"reason": schedule.last_problem, AuditEntry.CAUSE: schedule.last_cause}
        audit("schedule.skipped", schedule, actor=SYSTEM, due=due, **why)
    else:
        audit("schedule.fired", schedule, actor=SYSTEM, due=due, task=schedule.last_task_id)


def _reason_to_skip(schedule: Schedule, now: datetime) -> Cause:
    if schedule.late_minutes and schedule.due_after(now - timedelta(minutes=schedule.late_minutes))[0] > now:
        return because("schedule_late", count=schedule.late_minutes)
    if schedule.skip_if_busy and schedule.last_task and not schedule.last_task.ended:
        return because("schedule_busy")
    return NO_CAUSE


def _try_submit(schedule: Schedule) -> Cause:
    """Submit the task. Return why it could not start, if it could not."""
    last = schedule.last_task if schedule.same_thread else None
    same = last and (last.agent_id, last.requester_id, last.user) == (
        schedule.agent_id,
        schedule.user_id,
        schedule.end_user,
    )
    if not can(schedule.user, Verb.SUBMIT):
        return because("schedule_without_role", user=schedule.user.username)
    try:
        if schedule.client:
            schedule.last_task = start_cron_run(schedule)
            return NO_CAUSE
        schedule.last_task = submit_task(
            schedule.agent.name,
            schedule.request,
            actor=schedule.user,
            thread_id=last.thread_id if last and same and has_history(last.thread) else None,
            user=schedule.end_user or None,
            settings=schedule.unmasked_settings(),
            set_by=SYSTEM,  # Only an admin can save a schedule.
        )
    except (Refused, UnreadableSecret) as refusal:
        return verbatim(mask_secrets(str(refusal)))
    return NO_CAUSE
