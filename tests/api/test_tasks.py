from decimal import Decimal

import pytest

from console.actions.tasks.transactions import lock_task, record_event
from console.models import Agent, Call, Message, Task
from console.protocol import secrets
from tests.harness.caller import Caller, refusal


def submit(api, input="Hello", **more):
    return api.post("tasks/", {"agent": "clerk", "input": input, **more})


def test_a_submitted_task_is_queued_and_can_be_read(api, agent):
    response = submit(api, mode="live")

    task = response.json()
    assert response.status_code == 202
    assert api.get(response["Location"].removeprefix("/api/v1/")).json() == task
    assert (task["agent"], task["requester"], task["status"]) == ("clerk", "operator", "queued")
    assert task["input"] == {"messages": [{"role": "user", "content": "Hello"}]}
    assert [task[key] for key in ("output", "answer", "stop_reason", "stop_detail")] == [None] * 4


@pytest.mark.parametrize(("stored", "given"), [(Decimal("0.00125"), 0.00125), (None, None)])
def test_cost_is_a_number_or_null(api, task, stored, given):
    Task.objects.update(cost=stored)
    assert api.get(f"tasks/{task.pk}/").json()["usage"]["cost"] == given


def test_a_task_can_go_on_with_a_thread(api, task):
    assert submit(api, thread=str(task.thread_id)).json()["thread"] == str(task.thread_id)


def test_a_repeated_idempotency_key_gives_the_first_task(api, agent, requester):
    def send(caller, text):
        return caller.post("tasks/", {"agent": "clerk", "input": text}, **{"Idempotency-Key": "k"})

    first = send(api, "a").json()

    assert send(api, "a").json()["id"] == first["id"]
    assert "another body" in refusal(send(api, "b"), 409)
    assert send(Caller(requester), "a").json()["id"] != first["id"]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"agent": "nobody"}, "no agent “nobody”. The agents are: clerk"),
        ({"input": " "}, "input is empty"),
        ({"input": None}, "`input`"),
        ({"mode": "dry"}, "Must be one of live, shadow, not “dry”"),
        ({"webhook": "/hook"}, "Give a whole address"),
        ({"thread": "7"}, "`thread`: Must be a valid UUID"),
        ({"priority": 1}, "`priority`: Unknown key"),
    ],
)
def test_a_bad_submission_names_the_cause_and_starts_nothing(api, agent, more, cause):
    assert cause in refusal(submit(api, **more))
    assert not Task.objects.exists()


def test_tasks_are_filtered_by_status_and_agent(api, task):
    Agent.objects.create(name="other")
    other = submit(api, agent="other").json()["id"]
    api.post(f"tasks/{task.pk}/cancel/")

    def found(query):
        return [row["id"] for row in api.results(f"tasks/?{query}")]

    assert found("status=&agent=") == [other, str(task.pk)]
    assert found("status=cancelled") == found("agent=clerk") == [str(task.pk)]
    assert "queued, running" in refusal(api.get("tasks/?status=done"))


def test_a_task_is_paused_resumed_and_cancelled(api, task):
    def status_after(verb):
        return api.post(f"tasks/{task.pk}/{verb}/").json()["status"]

    assert [status_after(verb) for verb in ("pause", "resume", "cancel")] == ["held", "queued", "cancelled"]
    assert "its status is cancelled" in refusal(api.post(f"tasks/{task.pk}/pause/"), 409)


def test_a_manual_task_is_answered_or_handed_back(api, agent):
    api.put("level/", {"level": "L1", "reason": "Drill"})
    first, second = submit(api).json()["id"], submit(api).json()["id"]

    done = api.post(f"tasks/{first}/complete/", {"answer": "Done\0 by hand"}).json()
    assert (done["status"], done["answer"]) == ("succeeded", "Done\ufffd by hand")
    assert "Raise the level" in refusal(api.post(f"tasks/{second}/hand-back/"), 409)
    api.put("level/", {"level": "L3", "reason": "Over"})
    assert api.post(f"tasks/{second}/hand-back/").json()["status"] == "queued"


def test_events_are_paged_by_after(api, task):
    with lock_task(Task.objects.all()) as locked:
        for _ in range(5):
            record_event(locked, "node.started")

    first = api.get(f"tasks/{task.pk}/events/?after=2&limit=2").json()
    second = api.get(first["next"]).json()

    assert [event["seq"] for event in first["results"] + second["results"]] == [3, 4, 5, 6]
    assert set(first["results"][0]) == {"seq", "kind", "at", "data"}
    assert second["next"] is None


def test_a_call_is_read_with_its_prompt_and_without_its_binary_result(api, task):
    messages = [{"role": "user", "content": text} for text in "abc"]
    for number, data in enumerate(messages, 1):
        Message.objects.create(thread=task.thread, number=number, digest=number, data=data)
    call = Call.objects.create(task=task, kind="model", prompt=[[3, 3], [1, 1]], result=b"\x81packed")

    read = api.get(f"tasks/{task.pk}/calls/{call.pk}/").json()

    assert read["prompt"] == [messages[2], messages[0]]
    assert "result" not in read
    other = submit(api).json()["id"]
    assert "no such call" in refusal(api.get(f"tasks/{other}/calls/{call.pk}/"), 404)


def test_a_known_secret_in_the_ledger_is_hidden(api, task, monkeypatch):
    monkeypatch.setattr(secrets, "_known", ("sk-0123456789abcdef",))
    call = Call.objects.create(task=task, kind="tool", args={"key": "sk-0123456789abcdef"})
    assert api.get(f"tasks/{task.pk}/calls/{call.pk}/").json()["args"] == {"key": "[secret]"}
