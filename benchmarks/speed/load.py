"""The console under load: many sockets, many running tasks, many waiting ones, and several workers."""

import json
import statistics
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.speed.meters import descendants, growth, status
from benchmarks.speed.parties import frozen, start_baseline, start_console


def events(options):
    delays = []

    def heard(event):
        # These are stamped inside the transaction that commits them. The others wait for company first.
        if event["kind"] in ("approval.approved", "task.running", "tool.started", "task.succeeded"):
            delays.append(time.time() - datetime.fromisoformat(event["at"]).timestamp())

    with start_console(options) as console:
        tasks = console.submit(100, refunds=1)
        console.settle()
        with _sockets(console.stack, tasks, heard):
            time.sleep(2)
            delays.clear()
            for task in tasks:
                console.approve(*console.pending(task))
                time.sleep(0.2)
            console.settle()
    yield f"p95 {statistics.quantiles(delays, n=20)[-1] * 1000:.0f} ms, of {len(delays)} events"


def many(options):
    with start_console(options, concurrency=300) as console, start_baseline(options) as baseline:
        worker, port = console.stack.workers[0].pid, console.stack.postgres.port
        pids = [worker, *descendants(worker)]
        idle, peaks = status("VmRSS", *pids), []
        ours = console.run(
            300, lambda: peaks.append((status("VmRSS", *pids), _connections(worker, port))), latency=1
        )
        with frozen(console):
            theirs = baseline.run(300, 300, latency=1)
    memory, connections = map(max, zip(*peaks, strict=True))
    yield f"{ours / theirs:.2f}: {ours:.1f} s against {theirs:.1f} s"
    yield f"{(memory - idle) / 300 / 1024:.2f} MB for each task; {connections} database connections"


def waiting(options):
    """The worker's pools fill up at first, so the second half shows what a waiting task adds."""
    count = options.waiting
    with start_console(options) as console:
        worker = console.stack.workers[0].pid
        for before, tasks in pairwise((0, count // 10, count // 2, count)):
            console.submit(tasks - before, refunds=1)
            console.settle()
            threads, memory = (status(name, worker, *descendants(worker)) for name in ("Threads", "VmRSS"))
            yield f"at {tasks:,}, the worker and its runner have {threads} threads and {memory / 1024:.0f} MB"


def embedded(options):
    with start_console(options, concurrency=100, mode="embedded") as console:
        before = console.count("succeeded")
        with _sockets(console.stack, console.submit(100, latency=1)[-20:], lambda event: None):
            console.settle()
        done, locked = (
            console.count("succeeded") - before,
            console.stack.web.log().count("database is locked"),
        )
    yield f"{done} of 100 succeeded, with {locked} reports of a locked database"


def workers(options):
    """The queue is filled first, so that the web process and the client leave the cores to the workers."""
    with start_console(options) as console:
        stack = console.stack
        for count in (1, 2, 3):
            while len(stack.workers) < count:
                stack.add_worker()
            for worker in stack.workers:
                worker.terminate()
                worker.wait()
            console.submit(options.tasks + 100)
            stack.start()
            with growth(console.cpu) as used:
                began, left = time.monotonic(), console.count("queued", "running")
                console.settle()
                seconds = time.monotonic() - began
            cores = ", ".join(f"{name} {each / seconds:.2f}" for name, each in used.items())
            yield f"{count}: {left / seconds:.1f} tasks a second (cores: {cores})"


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
