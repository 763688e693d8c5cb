import pytest

from tests.effects.kinds import POST, PYTHON
from tests.harness import wait_for


def test_a_commands_card_has_its_line_and_its_input_without_credentials(trial):
    approval = trial.decide(task := trial.submit("by_run", arguments=["--password", "hunter2"]))
    assert approval["args"]["command"].endswith(f"{trial.key} --password [secret]")
    assert (approval["args"]["arguments"][-1], approval["args"]["input"]) == ("[secret]", "some input")
    trial.said(task)
    assert trial.events(task, "tool.finished")[0]["result"] == {"exit_code": 0, "stdout": "done"}


def test_a_command_that_its_node_talks_to_works_and_is_replayed(let_go):
    task, approvals = let_go.approve_all(let_go.submit("talks_to_a_command", pause=True))
    assert [each["tool"] for each in approvals] == ["run cat", "confirm"]
    assert (task["output"]["said"], let_go.said(let_go.api.replay(task))) == ("one\ntwo\n", "one\ntwo\n")


def test_all_output_is_recorded_though_the_node_reads_it_late(trial):
    tasks = [trial.submit(way) for way in ("reads_output_late", "reads_output_late_async")]
    for task in tasks:
        trial.decide(task)
    assert [(trial.said(task), trial.said(trial.api.replay(task))) for task in tasks] == [
        (120_000, 120_000)
    ] * 2


def test_a_command_that_is_killed_is_in_doubt_unless_it_is_a_read(trial):
    trial.decide(task := trial.submit("gives_up_on_a_command"))
    assert trial.decide(task, "respond")["kind"] == "in_doubt"
    assert trial.said(task) == 0
    trial.classes(**{"run sleep": "read"})
    task = trial.submit("gives_up_on_a_command")
    assert (trial.said(task), trial.said(trial.api.replay(task))) == ("timed out", "timed out")


def test_a_mail_is_sent_though_its_server_has_closed_the_waiting_session(trial):
    (approval,) = trial.api.pending(task := trial.submit("by_mail"))
    assert approval["args"].pop("attachments")[0].startswith("receipt.pdf (4 bytes")
    assert approval["args"] == {
        "sender": "shop@example.com",
        "to": ["ada@example.com"],
        "subject": trial.key,
        "body": "Your refund is on its way.",
    }
    wait_for(lambda: trial.world.smtp.smtpd.transport is None, what="the session to be closed")
    trial.decide(task)
    assert (trial.said(task), trial.count(task)) == ("{}", 1)


def test_a_writes_card_has_the_statement_and_its_values(trial):
    approval = trial.decide(trial.submit("by_sqlite"), "reject")
    assert approval["args"] == {
        "sql": "INSERT INTO effects VALUES (?)",
        "parameters": [trial.key],
        "database": str(trial.stack.folder / "project/data/db.sqlite3"),
    }
    assert ("node", "act", "SQL write in ./data", True) in trial.touches("acts")


def test_a_writes_card_names_the_database_with_each_driver(trial):
    file, server = str(trial.stack.folder / "project/data/db.sqlite3"), f"127.0.0.1/{trial.world.database}"
    expected = dict.fromkeys(["by_aiosqlite", "by_sqlalchemy"], file)
    expected |= dict.fromkeys(["by_psycopg", "by_async_psycopg", "by_async_sqlalchemy"], server)
    tasks = {way: trial.submit(way) for way in expected}
    assert {way: trial.decide(task, "reject")["args"]["database"] for way, task in tasks.items()} == expected


def test_a_files_card_has_its_path_and_the_agent_keeps_only_its_top_folder(trial):
    approval = trial.decide(trial.submit("by_file"), "reject")
    assert approval["args"] == {
        "file": str(trial.stack.folder / "project/data/effects.txt"),
        "operation": "write",
    }
    assert ("node", "act", "file write in ./data", True) in trial.touches("acts")


def test_logs_caches_temporary_files_queries_and_probes_are_no_actions(trial):
    for mode in ("live", "shadow"):
        trial.said(task := trial.submit("keeps_house", mode=mode))
        assert trial.events(task, "tool.started") == []


@pytest.mark.parametrize(("risk", "in_shadow"), [("read", 1), ("write", 0)])
def test_a_writing_node_follows_its_class(trial, risk, in_shadow):
    trial.classes(kind="node", act=risk)
    live, shadow = trial.submit("by_file"), trial.submit("by_file", mode="shadow")
    assert [trial.api.until(task)["status"] for task in (live, shadow)] == ["succeeded"] * 2
    assert (trial.count(live), trial.count(shadow)) == (1, in_shadow)


def test_a_tools_class_covers_what_it_does_and_that_is_recorded(trial):
    trial.classes("in_tool", fetch="read")
    ways = [
        "by_urllib",
        "by_requests",
        "by_aiohttp",
        "from_a_pool",
        "by_run",
        "by_async_exec",
        "by_mail",
        "by_sqlite",
    ]
    tasks = [trial.submit(way, agent="in_tool") for way in ways]
    tasks.append(trial.submit("by_httpx", agent="in_tool", method="GET"))
    assert [trial.api.until(task)["status"] for task in tasks] == ["succeeded"] * len(tasks)
    assert ({trial.count(task) for task in tasks}, trial.rules("in_tool")) == ({1}, {"fetch": "read"})
    assert {touch for touch in trial.touches("in_tool") if touch[0] != "outside"} == {
        ("tool", "fetch", "GET 127.0.0.1", False),
        *(
            ("tool", "fetch", target, True)
            for target in (POST, PYTHON, "mail 127.0.0.1", "SQL write in ./data")
        ),
    }


def test_what_a_tool_reaches_counts_for_the_tool_whose_class_covers_it(trial):
    task, approvals = trial.approve_all(trial.submit("by_nested_tools"))
    assert ([each["tool"] for each in approvals], trial.count(task)) == (["outer"], 1)
    assert trial.touches("acts") >= {("tool", name, POST, True) for name in ("outer", "inner")}


def test_a_connection_that_passes_no_gate_is_reported(trial):
    trial.said(trial.submit("opens_a_socket"))
    target = f"connection to 127.0.0.1:{trial.world.server_port}"
    assert {each for each in trial.touches("acts") if "connection" in each[2]} == {
        ("outside", "in the node act", target, True)
    }
