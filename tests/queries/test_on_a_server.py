"""With real workers, on both databases."""

import pytest

from tests.harness import wait_for
from tests.harness.caller import csv_rows
from tests.harness.model import Reply, call

pytestmark = pytest.mark.slow


def test_a_task_is_counted_found_and_exported(either):
    api, key = either.api, either.key
    task = either.start(
        "agent", call("refund", key=key, amount=5, email="ann@example.com"), Reply(f"已退款 {key}")
    )
    either.decide(task)
    task = api.until(task, "succeeded")
    asked = api.submit("agent", f"{either.model.script('Done.')} 请致电 13812345678", mode="shadow")
    api.until(asked)

    def found(role="operator", **query):
        return [row["id"] for row in either.stack.api(role).all("tasks/", **query)]

    assert found(q=f"退款 {key.upper()}", tool="refund", user="operator", status="succeeded") == [task["id"]]
    for role, q in (("operator", "致电 13812345678"), ("viewer", "致电")):
        assert found(role, q=q, mode="shadow", since=asked["created_at"]) == [asked["id"]]
    assert found("viewer", q="13812345678") == []

    response = api.get(f"tasks/{task['id']}/export/")
    export = response.json()
    assert (export["task"]["answer"], "content-length" in response.headers) == (task["answer"], False)
    assert [event["seq"] for event in export["events"]] == list(range(1, task["last_seq"] + 1))
    assert [message["role"] for message in export["calls"][-1]["prompt"]][-3:] == [
        "user",
        "assistant",
        "tool",
    ]
    assert export["approvals"][0]["args"] == {"key": key, "amount": 5, "email": "[redacted]"}
    assert "ann@example.com" not in response.text
    text = api.get(f"tasks/{asked['id']}/export/").text
    assert ("请致电 [phone]" in text, "13812345678" in text) == (True, False)
    rows = csv_rows(api.get("audit/export/", params={"q": task["id"]}).content)
    assert [row["action"] for row in rows] == ["approval.approved", "task.submitted"]
    assert [row["action"] for row in api.all("audit/", q='"amount" ANN@example', task=task["id"][:8])] == [
        "approval.approved"
    ]
    assert api.all("audit/", action="TASK.Submitted", actor="Operator", task=asked["id"])
    assert found(agent="AGENT", tool="Refund", user="OPERATOR", status="Succeeded", q=key) == [task["id"]]
    listed = api.get("tasks/export/", params={"q": "13812345678", "since": asked["created_at"]})
    assert [(row["id"], row["request"][-7:]) for row in csv_rows(listed.content)] == [
        (asked["id"], "[phone]")
    ]
    assert "content-length" not in listed.headers

    def tallied_as_recorded():
        ever = "SELECT succeeded + by_people, decisions FROM console_tally WHERE span = 0 AND facet = 'total'"
        recorded = (
            "SELECT count(*) FROM console_event JOIN console_task task ON task.id = task_id "
            "WHERE kind = 'task.succeeded' AND mode = 'live' AND NOT background"
        )
        return any(
            row[0] >= either.stack.query(recorded)[0][0] and row[1] for row in either.stack.query(ever)
        )

    wait_for(tallied_as_recorded, what="the tallies to catch up")
    assert "agent" in [row["name"] for row in api.get("dashboard/?range=1h").json()["agents"]]
    assert "refund" in [row["name"] for row in api.get("dashboard/?range=1h").json()["tools"]]


def test_parallel_branches_fail_in_one_group_which_is_retried(either):
    api = either.api
    tasks = [api.submit("two_branches", f"{either.key} {number}") for number in range(4)]
    ids = {api.until(task, "failed")["id"] for task in tasks}

    (group,) = [one for one in api.all("tasks/failures/") if ids & {task["id"] for task in one["tasks"]}]
    seen = [task for task in group["tasks"] if task["id"] in ids]
    assert (group["node"], len(seen)) == ("charge", 4)
    either.release()
    results = api.post("tasks/retry/", json={"tasks": seen}).json()["results"]
    assert [result["status"] for result in results] == ["queued"] * 4
    assert [either.answer(task) for task in tasks] == ["Charged."] * 4
