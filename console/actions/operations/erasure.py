"""Erases the data of an account or of an end user, a batch at a time. The request closes an account at once."""

from contextlib import suppress
from uuid import UUID

from axes.utils import reset
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext as _

from console.actions.accounts.users import save_user
from console.actions.audit import audit
from console.actions.configuration import remove
from console.actions.operations import deleting
from console.actions.operations.personal_data import PersonalData
from console.actions.periodic_jobs import process_each
from console.actions.tasks.controls import cancel_task
from console.db.short_transactions import short_transaction
from console.errors import Conflict, NotFound
from console.models import (
    Approval,
    AssistantVersion,
    Case,
    CaseSet,
    Erasure,
    Evaluation,
    Mirror,
    Quota,
    SideThread,
    Tally,
    Task,
)
from console.policy.lifecycle import UNFINISHED
from console.policy.roles import Verb
from console.policy.task_settings import check_end_user
from console.queries.access import SYSTEM, Actor, require
from console.queries.people import is_person, users_who_may
from console.releases.actions.cases import lock_set, record_set_change
from console.store.actions import erase_items

BATCH_SIZE = 50


@transaction.atomic
def request_erasure(person: User | str, *, actor: Actor) -> Erasure:
    """`person` is an account, or an end user's id."""
    require(actor, Verb.CONFIGURE)
    if isinstance(person, str):
        check_end_user(person)
    else:
        _close_account(person, actor)
    data = PersonalData(person)
    data.schedule_quotes.delete()  # Now, while the schedules still say whose they are.
    for schedule in data.schedules:
        remove(schedule, actor=actor)
    erasure, added = Erasure.objects.get_or_create({"asked_by": actor.username}, **data.erasure_key)
    if added:
        _audit("erasure_asked", erasure, actor)
    return erasure


def _close_account(user: User, actor: Actor) -> None:
    if not is_person(user):
        raise Conflict(_("This is the console's own account, not a person. Erase an end user by their id."))
    if actor == user:
        raise Conflict(_("You cannot erase yourself. Ask another admin."))
    if list(users_who_may(Verb.CONFIGURE)[:2]) == [user]:
        raise Conflict(_("This would leave the console without an admin."))
    save_user(user, {"is_active": False}, roles=[], actor=actor)


def _audit(verb: str, erasure: Erasure, actor: Actor, **data: object) -> None:
    kind = "user" if erasure.user else "end_user"
    audit(f"{kind}.{verb}", erasure.user or erasure, actor=actor, **data)


def advance_erasures() -> None:
    pending = Erasure.objects.select_related("user")
    process_each((erasure.user or erasure.end_user for erasure in pending), advance_erasure)


def advance_erasure(person: User | str) -> None:
    data = PersonalData(person)
    batch = set(data.threads.values_list("pk", flat=True)[:BATCH_SIZE])
    threads = _with_derived_threads(batch | deleting.evaluation_threads(data.cases))
    for tasks in (data.tasks, Task.objects.filter(thread__in=threads)):
        # Do not cancel an evaluation's tasks: that would skew its results.
        stoppable = tasks.filter(Q(background=False) | Exists(Mirror.objects.filter(shadow=OuterRef("pk"))))
        for task_id in stoppable.filter(status__in=UNFINISHED).values_list("pk", flat=True):
            with suppress(Conflict, NotFound):
                cancel_task(task_id, actor=SYSTEM)
    with short_transaction():
        erasure = data.erasures.select_for_update(skip_locked=True).first()
        if erasure is None or deleting.lock_threads(threads) != threads:
            return  # Another transaction holds the locks.
        cases = Case.objects.filter(Q(source__thread__in=threads) | Q(pk__in=data.cases))
        sets = [
            lock_set(case_set)
            for case_set in CaseSet.objects.filter(pk__in=cases.values("set")).order_by("pk")
        ]
        if _with_derived_threads(threads) != threads:
            return
        if reason := _blocking_reason(data, threads, sets):
            Erasure.objects.filter(pk=erasure.pk).exclude(waits_for=reason).update(waits_for=reason)
        elif threads or sets:
            deleting.delete_cases(cases)
            deleting.delete_shared_checkpoints(threads, data.aged_side_threads)
            for case_set in sets:
                record_set_change(case_set, "case.erased", SYSTEM)
            erasure.tasks += deleting.delete_threads(threads) if threads else 0
            erasure.waits_for = ""
            erasure.save()
        elif erase_items(data.owner):
            _finish_erasure(data, erasure)


def _with_derived_threads(threads: set[UUID]) -> set[UUID]:
    """Add the threads of reruns, and of the runs of cases that were made from any of them."""
    found, frontier = set(threads), threads
    while frontier:
        reruns = deleting.with_reruns(frontier)
        runs = deleting.evaluation_threads(Case.objects.filter(source__thread__in=frontier))
        frontier = {*reruns, *runs} - found
        found |= frontier
    return found


def _blocking_reason(data: PersonalData, threads: set[UUID], sets: list[CaseSet]) -> str:
    running = Evaluation.objects.filter(status=Evaluation.Status.RUNNING)
    started_by_them = Q(started_by=data.account.username) if data.account else Q()
    if run := running.filter(Q(set__in=sets) | started_by_them).first():
        return f"The {run} is running, and uses this user's cases or tasks."
    if task := Task.objects.filter(deleting.ACTIVE_TASK, thread__in=threads).only("pk").first():
        return f"The task {task.pk} has not stopped yet."
    sharing = deleting.shared_side_threads(threads, data.aged_side_threads).values("thread")
    if task := Task.objects.filter(thread__in=sharing, lease_until__isnull=False).only("pk").first():
        return f"The task {task.pk} is running, and shares checkpoints with this user's tasks."
    if approval := Approval.objects.pending().filter(task__thread__in=threads).first():
        return f"The action {approval} is in doubt. Say under Approvals whether it happened."
    return ""


def _finish_erasure(data: PersonalData, erasure: Erasure) -> None:
    deleting.delete_shared_checkpoints((), data.aged_side_threads)
    _audit("erased", erasure, SYSTEM, asked_by=erasure.asked_by, tasks=erasure.tasks)
    if user := data.account:
        Tally.objects.filter(span__in=Tally.Span.values, audience=user.pk).delete()
        reset(username=user.username)
        User.objects.filter(pk=user.pk).delete()  # Cascades to memories, tokens, quota and group memberships.
    else:
        data.memories.delete()
        AssistantVersion.objects.filter(user=data.end_user).delete()
        Quota.objects.filter(end_user=data.end_user).delete()
        SideThread.objects.filter(data.aged_side_threads).delete()
        erasure.delete()
