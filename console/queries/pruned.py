"""Checks and reports which parts of a task retention has deleted."""

from django.db.models import F
from django.utils.text import get_text_list
from django.utils.translation import gettext as _

from console import db
from console.errors import Gone
from console.models import Pruning, Task, Thread
from console.models.retention import Part

_pruned = db.Prepared(lambda *, thread: Pruning.objects.filter(thread=thread).values_list("part").order_by())


def pruned_parts(task: Task) -> list[Part]:
    prunings = Pruning.objects.filter(thread__tasks=task.pk, through__gte=F("thread__tasks__number"))
    return [Part(part) for part in prunings.order_by("-part").values_list("part", flat=True)]


def pruned_message(task: Task, parts: list[Part]) -> str:
    names = get_text_list([str(part.label) for part in parts], _("and"))
    if Pruning.objects.filter(thread__tasks=task.pk, on_request=True).exists():
        return _("A client has deleted the thread, and with it this task's %(parts)s.") % {"parts": names}
    return _("Because of its age, retention has deleted this task's %(parts)s.") % {"parts": names}


def require_not_pruned(task: Task, *needed: Part) -> None:
    """Raise `Gone` if any needed part has been deleted. By default, all parts are needed."""
    if lost := [part for part in pruned_parts(task) if part in (needed or Part)]:
        raise Gone(pruned_message(task, lost))


def lock_unpruned_task(task: Task) -> None:
    """Raise `Gone` if any part has been deleted, and lock out retention until the transaction commits."""
    list(Thread.objects.select_for_update(no_key=True).filter(pk=task.thread_id).values("pk"))
    require_not_pruned(task)


def has_history(thread: Thread) -> bool:
    return all(part in (Part.EVENTS, Part.OLD_STATES) for (part,) in _pruned.rows(thread=thread.pk))


def require_history(thread: Thread) -> None:
    """Raise `Gone` if the history is deleted, or the agent would run without it. Lock the thread first."""
    if not has_history(thread):
        if thread.prunings.filter(on_request=True).exists():
            raise Gone(_("A client has deleted this thread. Start a new one."))
        raise Gone(_("Because of its age, retention has deleted this thread's history. Start a new thread."))
