import json

from tests.harness.defined_agents import system_prompt
from tests.harness.model import call


def by_role(**replies):
    """A model that answers as the agent whose prompt it is given. Each one's last reply repeats."""

    def reply(request):
        (left,) = [each for role, each in replies.items() if f"\n{role}." in system_prompt(request)]
        return left.pop(0) if left[1:] else left[0]

    return reply


def test_plan_and_execute_does_each_step_and_a_risky_one_asks(scene):
    steps = [
        "1. Find it\n2. Erase it",
        "It is there.",
        call("erase", key=scene.key),
        "It is gone.",
        "All done.",
    ]
    task = scene.start("planner", *steps)
    scene.decide(task)
    assert scene.answer(task) == "All done."
    assert scene.done() == ["erase"]
    assert all(found in json.dumps(scene.requests()[-1]) for found in ("It is there.", "It is gone."))
    again = scene.model.script("1. Wait", "Waited.", "Second answer.")
    assert scene.answer(scene.api.submit("planner", again, thread=task["thread"])) == "Second answer."
    assert "It is gone." not in json.dumps(scene.model.requests(again)[-1])


def test_reflection_revises_until_the_review_passes_and_twice_at_most(scene):
    assert (
        scene.answer(scene.start("critic", "Draft.", "Too short.", "Longer draft.", "OK")) == "Longer draft."
    )
    assert (
        scene.answer(scene.start("critic", "One.", "Bad.", "Two.", "Bad.", "Three.", "Never asked."))
        == "Three."
    )


def test_a_supervisors_members_work_side_by_side_under_their_own_rules_and_one_budget(scene):
    def delegate(request):
        return [call("ask_clerk", request=scene.prompt), call("ask_writer", request=scene.prompt)]

    clerk = [call("find", key=scene.key), call("erase", key=scene.key), "Erased."]
    team = by_role(Boss=["Both done."], Clerk=clerk, Writer=["Written."])
    task = scene.start("boss", delegate, team)
    assert scene.decide(task)["tool"] == "erase"
    ended = scene.api.until(task, "succeeded")
    assert scene.done() == ["find", "erase"]
    assert ["Erased." in scene.told()[0], "Written." in scene.told()[1]] == [True, True]
    assert ended["usage"]["model_calls"] == 6
    with scene.setting("agent", "boss", budget_model_calls=2):
        assert (
            scene.api.until(scene.start("boss", delegate, team), "failed")["stop_reason"] == "budget_exceeded"
        )


def test_a_pipeline_hands_each_result_on(scene):
    task = scene.start("line", by_role(Clerk=["Facts."], Writer=["Prose."], Line=["Final."]))
    assert scene.answer(task) == "Final."
    _, writer, last = map(json.dumps, scene.requests())
    assert "Facts." in writer
    assert "Prose." in last


def test_a_debate_keeps_every_view_for_the_judge(scene):
    views = by_role(Clerk=["Yes.", "Still yes."], Writer=["No.", "Still no."], Judge=["A draw."])
    assert scene.answer(scene.start("court", views)) == "A draw."
    assert all(
        view in json.dumps(scene.requests()[-1]) for view in ("Yes.", "Still yes.", "No.", "Still no.")
    )


def test_a_member_at_l1_does_no_work_for_its_team(scene):
    scene.api.set_level("L1", "clerk")
    scene.api.until(scene.start("line", "Never."), "manual")
    assert not scene.requests()
