"""The two that most measures compare. Each has a PostgreSQL of its own, so that its background work is its own too."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psycopg

from benchmarks.speed.meters import descendants, growth, own_cpu, stored_bytes, tree_cpu
from tests.harness import ROOT
from tests.harness.processes import clean_env
from tests.harness.servers import Postgres, Redis
from tests.harness.stack import Stack

WORKLOAD = Path(__file__).parents[1] / "workload"
TIMEOUT = 900
_LIMITS = {"budget": {"model_calls": 10**4, "tokens": 10**9, "steps": 10**4}, "tools": {"lookup": "read"}}
_CONFIGURATION = {
    "agents": {"agent": _LIMITS, "large": _LIMITS},
    "quotas": {"everyone": {"submissions_per_minute": 10**6}},
}


@contextmanager
def piped(*command, **env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, *command], cwd=ROOT, env=clean_env(**env), **pipes) as process:
        yield process


@contextmanager
def frozen(*parties):
    """An idle server still polls. That must neither be charged to its tasks nor slow those of another."""
    groups = [process.pid for party in parties for process in party.processes]
    for group in groups:
        os.killpg(group, signal.SIGSTOP)
    try:
        yield
    finally:
        for group in groups:
            os.killpg(group, signal.SIGCONT)


def cpu_in_turns(work, rounds=3):
    """The CPU that each party uses for its function. In turns, so that a change in the machine's speed touches all."""
    with ExitStack() as meters:
        used = [meters.enter_context(growth(party.cpu)) for party in work]
        thaw = {party: meters.enter_context(ExitStack()) for party in work}
        for party in work:
            thaw[party].enter_context(frozen(party))
        for _ in range(rounds):
            for party, run in work.items():
                thaw[party].close()
                run()
                thaw[party].enter_context(frozen(party))
    return used


class Baseline:
    """The bare graph."""

    processes = ()  # It does nothing between its turns, so there is nothing to freeze.

    def __init__(self, process, postgres):
        self._process, self._postgres = process, postgres

    def run(self, tasks, at_once, **wish):
        """Seconds for them all."""
        print(json.dumps([tasks, at_once, wish]), file=self._process.stdin)
        return float(self._process.stdout.readline())

    def cpu(self):
        return Counter(graph=tree_cpu(self._process.pid), PostgreSQL=tree_cpu(self._postgres.process.pid))


@contextmanager
def start_baseline(options):
    with Postgres(fsync=True) as postgres:
        url = postgres.url(postgres.create_database())
        with piped(WORKLOAD / "baseline.py", url, **options.model_env) as process:
            baseline = Baseline(process, postgres)
            baseline.run(20, 20)
            yield baseline


class Console:
    """Submits through the API, and learns of the ends from the database, on a backend that is not counted."""

    def __init__(self, stack, database=None):
        self.stack, self._database = stack, database
        self.http = self.client("operator")

    def client(self, role):
        return httpx.Client(
            base_url=f"{self.stack.url}/api/v1/",
            headers={"Authorization": f"Bearer {self.stack.tokens[role]}"},
            timeout=TIMEOUT,
            trust_env=False,
            limits=httpx.Limits(keepalive_expiry=2),  # Well before the server closes a connection.
        )

    @property
    def processes(self):
        return [*self.stack.processes, self.stack.redis.process]

    def query(self, sql, params=()):
        if self._database:
            return self._database.execute(sql, params).fetchall()
        return self.stack.query(sql, params)

    def pids(self):
        workers = [worker.pid for worker in self.stack.workers]
        runners = [pid for worker in workers for pid in descendants(worker)]
        return {"runner": runners, "worker": workers, "web": [self.stack.web.pid]}

    def cpu(self):
        workers = [worker.pid for worker in self.stack.workers]
        own = sum(map(own_cpu, workers))
        return Counter(
            runner=sum(map(tree_cpu, workers)) - own,
            worker=own,
            web=tree_cpu(self.stack.web.pid),
            PostgreSQL=tree_cpu(self.stack.postgres.process.pid) - own_cpu(self._database.info.backend_pid),
            Redis=tree_cpu(self.stack.redis.process.pid),
        )

    def stored(self):
        return stored_bytes(self._database)

    def post_task(self, input, agent="agent", **body):
        return (
            self.http.post("tasks/", json={"agent": agent, "input": input, **body}).raise_for_status().json()
        )

    def submit(self, tasks, **wish):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda _: self.post_task(json.dumps(wish))["id"], range(tasks)))

    def count(self, *statuses):
        marks = ", ".join(["%s"] * len(statuses))
        return self.query(f"SELECT count(*) FROM console_task WHERE status IN ({marks})", statuses)[0][0]

    def settle(self, while_waiting=lambda: None):
        """Until every task has ended, or waits for a person."""

        def settled():
            while_waiting()
            return not self.count("queued", "running")

        self._poll(settled, 0.1)
        failed = self.query("SELECT stop_detail FROM console_task WHERE status = 'failed' LIMIT 1")
        assert not failed, failed

    def finish(self, task, pause=0.05):
        """Until this task has succeeded."""
        ended = "SELECT status, stop_detail FROM console_task WHERE id = %s AND ended_at IS NOT NULL"
        ((status, detail),) = self._poll(lambda: self.query(ended, [task]), pause)
        assert status == "succeeded", detail

    def _poll(self, read, pause):
        deadline = time.monotonic() + TIMEOUT
        while not (value := read()):
            assert time.monotonic() < deadline, f"The tasks did not end in {TIMEOUT} s."
            time.sleep(pause)
        return value

    def run(self, tasks, while_waiting=lambda: None, **wish):
        """Seconds from the first submission to the last end."""
        began = time.time()
        self.submit(tasks, **wish)
        self.settle(while_waiting)
        return self.seconds_to_last_end(began)

    def seconds_to_last_end(self, began):
        return self.query("SELECT max(ended_at) FROM console_task")[0][0].timestamp() - began

    def pending(self, task):
        sql = "SELECT id FROM console_approval WHERE task_id = %s AND status = 'pending' ORDER BY id"
        return [approval for (approval,) in self.query(sql, [task])]

    def approve(self, approval):
        self.http.post(f"approvals/{approval}/decide/", json={"decision": "approve"}).raise_for_status()


@contextmanager
def start_console(options, concurrency=32, mode="production", python=sys.executable):
    """On an empty database, so that a measure gives the same alone as after others."""
    with ExitStack() as opened:
        enter, servers, database = opened.enter_context, {}, None
        if mode == "production":
            servers = {"postgres": enter(Postgres(fsync=True)), "redis": enter(Redis())}
        env = options.model_env | {"AGENTOPS_GRAPHS": str(WORKLOAD)}
        stack = Stack(enter(tempfile.TemporaryDirectory()), mode, env=env, **servers)
        stack.workers[0].command += ["--concurrency", str(concurrency)]
        for process in stack.processes:
            process.command[0] = str(python)
        enter(stack).apply(_CONFIGURATION, load=False)
        if servers:
            database = enter(psycopg.connect(stack.postgres.url(stack.database), autocommit=True))
        console = Console(stack, database)
        console.submit(20)
        console.settle()
        try:
            yield console
        except Exception as error:
            for process in stack.processes:  # The logs are about to be deleted.
                error.add_note(f"The end of {process.name}.log:\n{process.log()[-2000:]}")
            raise
