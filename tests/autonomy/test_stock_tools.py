"""The libraries' tools that touch only the graph's state run unasked. They are known by their code."""

import pytest

from tests.harness.model import call

TODOS = call("write_todos", todos=[{"content": "Research", "status": "pending"}])


def asked(scene, task):
    ended, approvals = scene.approve_all(task)
    assert ended["status"] == "succeeded", ended["stop_detail"]
    return [approval["tool"] for approval in approvals]


def test_a_to_do_list_needs_no_approval_even_at_l2(teams):
    level = {"agent": "planner", "reason": "A test"}
    teams.api.put("level/", json=level | {"level": "L2"}).raise_for_status()
    try:
        assert asked(teams, teams.start("planner", TODOS, call("search", key=teams.key), "Done")) == [
            "search"
        ]
    finally:
        teams.api.put("level/", json=level | {"level": "L3"}).raise_for_status()


def test_files_in_the_state_and_delegation_need_no_approval_but_a_sub_agents_own_tools_do(teams):
    errand = teams.model.script(call("search", key=teams.key), "Found it.")
    task = teams.start(
        "deep",
        call("write_file", file_path="/notes.md", content="one"),
        call("edit_file", file_path="/notes.md", old_string="one", new_string="two"),
        [call("ls", path="/"), call("glob", pattern="*.md"), call("grep", pattern="two")],
        call("read_file", file_path="/notes.md"),
        [call("task", description=errand, subagent_type="researcher")],
    )
    assert [one["tool"] for one in teams.api.pending(task)] == ["search"]
    assert any("two" in str(result) for result in teams.told())
    teams.api.post(f"tasks/{task['id']}/cancel/")
    assert teams.done() == []


def test_files_on_disk_ask(teams):
    task = teams.start("on_disk", call("write_file", file_path=f"/{teams.key}.md", content="one"), "Done")
    assert [one["tool"] for one in teams.api.pending(task)] == ["write_file"]
    assert not (teams.stack.folder / f"{teams.key}.md").exists()
    assert asked(teams, task) == ["write_file"]
    assert (teams.stack.folder / f"{teams.key}.md").read_text() == "one"


@pytest.mark.parametrize(
    ("path", "asks"),
    [
        ("/notes.md", False),
        ("/kept/a.md", True),
        ("kept/b.md", True),
        ("/./kept/c.md", True),
        ("\\kept\\d.md", True),
    ],
)
def test_with_routes_only_a_file_that_is_surely_in_the_state_goes_unasked(teams, path, asks):
    task = teams.start("routed", call("write_file", file_path=path, content="one"), "Done")
    assert asked(teams, task) == ["write_file"] * asks
    assert (teams.stack.folder / path[-4:]).exists() == asks


def test_delegating_to_plain_code_asks(teams):
    task = teams.start("routed", call("task", description=teams.key, subagent_type="poster"), "Done")
    assert asked(teams, task) == ["task"]
    assert teams.done() == ["post"]


@pytest.mark.parametrize("agent", ["supervised", "swarm"])
def test_hand_offs_need_no_approval(teams, agent):
    task = teams.start(agent, call("transfer_to_finder"), call("search", key=teams.key), "Done")
    assert asked(teams, task) == ["search"]
    assert teams.done() == ["search"]


@pytest.mark.parametrize(
    "made", [call("write_todos", todos=["a"]), call("transfer_to_finder"), call("transfer_to_other")]
)
def test_the_same_name_a_wrapper_or_a_subclass_asks(teams, made):
    task = teams.start("lookalikes", made, "Done")
    assert [one["tool"] for one in teams.api.pending(task)] == [made.name]
    teams.api.post(f"tasks/{task['id']}/cancel/")


def test_an_admins_class_outranks_it(teams):
    with teams.setting("toolrule", "write_todos", risk="risky"):
        assert asked(teams, teams.start("planner", TODOS, "Done")) == ["write_todos"]


def test_only_tools_that_would_ask_are_listed_as_lacking_a_class(teams):
    def asking(agent):
        return {tool["name"] for tool in teams.api.all("tools/", agent=agent) if tool["asks_until_classed"]}

    assert asking("deep") == {"search"}  # Only its sub-agent has that.
    assert {"write_file", "read_file", "ls"} <= asking("on_disk") - {"task"}
    assert {"write_file", "task"} <= asking("routed")
