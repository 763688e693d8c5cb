"""The processes that `benchmarks.speed` measures, and how it measures them. Linux only: it reads /proc."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import httpx
import psutil
import psycopg

from tests.harness import ROOT
from tests.harness.processes import clean_env

WORKLOAD = Path(__file__).with_name("workload")


def cpu_seconds(*pids):
    """Of these processes and their descendants, living or not."""
    total = 0
    for first in map(psutil.Process, pids):
        for process in (first, *first.children(recursive=True)):
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
    return total


def status(pid, name):
    """A figure of /proc/PID/status, summed over a process and its descendants."""
    pids = [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    lines = (line for each in pids for line in Path(f"/proc/{each}/status").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


@contextmanager
def piped(*command, **env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, *command], cwd=ROOT, env=clean_env(**env), **pipes) as process:
        yield process


class Baseline:
    def __init__(self, process):
        self.process = process

    def run(self, tasks, at_once, **wish):
        print(json.dumps([tasks, at_once, wish]), file=self.process.stdin)
        return float(self.process.stdout.readline())


class Console:
    """Submits through the API, and learns of the ends from the database, so that waiting costs little."""

    def __init__(self, stack):
        self.stack = stack
        headers = {"Authorization": f"Bearer {stack.tokens['operator']}"}
        self.http = httpx.Client(
            base_url=f"{stack.url}/api/v1/", headers=headers, timeout=120, trust_env=False
        )
        limits = {
            "budget": {"model_calls": 1000, "tokens": 10**9, "steps": 1000},
            "tools": {"lookup": "read"},
        }
        stack.apply({"agents": {"agent": limits}, "quotas": {"everyone": {"submissions_per_minute": 10**6}}})

    @cached_property
    def _database(self):
        return psycopg.connect(self.stack.postgres.url(self.stack.database), autocommit=True)

    def query(self, sql):
        """On one connection: a new one for each look would count as PostgreSQL's work for the tasks."""
        return (
            self._database.execute(sql).fetchall()
            if self.stack.mode == "production"
            else self.stack.query(sql)
        )

    def submit(self, tasks, **wish):
        def one(_):
            response = self.http.post("tasks/", json={"agent": "agent", "input": json.dumps(wish)})
            return response.raise_for_status().json()["id"]

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(one, range(tasks)))

    def unfinished(self):
        return self.query("SELECT count(*) FROM console_task WHERE status IN ('queued', 'running')")[0][0]

    def settle(self, while_waiting=lambda: None):
        while self.unfinished():
            while_waiting()
            time.sleep(0.25)
        failed = self.query("SELECT stop_detail FROM console_task WHERE status = 'failed' LIMIT 1")
        assert not failed, failed

    def run(self, tasks, while_waiting=lambda: None, **wish):
        """Seconds from the first submission to the last end."""
        began = time.time()
        self.submit(tasks, **wish)
        self.settle(while_waiting)
        ((ended,),) = self.query("SELECT max(ended_at) FROM console_task")
        return ended.timestamp() - began if self.stack.mode == "production" else None

    def approve(self, task):
        """The time just before the decision was sent."""
        (approval,) = self.http.get("approvals/", params={"task": task}).json()["results"]
        began = time.time()
        self.http.post(f"approvals/{approval['id']}/decide/", json={"decision": "approve"}).raise_for_status()
        return began
