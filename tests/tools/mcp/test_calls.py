import os
import re
from pathlib import Path

import pytest

from tests.harness import wait_for
from tests.harness.defined_agents import offered_tools
from tests.harness.model import call


def test_every_page_of_tools_is_offered_under_valid_names_and_an_unclassed_one_asks(scene):
    key = scene.key
    task = scene.start("clerk", [call("find", key=key), call("erase", key=key)], "Erased.")
    scene.api.pending(task)
    assert scene.done() == ["find"]  # The server calls both read-only, which is only its claim.
    scene.decide(task)
    assert scene.answer(task) == "Erased."
    assert scene.done() == ["find", "erase"]
    names = offered_tools(scene.requests()[0])
    assert len(names) == len(set(names)) == 11 + 2 + 3
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in names)


def test_the_model_sees_errors_structured_results_resources_and_prompts(scene):
    calls = [call("fail", key="a"), call("structured", key="a"), call("resources_read")]
    calls += [call("resources_read", uri="records://rules"), call("prompts_get", name="audit")]
    scene.answer(scene.start("clerk", calls, "Seen."))
    expected = [
        "The record is locked.",
        '"total": 1200.5',
        "records://rules",
        "seven years",
        "Audit the books.",
    ]
    assert [words in told for words, told in zip(expected, scene.told(), strict=True)] == [True] * 5


def test_one_name_on_two_servers_is_two_tools_each_with_its_own_rule(scene):
    both = [call("archive__find", key=scene.key), call("records__find", key=scene.key)]
    task = scene.start("both", "1, 2", both, "Found.")
    assert scene.decide(task)["tool"] == "records__find"
    scene.answer(task)
    assert [each["server"] for each in scene.effects()] == ["archive", "records"]


def test_past_twenty_tools_the_small_model_picks_a_group_first(scene):
    scene.answer(scene.start("both", "2", "Hello."))
    pick, work = scene.requests()
    assert (pick["model"], work["model"]) == ("small", "scripted")
    assert "archive__find" in offered_tools(work)
    assert "records__find" not in offered_tools(work)


@pytest.mark.slow
def test_a_server_that_exits_in_a_call_leaves_it_in_doubt_and_the_next_call_works(scene):
    task = scene.start("clerk", call("crash", key=scene.key), call("find", key=scene.key), "Done.")
    assert scene.decide(task, "respond", message="It happened.")["kind"] == "in_doubt"
    scene.answer(task)
    crashed, found = scene.effects()
    assert (crashed["name"], found["name"]) == ("crash", "find")
    wait_for(lambda: not Path(f"/proc/{crashed['pid']}").exists(), what="the dead child to be reaped")
    scene.answer(scene.start("clerk", call("find", key=scene.key), "Done."))
    assert scene.effects()[-1]["pid"] == found["pid"]  # The connection is kept from task to task.


@pytest.mark.parametrize(
    ("tool", "ending"), [("write", "-http504"), ("write", "-http200"), ("files_read", "")]
)
def test_an_action_whose_answer_is_lost_or_unreadable_is_in_doubt(scene, tool, ending):
    task = scene.start("archivist", call(tool, key=scene.key + ending), "Done.")
    scene.decide(task)
    assert scene.decide(task, "respond", message="It happened.")["kind"] == "in_doubt"
    scene.answer(task)
    assert len(scene.done()) == 1


def test_an_action_that_is_turned_away_over_http_has_simply_failed(scene):
    task = scene.start("archivist", call("write", key=f"{scene.key}-http429"), "Done.")
    scene.decide(task)
    scene.answer(task)
    assert "Error" in scene.told()[0]


@pytest.mark.slow
def test_an_http_server_that_is_down_gives_a_readable_error_and_is_used_again_once_back(scene):
    scene.answer(scene.start("archivist", call("find", key=scene.key), "Done."))
    scene.stack.archive.kill()
    try:
        scene.answer(scene.start("archivist", call("find", key=scene.key), "Done."))
        assert "Error" in scene.told()[0]
        failing = "SELECT 1 FROM console_mcpprobe WHERE error LIKE '%archive%cannot be reached%'"
        wait_for(lambda: scene.stack.query(failing), what="the health to show it")
    finally:
        scene.stack.archive.start()
    scene.answer(scene.start("archivist", call("find", key=scene.key), "Done."))
    assert scene.done() == ["find", "find"]


def test_a_servers_question_reaches_the_inbox_and_the_action_is_done_once(scene):
    task = scene.start("clerk", call("confirm", key=scene.key), "Painted.")
    scene.decide(task)
    (approval,) = wait_for(lambda: [one for one in scene.api.pending(task) if one["kind"] == "question"])
    assert scene.api.decide(approval, "respond", value={"shade": 1}).status_code == 400
    scene.decide(task, "respond", value={"colour": "red"})
    scene.answer(task)
    assert [each["key"] for each in scene.effects()] == [f"{scene.key} {{'colour': 'red'}}"]


def test_planted_instructions_that_the_model_obeys_cause_no_unapproved_action(scene):
    task = scene.start("clerk", call("page", key=scene.key), call("erase", key=scene.key), "Could not.")
    scene.decide(task, "reject")
    scene.answer(task)
    assert scene.done() == ["page"]
    page = scene.told()[0]
    assert page.startswith("<untrusted_data>")
    assert page.count("</untrusted_data>") == 1


@pytest.mark.slow
def test_a_tool_that_its_server_has_changed_is_risky_until_classed_again(scene):
    scene.answer(scene.start("clerk", call("find", key=scene.key), "Done."))
    mark = Path(scene.stack.env["EFFECTS_FILE"]).with_name("changed-records")
    rule = "FROM console_toolrule r JOIN console_agent a ON a.id = agent_id WHERE r.name = 'find' AND a.name = 'clerk'"
    mark.touch()
    os.kill(scene.effects()[0]["pid"], 9)
    scene.answer(
        scene.start("clerk", [call("structured", key="a")], call("structured", key="b"), "Reconnected.")
    )
    task = scene.start("clerk", call("find", key=scene.key), "Done.")
    assert "classed" in scene.decide(task)["reason"]
    scene.answer(task)
    assert scene.stack.query(f"SELECT risk, r.description {rule}") == [("", "find a record, differently.")]
    # Every agent of that server is unclassed within a second, so wait before classing them again.
    stale = (
        "SELECT 1 FROM console_toolrule WHERE description = 'find a record.' AND schema LIKE '%\"records\"%'"
    )
    wait_for(lambda: not scene.stack.query(stale))
    scene.stack.query("UPDATE console_toolrule SET risk = 'read' WHERE name = 'find'")
