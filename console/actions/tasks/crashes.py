"""What a runner's crash means for each task that was on it."""

from dataclasses import dataclass

from console.actions.tasks.leases import release
from console.actions.tasks.transactions import record_limit
from console.models import Task
from console.policy.lifecycle import Reason, Stop, failure

MAX_CRASHES = 3


@dataclass(frozen=True)
class Crash:
    cause: str  # Completes "Its runner …".
    suspected: bool  # Of all the runner's tasks, this one most likely caused it.


def release_after_crash(task: Task, crash: Crash, stop: Stop) -> None:
    """Takes a locked task. A suspect runs alone from now on, so the crashes that end it are its own."""
    task.crashes += crash.suspected
    task.crashes_nearby += not crash.suspected
    if task.crashes >= MAX_CRASHES:
        detail = f"Its runner crashed {task.crashes} times in a row, with no progress in between. It {crash.cause}."
        stop = failure(Reason.WORKER_LOST, detail)
    elif not task.ended:
        another = "a runner of its own" if task.runs_alone else "another"
        record_limit(task, "runner", f"Its runner {crash.cause}. When the task goes on, it gets {another}.")
    release(task, stop, f"Its runner {crash.cause} before it recorded a result.")
