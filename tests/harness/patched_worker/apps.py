import os
import sys
import threading
from itertools import chain, repeat
from unittest.mock import DEFAULT, patch

from django.apps import AppConfig


class PatchedWorker(AppConfig):
    name = "tests.harness.patched_worker"

    def ready(self):
        if sys.argv[1] in ("up", "worker"):
            globals()[os.environ["PATCH_WORKER"]]()


def unswept():
    """It neither sweeps nor polls, so only Celery can tell it of a task."""
    patch("console.worker.worker.SWEEP_SECONDS", 3600).start()


def never_a_batch():
    """It streams replies however many tasks have come before, so that the order of tests does not matter."""
    patch("console.worker.audience._BATCH_SECONDS", 0).start()


def hanging_commits():
    """Its commit thread never returns from the transaction that would start a tool."""
    patch(
        "console.actions.ledger.tool_calls.begin", lambda *args, **options: threading.Event().wait()
    ).start()


def failing_celery_task():
    """Its first Celery task fails before it has taken its run."""
    from console.actions.tasks.leases import Lease

    errors = chain([RuntimeError("Celery has changed.")], repeat(DEFAULT))
    patch("console.worker.celery_tasks.Lease", wraps=Lease, side_effect=errors).start()


# These break it, to show that the chaos run's check notices.


def ledger():
    """A finished tool call is forgotten when its node runs again."""
    from console.actions.ledger.entries import can_reuse_outcome

    def forgetful(task, call):
        return can_reuse_outcome(task, call) and (call.kind, call.status) != ("tool", "done")

    patch("console.actions.ledger.entries.can_reuse_outcome", forgetful).start()


def fence():
    """It never finds out that its task was taken over."""
    patch("console.actions.tasks.leases._fence_matches", lambda lease, fence: True).start()
    patch("console.worker.run.Run.lease_seconds_left", 60).start()
    patch("console.worker.worker.Worker._watch", lambda worker: None).start()


def matching():
    """Changed code is trusted to come back to what the task has done."""
    from console.actions.ledger.tool_calls import begin

    def trusting(task, draft, definition, earlier, **options):
        return begin(task, draft, definition, **options)

    patch("console.actions.ledger.tool_calls.begin", trusting).start()
