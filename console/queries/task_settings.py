"""What a task's caller gave besides its input, as the graph is to get it."""

from contextlib import suppress

from django.db.models import Q

from console.models import Task
from console.models.task_settings import AUTH_USER, WithSettings
from console.policy.task_settings import PARTS, secret_texts
from console.protocol.task_context import TaskSettings
from console.vault import UnreadableSecret


def settings_of(task: WithSettings) -> TaskSettings:
    """It makes no query. Raises `UnreadableSecret` if SECRET_KEY has changed since the task was submitted."""
    settings = task.unsealed()
    context, config, metadata = (settings.get(part, {}) for part in PARTS)
    user = settings.get(AUTH_USER, {})
    # Not those in the metadata, which anyone may set, and so could use to hide an argument from the approver.
    secrets = (
        secret_texts({"context": context, "config": config, "user": user}) if task.sealed_settings else []
    )
    return TaskSettings(context, config, metadata, secrets, user)


def secrets_in_thread(task: Task) -> list[str]:
    """Return what the graph may have copied into its state: in this thread, or one that it was forked from."""
    found, threads = set[str](), {task.thread_id}
    while threads:  # A replay or a fork has a new thread, so this ends.
        tasks = Task.objects.filter(~Q(sealed_settings="") | Q(origin__isnull=False), thread__in=threads)
        rows = tasks.order_by().values_list("sealed_settings", "origin__thread")
        for sealed, _ in rows:
            with suppress(UnreadableSecret):
                found.update(settings_of(Task(sealed_settings=sealed)).secrets)
        threads = {origin for _, origin in rows if origin} - threads
    return sorted(found)
