"""Erases one user's data. The request closes the account at once; the rest is done a batch at a time."""

from contextlib import suppress
from uuid import UUID

from axes.utils import reset
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from console.actions.accounts.users import save_user, users_who_may
from console.actions.audit import audit
from console.actions.configuration import remove
from console.actions.operations import deleting
from console.actions.periodic_jobs import process_each
from console.actions.tasks.controls import cancel_task
from console.actions.tasks.transactions import short_transaction
from console.errors import Conflict, NotFound
from console.models import (
    Approval,
    Case,
    CaseSet,
    Erasure,
    Evaluation,
    Mirror,
    StoreWriter,
    Tally,
    Task,
)
from console.policy.lifecycle import UNFINISHED
from console.policy.roles import Verb
from console.queries.access import SYSTEM, Actor, require
from console.releases.actions.cases import lock_set, record_set_change

BATCH_SIZE = 50


def count_user_data(user: User) -> dict[str, int]:
    """Count what an erasure would delete, for the confirmation prompt."""
    written, own = StoreWriter.objects.filter(user=user).count(), _unshared_store_items(user).count()
    return {
        "tasks": user.tasks.count(),
        "unfinished": user.tasks.filter(status__in=UNFINISHED).count(),
        "memories": user.memories.count(),
        "store items": own,
        "schedules": user.schedules.count(),
        "tokens": user.api_tokens.count(),
        "shared store items": written - own,
        "shared conversations": deleting.shared_side_threads(user.threads.all(), user.pk)
        .values("name")
        .distinct()
        .count(),
    }


@transaction.atomic
def request_erasure(user: User, *, actor: Actor) -> None:
    require(actor, Verb.CONFIGURE)
    if actor == user:
        raise Conflict(_("You cannot erase yourself. Ask another admin."))
    if list(users_who_may(Verb.CONFIGURE)[:2]) == [user]:
        raise Conflict(_("This would leave the console without an admin."))
    save_user(user, {"is_active": False}, roles=[], actor=actor)
    for schedule in user.schedules.all():
        remove(schedule, actor=actor)
    if Erasure.objects.get_or_create(user=user, defaults={"asked_by": actor.username})[1]:
        audit("user.erasure_asked", user, actor=actor)


def advance_erasures() -> None:
    process_each((erasure.user for erasure in Erasure.objects.select_related("user")), advance_erasure)


def advance_erasure(user: User) -> None:
    threads = _with_derived_threads(set(user.threads.values_list("pk", flat=True)[:BATCH_SIZE]))
    for tasks in (user.tasks.all(), Task.objects.filter(thread__in=threads)):
        # Do not cancel an evaluation's tasks: that would skew its results.
        stoppable = tasks.filter(Q(background=False) | Exists(Mirror.objects.filter(shadow=OuterRef("pk"))))
        for task_id in stoppable.filter(status__in=UNFINISHED).values_list("pk", flat=True):
            with suppress(Conflict, NotFound):
                cancel_task(task_id, actor=SYSTEM)
    with short_transaction():
        erasure = Erasure.objects.select_for_update(skip_locked=True).filter(user=user).first()
        if erasure is None or deleting.lock_threads(threads) != threads:
            return  # Another transaction holds the locks.
        cases = Case.objects.filter(source__thread__in=threads)
        sets = [
            lock_set(case_set)
            for case_set in CaseSet.objects.filter(pk__in=cases.values("set")).order_by("pk")
        ]
        if _with_derived_threads(threads) != threads:
            return
        if reason := _blocking_reason(user, threads, sets):
            Erasure.objects.filter(pk=erasure.pk).exclude(waits_for=reason).update(waits_for=reason)
        elif threads:
            deleting.delete_cases(cases)
            deleting.delete_shared_checkpoints(threads, user.pk)
            for case_set in sets:
                record_set_change(case_set, "case.erased", SYSTEM)
            erasure.tasks, erasure.waits_for = erasure.tasks + deleting.delete_threads(threads), ""
            erasure.save()
        else:
            _finish_erasure(user, erasure)


def _with_derived_threads(threads: set[UUID]) -> set[UUID]:
    """Add the threads of replays, forks, shadows and case runs: they copy the data, whoever started them."""
    found, frontier = set(threads), threads
    while frontier:
        reruns = Task.objects.filter(origin__thread__in=frontier).values_list("thread", flat=True)
        runs = deleting.evaluation_threads(Case.objects.filter(source__thread__in=frontier))
        frontier = {*reruns, *runs} - found
        found |= frontier
    return found


def _blocking_reason(user: User, threads: set[UUID], sets: list[CaseSet]) -> str:
    running = Evaluation.objects.filter(status=Evaluation.Status.RUNNING)
    if run := running.filter(Q(set__in=sets) | Q(started_by=user.username)).first():
        return f"The {run} is running, and uses this user's cases or tasks."
    if task := Task.objects.filter(deleting.ACTIVE_TASK, thread__in=threads).only("pk").first():
        return f"The task {task.pk} has not stopped yet."
    sharing = deleting.shared_side_threads(threads, user.pk).values("thread")
    if task := Task.objects.filter(thread__in=sharing, lease_until__isnull=False).only("pk").first():
        return f"The task {task.pk} is running, and shares checkpoints with this user's tasks."
    if approval := Approval.objects.pending().filter(task__thread__in=threads).first():
        return f"The action {approval} is in doubt. Say under Approvals whether it happened."
    return ""


def _unshared_store_items(user: User) -> QuerySet[StoreWriter]:
    others = StoreWriter.objects.filter(prefix=OuterRef("prefix"), key=OuterRef("key")).exclude(user=user)
    return StoreWriter.objects.filter(~Exists(others), user=user)


def _finish_erasure(user: User, erasure: Erasure) -> None:
    if items := list(_unshared_store_items(user).values_list("prefix", "key")):
        with connection.cursor() as cursor:
            cursor.executemany("DELETE FROM store WHERE prefix = %s AND key = %s", items)
    deleting.delete_shared_checkpoints((), user.pk)
    Tally.objects.filter(span__in=Tally.Span.values, audience=user.pk).delete()
    reset(username=user.username)
    audit("user.erased", user, actor=SYSTEM, asked_by=erasure.asked_by, tasks=erasure.tasks)
    User.objects.filter(pk=user.pk).delete()  # Cascades to memories, tokens, quota and group memberships.
