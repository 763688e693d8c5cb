"""Any change of code, to a graph of any shape, at any of its pauses."""

import copy
import itertools
import random

import pytest

from tests.runner.deploys import Deploys, keys, sketch, step, walk

pytestmark = pytest.mark.slow

GRAPHS = ["line", "join", "fan", "sends", "tasks", "agent"]
CASES = 36


def some_plan(rng, names, depth=2, kinds=GRAPHS):
    parts = [
        some_plan(rng, names, depth - 1, [*GRAPHS, "code"])
        if depth and rng.random() < 0.4
        else step(rng.choice(["note", "note", "refund"]), next(names))
        for _ in range(rng.randint(2, 3))
    ]
    return step(rng.choice(kinds), next(names), *parts)


def with_a_pause(rng, name):
    names = (f"{name}_{number}" for number in itertools.count())
    plans = (some_plan(rng, names) for _ in itertools.count())
    return next(plan for plan in plans if {"note", "refund"} <= {each["kind"] for each in walk(plan)})


def rename(rng, plan):
    rng.choice(plan["parts"])["name"] += "_new"


def reshape(rng, plan):
    plan["kind"] = rng.choice(GRAPHS)


def wrap(rng, plan):
    index = rng.randrange(len(plan["parts"]))
    part = plan["parts"][index]
    plan["parts"][index] = step(rng.choice(["line", "tasks", "agent"]), part["name"], part)


def add_middleware(rng, plan):
    plan["middleware"] = [*plan.get("middleware", ()), f"trim_{rng.random()}"]


def reorder(rng, plan):
    plan["parts"].reverse()


def changed(rng, plan, changes):
    plan = copy.deepcopy(plan)
    branching = [each for each in walk(plan) if "parts" in each]
    for each in rng.sample(branching, rng.randint(1, len(branching))):
        rng.choice(changes)(rng, each)
    return plan


@pytest.mark.parametrize(
    ("seed", "in_source", "changes"),
    [
        (1, True, [rename, reshape, wrap, add_middleware, reorder]),
        (2, False, [rename, wrap, add_middleware]),
    ],
    ids=["source", "settings"],
)
def test_no_change_of_code_repeats_an_action_unasked(tmp_path, seed, in_source, changes):
    rng = random.Random(seed)
    before = {f"g{number}": with_a_pause(rng, f"g{number}") for number in range(CASES)}
    after = {
        name: plan if name.endswith("0") else changed(rng, plan, changes) for name, plan in before.items()
    }
    with Deploys(tmp_path, before, in_source=in_source) as deploys:
        api = deploys.api
        tasks = {name: api.submit(name, "go") for name in before}
        for name, task in tasks.items():
            refunds = sum(each["kind"] == "refund" for each in walk(before[name]))
            for _ in range(rng.randrange(refunds)):
                api.decide(deploys.approvals(task)[0], "approve")
            api.until(task, "waiting")
        deploys.deploy(after)
        ends = {name: deploys.finish(task) for name, task in tasks.items()}
        made = deploys.made()
    # Unchanged source that makes other calls looks like a node that makes up its arguments.
    stops = ["agent_changed"] if in_source else ["agent_changed", "replay_diverged"]
    for name, (task, approvals) in ends.items():
        asked = [(approval["args"]["key"], approval["repeat"]) for approval in approvals]
        case = f"{sketch(before[name])} became {sketch(after[name])}; asked {asked}; {task['stop_detail']}"
        assert [key for key in keys(before[name]) if made[key] > 1] == [], case
        assert all(
            "This very action" in approval["reason"] for approval in approvals if approval["repeat"]
        ), case
        if task["status"] == "failed" and task["stop_reason"] not in stops:
            assert "refund, which was not carried out" in task["stop_detail"], case
            assert not all(made[each["key"]] for each in walk(before[name]) if each["kind"] == "refund"), case
        if before[name] == after[name]:
            assert task["status"] == "succeeded", case
            assert all(made[key] for key in keys(before[name])), case
            assert {approval["tool"] for approval in approvals} == {"refund"}, case
    assert sum(any(approval["repeat"] for approval in approvals) for _, approvals in ends.values()) >= 5
    assert sum(task["status"] == "succeeded" for task, _ in ends.values()) >= CASES / 2
