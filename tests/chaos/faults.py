"""What goes wrong. Each fault puts the stack back in order before it returns."""

import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.chaos.journal import task_number
from tests.harness import wait_for
from tests.harness.processes import is_gone

_OF_RUNNERS = ("kill_runner", "stall_runner", "freeze_runner")
PRODUCTION = (
    *("kill_worker", "freeze_worker", "stall_worker", "drain_worker", "kill_web", "flush_redis"),
    *("restart_redis", "cut_connections", "restart_postgres", "switch_off", "kill_everything", "deploy"),
    *_OF_RUNNERS,
)
EMBEDDED = ("kill_everything", "switch_off", "deploy", *_OF_RUNNERS)
_ACTED_AND_WAITING = """
    SELECT DISTINCT t.id FROM console_task t JOIN console_agent a ON a.id = t.agent_id
    JOIN console_call c ON c.task_id = t.id AND c.name IN ('note', 'refund') AND c.status = 'done'
    WHERE t.status = 'waiting' AND a.name IN ('delegating', 'functional')
"""


class Faults:
    def __init__(self, stack, script, requester, operator, dice, lease):
        self.stack, self.script, self.requester, self.operator = stack, script, requester, operator
        self.dice, self.lease, self.releases = dice, lease, 0
        self.recoveries = defaultdict(list)  # Seconds, by what they are counted from.
        self.rejoins = []  # Seconds from the end of each partition until its host acted for a new task.

    def strike(self, kind):
        getattr(self, kind)()

    def finish(self):
        """Called after the last fault, while tasks still come."""

    def kill_worker(self):
        worker = self._busy_worker()
        worker.kill()
        self._time_recovery("a worker's kill", self._held_by(worker.pid))
        worker.start()

    def kill_everything(self):
        self._busy_worker()
        self.stack.stop()
        held = self._held_by("%")
        self.stack.start()
        self._time_recovery("the restart of every process", held)

    def freeze_worker(self):
        """The worst case: it wakes beside its successor, and the model then gives each of them actions to take."""
        worker = self._busy_worker()
        self.script.answering.clear()
        time.sleep(1)
        with self._frozen(worker):
            held = self._held_by(worker.pid)
            wait_for(lambda: not self._held_by(worker.pid), 120, "a takeover")
            # While the model is silent, the successor may have no room for all of them.
            with suppress(AssertionError):
                wait_for(lambda: not self._stranded(held), 5)
        self.script.answering.set()

    def stall_worker(self):
        """A freeze at any point, which may or may not outlast the lease."""
        with self._frozen(self._busy_worker()):
            time.sleep(self.lease * self.dice.uniform(0.5, 2))

    def kill_runner(self):
        worker, runner = self._busy_runner()
        held = self._held_by(worker.pid)
        with suppress(psutil.NoSuchProcess):
            runner.kill()
        self._time_recovery("a runner's kill", held, swept=False)

    def stall_runner(self):
        """It may wake unnoticed, or after its tasks have moved to another runner. The operator does not wait."""
        _, runner = self._busy_runner()
        with suppress(psutil.NoSuchProcess):
            runner.suspend()
            time.sleep(self.dice.uniform(0.5, self.lease + 2))
            runner.resume()

    def freeze_runner(self):
        """It never wakes, so its worker must kill it."""
        _, runner = self._busy_runner()
        with suppress(psutil.NoSuchProcess):
            runner.suspend()
        wait_for(lambda: is_gone(runner.pid), 120, "the frozen runner to be killed")

    def drain_worker(self):
        worker = self._busy_worker()
        worker.terminate()
        assert worker.wait() == 0
        worker.start()

    def deploy(self):
        """New code, while tasks that have acted wait for a person. Old and new workers run side by side."""
        self.operator.at_desk.clear()
        wait_for(lambda: len(self.stack.query(_ACTED_AND_WAITING)) >= 2, 120, "tasks that have acted to wait")
        self.releases += 1
        Path(self.stack.env["AGENTOPS_GRAPHS"]).with_name("release.py").write_text(
            f"NUMBER = {self.releases}\n"
        )
        for worker in self.stack.workers:
            worker.terminate()
            assert worker.wait() == 0
            worker.start()
            self.operator.at_desk.set()

    def kill_web(self):
        self.stack.web.kill()
        self.stack.web.start()

    def flush_redis(self):
        with self.stack.redis.client() as client:
            client.flushall()
        began = time.monotonic()
        later = len(self.requester.accepted) + 1  # The next one may have been sent already.

        def a_later_task_has_reached_a_tool():
            lines = self.operator.journal.lines()
            return any(line["name"] == "reached" and task_number(line["key"]) >= later for line in lines)

        wait_for(a_later_task_has_reached_a_tool, 120, "work to go on")
        self.recoveries["a Redis flush"].append(time.monotonic() - began)

    def restart_redis(self):
        self.stack.redis.process.kill()
        time.sleep(self.dice.uniform(0, 1))
        self.stack.redis.start()

    def cut_connections(self):
        self._busy_worker()
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        assert self.stack.query(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")

    def restart_postgres(self):
        self._busy_worker()
        self.stack.postgres.stop()
        time.sleep(self.lease * self.dice.uniform(0, 1.5))
        self.stack.postgres.start()

    def switch_off(self):
        self._busy_worker()
        self.operator.set_level("L1")
        time.sleep(self.dice.uniform(1, 2))
        self.operator.set_level("L3")
        self.operator.hand_back()

    @contextmanager
    def _frozen(self, worker):
        self.operator.all_awake.clear()
        worker.freeze()
        yield
        worker.thaw()
        self.operator.all_awake.set()

    def _busy_worker(self):
        workers = self.dice.sample(self.stack.workers, len(self.stack.workers))
        return wait_for(
            lambda: next((each for each in workers if len(self._held_by(each.pid)) >= 3), None),
            120,
            "a worker to be busy",
        )

    def _busy_runner(self):
        """A busy worker, and the runner of its that last reached a tool."""

        def find():
            worker = self._busy_worker()
            runners, pids = worker.children(), [line.get("pid") for line in self.operator.journal.lines()]
            return next(((worker, runners[pid]) for pid in reversed(pids) if pid in runners), None)

        return wait_for(find, 120, "a runner to be busy")

    def _held_by(self, pid):
        leased = "SELECT id, fence FROM console_task WHERE lease_until IS NOT NULL AND worker LIKE %s"
        return dict(self.stack.query(leased, [f"%:{pid}:%"]))

    def _stranded(self, held, swept=True):
        """Those of `held` that neither run again, nor wait for a person, nor have ended."""
        rows = self.stack.query("SELECT id, fence FROM console_task WHERE status IN ('queued', 'running')")
        # The sweep moves the fence once, and the next claim moves it again.
        return [task for task, fence in rows if task in held and fence < held[task] + swept + 1]

    def _time_recovery(self, since, held, swept=True):
        began = time.monotonic()
        wait_for(lambda: not self._stranded(held, swept), 120, f"recovery from {since}")
        if held:
            self.recoveries[since].append(time.monotonic() - began)
