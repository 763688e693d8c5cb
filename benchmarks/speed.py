"""What governance costs, beside the bare graph. docs/reference/benchmarks.md explains each figure.

Run it from the repository's root: python -m benchmarks.speed [MEASURE ...]
"""

import argparse
import json
import statistics
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import psutil
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.rig import WORKLOAD, Baseline, Console, cpu_seconds, piped, status
from tests.harness.stack import Stack


def cpu(bench):
    tasks = bench.options.tasks // 3
    return _cpu_in_turns(bench, tasks, lambda: bench.console.run(tasks), at_once=32)


def quiet(bench):
    return _cpu_in_turns(bench, 20, lambda: [bench.console.run(1) for _ in range(20)], at_once=1)


def _cpu_in_turns(bench, tasks, run, at_once):
    """In turns, so that a change in the machine's speed touches both."""
    stack, ours, theirs = bench.console.stack, Counter(), 0.0
    for _ in range(3):
        before = _cpu_by_part(stack)
        run()
        ours += _cpu_by_part(stack) - before
        with _frozen(stack):
            began = cpu_seconds(bench.baseline.process.pid, stack.postgres.process.pid)
            bench.baseline.run(tasks, at_once)
            theirs += cpu_seconds(bench.baseline.process.pid, stack.postgres.process.pid) - began
    total, scale = ours.total(), 1000 / (3 * tasks)
    each = ", ".join(f"{name} {seconds * scale:.1f}" for name, seconds in ours.items())
    return f"{total / theirs:.2f}: {total * scale:.0f} ms ({each}) against {theirs * scale:.0f} ms"


def _cpu_by_part(stack):
    parts = {"web": [stack.web], "workers": stack.workers}
    parts |= {"PostgreSQL": [stack.postgres.process], "Redis": [stack.redis.process]}
    used = Counter({name: cpu_seconds(*(one.pid for one in part)) for name, part in parts.items()})
    runners = cpu_seconds(
        *(child.pid for one in stack.workers for child in psutil.Process(one.pid).children())
    )
    return used - Counter(workers=runners) + Counter(runners=runners)


def decision(bench):
    """In turns too. Of the baseline's tasks only the third in a row counts, when its caches are warm."""
    console, waits, wholes = bench.console, [], []
    tasks = console.submit(40, refund=True)
    console.settle()
    for task in tasks:
        console.approve(task)
        console.settle()
        ((accepted, started),) = console.stack.query(
            "SELECT decided_at, answer FROM console_approval JOIN console_task t ON t.id = task_id WHERE t.id = %s",
            [task],
        )
        waits.append(float(started) - accepted.timestamp())
        wholes.append([bench.baseline.run(1, 1) for _ in range(3)][-1])
    ours, theirs = statistics.median(waits), statistics.median(wholes)
    return f"{ours / theirs:.2f}: {ours * 1000:.0f} ms against {theirs * 1000:.0f} ms for one whole task"


def events(bench):
    console, delays = bench.console, []
    tasks = console.submit(100, refund=True)
    console.settle()

    def heard(event):
        # These are stamped inside the transaction that commits them. The others wait for company first.
        if event["kind"] in ("approval.approved", "task.running", "tool.started", "task.succeeded"):
            delays.append(time.time() - datetime.fromisoformat(event["at"]).timestamp())

    with _sockets(console.stack, tasks, heard):
        time.sleep(2)
        delays.clear()
        for task in tasks:
            console.approve(task)
            time.sleep(0.2)
        console.settle()
    return f"p95 {statistics.quantiles(delays, n=20)[-1] * 1000:.0f} ms, of {len(delays)} events"


def many(bench):
    stack = bench.console.stack
    stack.workers[0].kill()
    worker = stack.add_worker("--concurrency", 300)
    bench.console.run(20)
    idle, peaks = status(worker.pid, "VmRSS"), []

    def look():
        port = stack.postgres.port
        peaks.append((status(worker.pid, "VmRSS"), _connections(worker.pid, port)))

    ours = bench.console.run(300, look, latency=1)
    with _frozen(stack):
        theirs = bench.baseline.run(300, 300, latency=1)
    memory, connections = map(max, zip(*peaks, strict=True))
    stack.workers.pop().kill()
    stack.start()
    return (
        f"{ours / theirs:.2f}: {ours:.1f} s against {theirs:.1f} s; "
        f"{(memory - idle) / 300 / 1024:.2f} MB for each task; {connections} database connections"
    )


def waiting(bench):
    """The worker's pools fill up at first, so the second half shows what a waiting task adds."""
    console, count = bench.console, bench.options.waiting
    worker, seen = console.stack.workers[0].pid, []
    for before, tasks in pairwise((0, count // 10, count // 2, count)):
        console.submit(tasks - before, refund=True)
        console.settle()
        threads, memory = status(worker, "Threads"), status(worker, "VmRSS")
        seen.append(f"{threads} threads and {memory / 1024:.0f} MB at {tasks:,}")
    return f"the worker and its runner have {'; '.join(seen)}"


def length(bench):
    console, seen = bench.console, []
    tables = ["console_event", "console_call", "console_message", "console_task"]
    tables += ["checkpoints", "checkpoint_blobs", "checkpoint_writes"]

    def stored():
        sums = [f"(SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM {table} t)" for table in tables]
        return console.stack.query(f"SELECT {' + '.join(sums)}")[0][0]

    for calls in (4, 40):
        before = stored()
        seconds = statistics.median(console.run(1, reads=calls - 1, size=1000) for _ in range(5))
        seen.append(((stored() - before) / 5, seconds, bench.baseline.run(5, 1, reads=calls - 1, size=1000)))
    storage, ours, theirs = (long / short for short, long in zip(*seen, strict=True))
    sizes = " to ".join(f"{each[0] / 1000:.0f} kB" for each in seen)
    return f"storage {storage:.1f} x ({sizes}), time {ours:.1f} x (the baseline's: {theirs:.1f} x)"


def embedded(bench):
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder, env=bench.env)
        stack.web.command += ["--concurrency", "100"]
        console = Console(stack)
        with stack, _sockets(stack, console.submit(100, latency=1)[-20:], lambda event: None):
            console.settle()
            ((done,),) = stack.query("SELECT count(*) FROM console_task WHERE status = 'succeeded'")
        locked = stack.web.log_path.read_text().count("database is locked")
    return f"{done} of 100 succeeded, with {locked} reports of a locked database"


def workers(bench):
    """The queue is filled first, so that the web process and the client leave the cores to the workers."""
    console, stack, tasks, seen = bench.console, bench.console.stack, bench.options.tasks, []
    for count in (1, 2, 3):
        while len(stack.workers) < count:
            stack.add_worker()
        console.run(60 * count)
        for worker in stack.workers:
            worker.terminate()
            worker.wait()
        console.submit(tasks + 100)
        stack.start()
        before, began, left = _cpu_by_part(stack), time.monotonic(), console.unfinished()
        console.settle()
        seconds, used = time.monotonic() - began, _cpu_by_part(stack) - before
        cores = ", ".join(
            f"{name} {used[name] / seconds:.2f}" for name in ("workers", "runners", "PostgreSQL", "Redis")
        )
        seen.append(f"{count}: {left / seconds:.1f} tasks a second (cores: {cores})")
    while len(stack.workers) > 1:
        stack.workers.pop().kill()
    return "; ".join(seen)


MEASURES = {
    one.__name__: one for one in (cpu, quiet, decision, events, many, length, embedded, workers, waiting)
}


@contextmanager
def _frozen(stack):
    """An idle console still asks the database for work, which must not count against the baseline."""
    running = [process for process in stack.processes if process.running]
    for process in running:
        process.freeze()
    try:
        yield
    finally:
        for process in running:
            process.thaw()


@contextmanager
def _sockets(stack, tasks, heard):
    def listen(socket):
        with suppress(ConnectionClosed):
            for frame in socket:
                heard(json.loads(frame))

    headers = {"Authorization": f"Bearer {stack.tokens['operator']}"}
    with ExitStack() as sockets:
        for task in tasks:
            url = f"ws://127.0.0.1:{stack.port}/ws/tasks/{task}/"
            socket = sockets.enter_context(connect(url, additional_headers=headers, proxy=None))
            threading.Thread(target=listen, args=[socket], daemon=True).start()
        yield


def _connections(pid, port):
    own = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            own.add(str(link.readlink()))
    rows = map(str.split, Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:])
    return sum(row[2].endswith(f":{port:04X}") and f"socket:[{row[9]}]" in own for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"Of: {', '.join(MEASURES)}. Default: all.")
    parser.add_argument("--tasks", type=int, default=600, help="For `cpu` and `workers`.")
    parser.add_argument("--waiting", type=int, default=10_000)
    bench = argparse.Namespace(options=parser.parse_args())
    if unknown := set(bench.options.measures) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)}")
    with piped("-m", "benchmarks.workload.model") as model, tempfile.TemporaryDirectory() as folder:
        bench.env = json.loads(model.stdout.readline()) | {"AGENTOPS_GRAPHS": str(WORKLOAD)}
        stack = Stack(folder, "production", env=bench.env)
        url = stack.postgres.url(stack.postgres.create_database())
        with piped(WORKLOAD / "baseline.py", url, **bench.env) as baseline:
            bench.console, bench.baseline = Console(stack), Baseline(baseline)
            with stack:
                bench.console.run(40)
                bench.baseline.run(40, 32)
                for name in bench.options.measures or MEASURES:
                    print(f"{name}: {MEASURES[name](bench)}", flush=True)


if __name__ == "__main__":
    main()
