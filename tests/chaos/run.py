"""One chaos run. The seed fixes the tasks, the decisions and the order of faults, but not their timing."""

import random
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.chaos import people
from tests.chaos.faults import Faults
from tests.chaos.journal import ACTIONS, Journal, violations
from tests.chaos.network import HUB, Network
from tests.chaos.partitions import Partitions, move_to_hosts, open_to_hosts
from tests.chaos.service import Service
from tests.harness import wait_for
from tests.harness.model import ScriptedModel
from tests.harness.patched_worker import patched
from tests.harness.scene import class_tools
from tests.harness.servers import Postgres, Redis, shared
from tests.harness.stack import Stack
from tests.harness.templates import postgres_template

GRAPHS = Path(__file__).with_name("graphs")
TASKS_PER_FAULT = 30


@dataclass
class Report:
    tasks: Counter
    actions: Counter
    faults: Counter
    doubts: int
    repeats: int
    recoveries: dict
    rejoins: list
    violations: list


def run(folder, mode, kinds, *, tasks, seed, lease, keep=1800, sabotage=None, say=print):
    """Goes through `kinds` of fault in rounds, at least once, until `tasks` have been accepted."""
    with ExitStack() as cleanup:
        network = _enter_network(cleanup) if mode == "hosts" else None
        address = HUB if network else "127.0.0.1"
        model, service = (cleanup.enter_context(kind(address)) for kind in (ScriptedModel, Service))
        project = shutil.copytree(
            GRAPHS, Path(folder) / "project", ignore=shutil.ignore_patterns("__pycache__")
        )
        env = model.env | {
            "AGENTOPS_GRAPHS": project / "langgraph.json",
            "SERVICE_URL": service.url,
            "TOOLS_CALL_SERVICE": 1 if network else None,
            "PYTHONDONTWRITEBYTECODE": 1,
            "AGENTOPS_LEASE_SECONDS": lease,
            "AGENTOPS_KEEP_SECONDS": keep,
            **(patched(sabotage) if sabotage else {}),
        }
        stack = class_tools(cleanup.enter_context(_stack(folder, mode, env, network, cleanup)))
        stack.apply({"agents": {"plain_http": {"tools": service.rules}}}, load=False)
        service.journal = Journal(stack.env["EFFECTS_FILE"])
        if not network:  # A frozen runner is killed only when its actions have timed out.
            stack.query("UPDATE console_toolrule SET timeout = %s WHERE kind = 'tool'", [lease + 5])
        script = people.Script(model, seed)
        requester = people.Requester(stack, script.marker)
        operator = people.Operator(stack, service.journal, seed)
        cast = (stack, script, requester, operator, random.Random(seed), lease)
        faults = (
            Partitions(*cast, network=network, model=model, service=service) if network else Faults(*cast)
        )

        threads = cleanup.enter_context(ThreadPoolExecutor(2))
        enough, over = threading.Event(), threading.Event()
        cleanup.callback(enough.set)
        cleanup.callback(over.set)
        working = [threads.submit(requester.work, enough), threads.submit(operator.work, over)]
        dice, struck, to_come = random.Random(seed), Counter(), []
        while len(struck) < len(kinds) or len(requester.accepted) < tasks:
            to_come = to_come or dice.sample(kinds, len(kinds))
            kind = to_come.pop()
            operator.set_level(dice.choice(["L2", "L3", "L3"]))
            time.sleep(dice.uniform(0.2, 1))
            while len(requester.accepted) < min(tasks, (struck.total() + 1) * TASKS_PER_FAULT):
                for stopped in wait(working, 0.2, FIRST_COMPLETED).done:
                    stopped.result()
            say(f"{len(requester.accepted):5} tasks, {operator.level}: {kind}")
            faults.strike(kind)
            struck[kind] += 1
        faults.finish()
        enough.set()
        working[0].result()
        _wait_for_rest(requester, operator, 60 + lease)
        over.set()
        working[1].result()
        return _report(requester, operator, faults, struck, seed)


def _enter_network(cleanup):
    network = Network(hosts=3)
    # The template is made on the shared servers. Started in the hub, they would be out of other tests' reach.
    postgres_template(shared(Postgres))
    return cleanup.enter_context(network)


def _stack(folder, mode, env, network, cleanup):
    if mode == "embedded":
        return Stack(folder, mode, env)
    stores = {"postgres": Postgres(), "redis": Redis()}
    for store in stores.values():
        cleanup.callback(store.close)
    if not network:
        return Stack(folder, mode, env, workers=2, **stores)
    open_to_hosts(**stores)
    stack = Stack(folder, "production", env, workers=len(network.hosts), **stores)
    move_to_hosts(stack, network)
    return stack


def _wait_for_rest(requester, operator, seconds):
    """Give up only when no task has ended for that long. The report then names whatever is stuck.

    A backlog can take minutes on a loaded machine, if each task needs a runner of its own after the crashes.
    """
    ended = None
    while ended != (ended := requester.stack.query("SELECT count(ended_at) FROM console_task")):
        with suppress(AssertionError):
            return wait_for(lambda: _at_rest(requester, operator), seconds)


def _at_rest(requester, operator):
    def latest():
        return requester.stack.query("SELECT sum(last_seq) FROM console_task")

    before = latest()
    return not (requester.under_way() or operator.approvals_to_decide()) and latest() == before


def _report(requester, operator, faults, struck, seed):
    stored = {task["id"]: task for task in operator.get("tasks/")}
    asking = {approval["task"] for approval in operator.get("approvals/", status="pending")}
    owed, found, statuses = [], [], Counter()
    for number, task_id in enumerate(requester.accepted):
        task = stored.get(task_id, {"status": "missing", "stop_reason": None})
        status = task["status"]
        statuses[status] += 1
        if status == "succeeded":
            calls = [each for turn in people.plan(seed, number) for each in turn]
            owed += [key for name, key in calls if name in ("note", "refund")]
        elif status == "failed" and task["stop_reason"] != "worker_lost":
            found.append((f"failed with {task['stop_reason']}", f"task {number}: {task['stop_detail']}"))
        elif status not in ("failed", "manual") and not (status == "waiting" and task_id in asking):
            found.append((f"was left {status}", f"task {number}"))
    lines = operator.journal.lines()
    actions = Counter(
        line["name"] + " by request" * (line.get("by") == "request")
        for line in lines
        if line["name"] in ACTIONS
    )
    return Report(
        statuses,
        actions,
        struck,
        len(operator.doubts),
        operator.repeats,
        faults.recoveries,
        faults.rejoins,
        violations(lines, owed) + found,
    )
