"""Hands a claimed task to a runner, waits until it ends or pauses, and releases its lease."""

import logging
from contextlib import suppress
from dataclasses import replace

from django.conf import settings

from console.actions.ledger import replays
from console.actions.tasks.crashes import Crash, release_after_crash
from console.actions.tasks.kept_runs import WORKER_STOPPED, let_go
from console.actions.tasks.leases import release
from console.actions.tasks.outputs import store_history
from console.actions.tasks.transactions import record_limit
from console.db.errors import UNREACHABLE
from console.memory import gate_rules
from console.models import Task
from console.policy.causes import in_english
from console.policy.lifecycle import ENDED, REQUEUE, WAIT, Reason, Status, Stop, failure
from console.protocol.causes import because, verbatim
from console.protocol.messages import Finished
from console.protocol.phases import Phase
from console.protocol.records import Problem
from console.protocol.values import mask_secrets
from console.server.actions.progress import keep_values
from console.vault import UnreadableSecret
from console.worker.briefing import read_start_message
from console.worker.commits import LeaseLost, commits
from console.worker.endings import ending
from console.worker.kept_runs import KeptRuns
from console.worker.run import Run, Stopped
from console.worker.runners.pool import RunnerPool
from console.worker.runners.project_runner import NotStarted
from console.worker.session import Session
from console.worker.steps import stop_for
from console.worker.storage.starting_checkpoint import copy_starting_checkpoint

logger = logging.getLogger(__name__)

_NO_RUNNER = Stop(Status.QUEUED, delay=1)


async def execute(run: Run, pool: RunnerPool, kept: KeptRuns) -> str:
    """Return the task's status after the run. Runs on the worker's loop."""
    end: Finished | Crash | None = None
    try:
        if session := await _resume(run, kept) or await _start(run, pool, kept):
            end = session.ended.result()
    except Stopped:
        pass
    except UnreadableSecret as error:
        run.halt(failure(Reason.ERROR, because("settings_unreadable") + verbatim(str(error))))
    except Exception as error:
        run.fail_to_record(error)
    run.advance(Phase.ABORTED)
    await run.drain()

    def release_lease(task: Task) -> str:
        _release(task, run, end, keep=task.pk in kept.by_task)
        return str(task.status)

    status = "not recorded"
    with suppress(Stopped):
        status = await run.write(release_lease)
        run.advance(Phase.CLOSED)
    if run.phase == Phase.UNRECORDED:
        with suppress(LeaseLost, *UNREACHABLE):
            await commits().commit(run.lease, lambda task: release(task, run.stop or REQUEUE))
    run.advance(Phase.CLOSED)
    return status


async def _resume(run: Run, kept: KeptRuns) -> Session | None:
    """Return None if there is no kept run to go on with."""
    why = WORKER_STOPPED
    if parked := kept.by_task.pop(run.task.pk, None):
        if not (why := parked.why_not_resumed(run)):
            run.may_keep = True
            return kept.keep_if_parked(parked.runner, await parked.runner.resume(run, parked.session))
        parked.let_go()
    if run.task.kept:
        await run.write(lambda task: let_go(task, why))
    return None


async def _start(run: Run, pool: RunnerPool, kept: KeptRuns) -> Session | None:
    start = await read_start_message(run)
    if run.task.origin_id and run.task.checkpoint:
        run.enqueue(copy_starting_checkpoint)
    try:
        runner = await pool.runner_for(run)
    except NotStarted as error:
        cause = because("runner_not_started") + verbatim(mask_secrets(str(error)).rpartition("\n")[2])
        logger.warning("Task %s waits. %s", run.task.pk, in_english(cause))
        run.enqueue(lambda task: record_limit(task, "runner", cause))
        run.halt(Stop(Status.QUEUED, delay=2 * settings.LEASE_SECONDS))
        return None
    if runner is None:
        run.halt(_NO_RUNNER)
        return None
    if fingerprint := runner.fingerprint_of(start.graph):
        run.enqueue(lambda task: setattr(task, "fingerprint", fingerprint))
    # The console's own graphs hold nothing that a pause would lose, and an isolated runner is a whole process.
    run.may_keep = not (runner.trusted or run.task.runs_alone or run.task.background)
    return kept.keep_if_parked(runner, await runner.run(run, replace(start, state=run.state)))


def _release(task: Task, run: Run, end: Finished | Crash | None, *, keep: bool) -> None:
    if isinstance(end, Crash):
        return release_after_crash(task, end, run.stop or REQUEUE)
    finished = end or Finished("stopped")
    if task.client and (finished.output, finished.state) != (None, None):
        keep_values(task, finished.output, finished.state)
    stop, cause = _stop_after(finished, run), None
    # A stop without a reason is a crash or a drain, after which the task goes on at once.
    if finished.stopped_after_answer and not run.version.graph and (stop.reason or stop.delay):
        stop, cause = gate_rules.SUCCEED_WITH_ANSWER, stop
    ends = stop.status in ENDED or (stop.status == Status.MANUAL and not task.live)
    if task.ended or not (ends or (run.asked_for_budget and finished.output is not None)):
        return release(task, stop, keep=keep)
    noted = list(task.calls.with_notes()) if run.may_have_notes else []
    result = ending(stop, finished, noted)
    task.output, task.answer = store_history(task, result.output), result.answer
    if not ends:  # If no more budget is granted, the task ends with what it has so far.
        return release(task, stop, keep=keep)
    succeeded = result.stop.status == Status.SUCCEEDED
    if cause:
        gate_rules.record_not_saved(task, cause)
    if succeeded and task.is_replay:
        replays.compare_answers(task)
    if succeeded:
        return release(task, result.stop, answer=result.answer)
    release(task, result.stop)


def _stop_after(finished: Finished, run: Run) -> Stop:
    if isinstance(finished.result, Problem):
        return stop_for(finished.result, run.task)
    if finished.result == "succeeded":
        return Stop(Status.SUCCEEDED)
    return run.stop or (WAIT if finished.result in ("paused", "waiting") else REQUEUE)
