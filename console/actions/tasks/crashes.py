"""What a runner's crash means for each task that was on it."""

from dataclasses import dataclass

from console.actions.tasks.leases import release
from console.actions.tasks.transactions import record_limit
from console.models import Task
from console.policy.lifecycle import Reason, Stop, failure
from console.protocol.causes import Cause, because

MAX_CRASHES = 3


@dataclass(frozen=True)
class Crash:
    how: Cause  # Completes "Its runner …".
    suspected: bool  # Of all the runner's tasks, this one most likely caused it.


def release_after_crash(task: Task, crash: Crash, stop: Stop) -> None:
    """Takes a locked task. A suspect runs alone from now on, so the crashes that end it are its own."""
    task.crashes += crash.suspected
    task.crashes_nearby += not crash.suspected
    if task.crashes >= MAX_CRASHES:
        stop = failure(Reason.WORKER_LOST, because("runner_kept_crashing", count=task.crashes, how=crash.how))
    elif not task.ended:
        code = "runner_isolated" if task.runs_alone else "runner_replaced"
        record_limit(task, "runner", because(code, how=crash.how))
    release(task, stop, because("runner_left_no_result", how=crash.how))
