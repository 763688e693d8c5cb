"""What an ordinary task costs beside the bare graph, and what the console costs with no task."""

import time
from statistics import median

from benchmarks.speed.meters import growth
from benchmarks.speed.parties import cpu_in_turns, start_baseline, start_console
from benchmarks.speed.report import cpu_split, ratio

AT_ONCE, ROUNDS, IDLE_SECONDS, DECISIONS = 100, 3, 20, 40


def cpu(options):
    tasks, running = options.tasks // ROUNDS, []
    with start_console(options, AT_ONCE) as console, start_baseline(options) as baseline:
        console.run(AT_ONCE, latency=0.1)  # Fills the pools of threads and connections.
        baseline.run(AT_ONCE, AT_ONCE, latency=0.1)
        work = {
            console: lambda: console.run(tasks, lambda: running.append(console.count("running"))),
            baseline: lambda: baseline.run(tasks, AT_ONCE),
        }
        yield from _compare(f"{AT_ONCE} at once", work, tasks, limit=1.3)
    yield f"the console ran at most {max(running)} at once"


def quiet(options):
    tasks = options.runs // ROUNDS
    with start_console(options) as console, start_baseline(options) as baseline:

        def one_by_one():
            for _ in range(tasks):
                console.finish(console.post_task("{}")["id"], pause=0.004)

        work = {console: one_by_one, baseline: lambda: baseline.run(tasks, 1)}
        yield from _compare("one at a time", work, tasks, limit=2.0)


def _compare(case, work, tasks, limit):
    ours, theirs = cpu_in_turns(work, ROUNDS)
    yield ratio(f"CPU per task over the bare graph's, {case}", ours.total() / theirs.total(), limit)
    yield f"console: {cpu_split(ours, ROUNDS * tasks)}"
    yield f"bare graph: {cpu_split(theirs, ROUNDS * tasks)}"


def idle(options):
    with start_console(options) as console:
        time.sleep(5)  # Periodic jobs still count the tasks of the warm-up.
        with growth(console.cpu) as used:
            time.sleep(IDLE_SECONDS)
    yield f"CPU per second: {cpu_split(used, IDLE_SECONDS)}"


def decision(options):
    """In turns too. Of the baseline's tasks only the third in a row counts, when its caches are warm."""
    times = "SELECT decided_at, answer FROM console_approval JOIN console_task t ON t.id = task_id WHERE t.id = %s"
    samples = []
    with start_console(options) as console, start_baseline(options) as baseline:
        tasks = console.submit(DECISIONS, refunds=1)
        console.settle()
        for task in tasks:
            (approval,) = console.pending(task)
            sent = time.time()
            console.approve(approval)
            console.finish(task, pause=0.1)
            ((decided, started),) = console.query(times, [task])
            whole = [baseline.run(1, 1) for _ in range(3)][-1]
            samples.append((float(started) - decided.timestamp(), float(started) - sent, whole))
    recorded, requested, whole = (median(each) * 1000 for each in zip(*samples, strict=True))
    yield ratio("decision to tool start, over a bare task's time", recorded / whole, 0.35)
    yield f"{recorded:.1f} ms from the decision's recorded time, against {whole:.1f} ms for a bare task"
    yield f"{requested:.1f} ms from just before the request is sent, which is {requested / whole:.2f} times"
