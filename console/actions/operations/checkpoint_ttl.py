"""A project's `checkpointer.ttl`: retention of one agent's checkpoints, counted in minutes."""

from datetime import timedelta

from console.actions.operations.retention import new_cursor, prune_batch, prune_threads_without_tasks
from console.actions.periodic_jobs import process_each
from console.db import clock
from console.db.short_transactions import short_transaction
from console.models import Agent, CheckpointTtl, Task, Thread
from console.models.retention import Part
from console.models.tally import EPOCH
from console.projects import storage_keys


def set_checkpoint_ttl(agent: Agent, ttl: storage_keys.CheckpointTtl) -> None:
    """As on LangGraph's server, it spares the threads that were last used before it was first set."""
    if not ttl.default_ttl:
        CheckpointTtl.objects.filter(agent=agent).delete()
        return
    values = {
        "minutes": ttl.default_ttl,
        "keeps_latest": ttl.strategy == "keep_latest",
        "sweep_minutes": ttl.sweep_interval_minutes,
        "due_at": clock.now(),
    }
    progress = new_cursor(now := clock.now()) | {"since": str(now)}
    CheckpointTtl.objects.update_or_create(values, values | {"progress": progress}, agent=agent)


def expire_checkpoints() -> None:
    due = CheckpointTtl.objects.filter(due_at__lte=clock.now())
    process_each(list(due.values_list("pk", flat=True)), _expire_batch)


def _expire_batch(ttl_id: int) -> None:
    with short_transaction():
        if ttl := CheckpointTtl.objects.select_for_update(skip_locked=True).filter(pk=ttl_id).first():
            part, now = Part.OLD_STATES if ttl.keeps_latest else Part.CHECKPOINTS, clock.now()
            tasks = Task.objects.filter(agent=ttl.agent_id)
            more = prune_batch(part, ttl.progress, cutoff := now - timedelta(minutes=ttl.minutes), tasks)
            if not ttl.keeps_latest:
                since = ttl.progress.get("since", EPOCH)
                used = Thread.objects.filter(agent=ttl.agent_id, served__updated_at__gte=since)
                prune_threads_without_tasks(cutoff, used)
            ttl.due_at = now if more else now + timedelta(minutes=ttl.sweep_minutes)
            ttl.save(update_fields=["progress", "due_at"])
