"""A deploy while a task waits: nothing that was done is done again unasked, and the records stay true."""

import pytest

from tests.runner.deploys import Deploys, keys, step

pytestmark = pytest.mark.slow


def note(name, **more):
    return step("note", name, **more)


def refund(name, **more):
    return step("refund", name, **more)


def renamed(plan, name):
    return plan | {"name": name}


def helper(prefix, **more):
    inner = step("agent", "helper", note(f"{prefix}1"), refund(f"{prefix}2"), note(f"{prefix}3"), **more)
    return step("agent", "main", inner)


# Each graph before the deploy, and after it.
CHANGES = {
    "middleware": (helper("m"), helper("m", middleware=["trim"])),
    "untouched": (helper("u"), helper("u")),
    "finished_node": (
        step("line", "main", note("f1"), refund("f2"), note("f3")),
        step("line", "main", renamed(note("f1"), "first"), refund("f2"), note("f3")),
    ),
    "finished_branch": (
        step("fan", "main", note("b1"), refund("b2"), note("b3")),
        step("fan", "main", renamed(note("b1"), "first"), refund("b2"), note("b3")),
    ),
    "finished_send": (
        step("sends", "main", note("s1"), refund("s2")),
        step("sends", "main", renamed(note("s1"), "first"), refund("s2")),
    ),
    "finished_before_a_join": (
        step("join", "main", note("j1"), note("j2"), refund("j3"), note("j4")),
        step("join", "main", renamed(note("j1"), "a"), renamed(note("j2"), "b"), refund("j3"), note("j4")),
    ),
    "waiting_node": (
        step("line", "main", note("w1"), refund("w2")),
        step("line", "main", note("w1"), renamed(refund("w2"), "pay")),
    ),
    "next_node": (
        step("fan", "main", note("n1"), refund("n2"), note("n3")),
        step("fan", "main", note("n1"), refund("n2"), renamed(note("n3"), "last")),
    ),
    "moved_later": (
        step("line", "main", note("l1"), refund("l2")),
        step("line", "main", refund("l2"), note("l1")),
    ),
    "moved_and_reworded": (
        step("line", "main", note("o1"), refund("o2")),
        step("line", "main", refund("o2"), note("o1", text="new")),
    ),
    "untouched_loop": (step("agent", "main", note("p1"), refund("p2"), note("p3")),) * 2,
    "dropped_before_another": (
        step("line", "main", step("code", "work", note("e1"), refund("e2")), refund("e3")),
        step("line", "main", step("code", "work", note("e1")), refund("e3")),
    ),
    "reworded": (
        step("line", "main", step("code", "work", note("r1"), refund("r2"))),
        step("line", "main", step("code", "work", note("r1", text="new"), refund("r2"))),
    ),
    "dropped": (
        step("line", "main", step("code", "work", note("d1"), refund("d2")), refund("d3"), note("d4")),
        step("line", "main", step("code", "work", refund("d2")), refund("d3"), note("d4")),
    ),
    "approved_then_dropped": (
        step("line", "main", step("code", "work", note("a1"), refund("a2"))),
        step("line", "main", step("code", "work", note("a1"))),
    ),
}


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    before, after = ({name: pair[side] for name, pair in CHANGES.items()} for side in (0, 1))
    with Deploys(tmp_path_factory.mktemp("deploy"), before) as deploys:
        deploys.tasks = {name: deploys.api.submit(name, "go") for name in CHANGES}
        for task in deploys.tasks.values():
            deploys.api.until(task, "waiting")
        deploys.deploy(after)
        yield deploys


def finish(deployed, name):
    task, approvals = deployed.finish(deployed.tasks[name])
    made = deployed.made()
    return task, approvals, [made[key] for key in keys(CHANGES[name][0])]


def test_a_sub_agent_that_starts_over_asks_before_it_repeats_a_write(deployed):
    task, approvals, made = finish(deployed, "middleware")
    assert (task["status"], made) == ("succeeded", [1, 1, 1])
    assert [approval["args"]["key"] for approval in approvals] == ["m2", "m1", "m2", "m3"]
    assert "This very action was already performed" in approvals[1]["reason"]
    assert all(
        'Already performed: note(key="m1", text="")' in approval["reason"] for approval in approvals[1:]
    )
    (closed,) = (event["data"] for event in deployed.api.events(task) if event["kind"] == "tool.refused")
    assert (closed["tool"], closed["verdict"]) == ("refund", "replaced")


@pytest.mark.parametrize("name", [name for name in CHANGES if name.startswith(("untouched", "finished"))])
def test_a_change_to_what_has_finished_neither_fails_the_task_nor_asks(deployed, name):
    task, approvals, made = finish(deployed, name)
    assert (task["status"], len(approvals), set(made)) == ("succeeded", 1, {1})


@pytest.mark.parametrize(("name", "node"), [("waiting_node", "w2"), ("next_node", "n3")])
def test_a_task_fails_if_a_node_that_it_has_yet_to_finish_is_gone(deployed, name, node):
    task, _, made = finish(deployed, name)
    assert (task["status"], task["stop_reason"], made[-1]) == ("failed", "agent_changed", 0)
    assert f"its step “{node}” is gone" in task["stop_detail"]


@pytest.mark.parametrize("name", ["moved_later", "moved_and_reworded", "reworded"])
def test_a_finished_action_that_comes_again_in_another_form_asks(deployed, name):
    task, approvals, made = finish(deployed, name)
    assert (task["status"], made) == ("succeeded", [1, 1])
    assert [
        "Already performed: note" in approval["reason"] for approval in approvals if approval["repeat"]
    ] == [True]


def test_an_action_that_was_never_matched_still_counts_after_later_pauses(deployed):
    task, approvals, made = finish(deployed, "dropped")
    assert (task["status"], made) == ("succeeded", [1, 1, 1, 1])
    assert [approval["args"]["key"] for approval in approvals] == ["d2", "d3", "d4"]


@pytest.mark.parametrize("name", ["approved_then_dropped", "dropped_before_another"])
def test_an_approved_call_that_the_new_code_never_makes_fails_the_task(deployed, name):
    task, _, made = finish(deployed, name)
    assert (task["status"], made[:2]) == ("failed", [1, 0])
    assert "refund, which was not carried out" in task["stop_detail"]


def test_a_classed_node_that_is_renamed_still_asks(tmp_path):
    with Deploys(tmp_path, {"mailer": step("line", "main", note("mail"))}) as deploys:
        deploys.stack.apply({"agents": {"mailer": {"nodes": {"mail": {"risk": "risky"}}}}}, load=False)
        deploys.deploy({"mailer": step("line", "main", renamed(note("mail"), "send"))})
        (approval,) = deploys.approvals(deploys.api.submit("mailer", "go"))
        assert (approval["tool"], deploys.made()) == ("send", {})
        assert "The classed node mail is gone" in approval["reason"]


def test_a_rejection_stands_when_the_task_starts_over(tmp_path):
    def plans(text="", **more):
        return {
            "desk": step("agent", "main", step("agent", "helper", note("n", text=text), refund("r"), **more))
        }

    with Deploys(tmp_path, plans()) as deploys:
        deploys.api.set_level("L2")
        task = deploys.api.submit("desk", "go")
        deploys.api.decide(deploys.approvals(task)[0], "reject")
        (approval,) = deploys.approvals(task)
        deploys.api.set_level("L3")
        deploys.deploy(plans("reworded", middleware=["trim"]))
        deploys.api.decide(approval, "approve")
        (approval,) = deploys.approvals(task)
        assert (approval["tool"], deploys.made()) == ("note", {})
        assert 'Refused before: note(key="n"' in approval["reason"]
