"""A preview that comes back unchanged stands for its value. No other use of a reference is accepted."""

import json

import pytest

from console.models import Approval
from console.protocol.large_values import read_preview
from tests.harness.caller import refusal
from tests.harness.large_rows import ROWS, TEXT, stored
from tests.harness.scene import node_start

SCHEMA = {
    "type": "object",
    "properties": {"to": {"type": "string"}, "text": {"type": "string"}, "rows": {"type": "array"}},
    "required": ["to", "text", "rows"],
}


@pytest.fixture
def asked(make_task, make_approval):
    task = make_task(status="waiting")
    args = {"to": "Ann", "text": stored(task, f"\n {TEXT}"), "rows": stored(task, ROWS)}
    return make_approval(task, args=args, schema=SCHEMA)


def send(api, approval, decision, **body):
    return api.post(f"approvals/{approval.pk}/decide/", {"decision": decision, **body})


def test_a_form_keeps_the_large_arguments_that_it_leaves_alone(client, operator, asked):
    client.force_login(operator)
    assert "Leave that as it is to keep the whole" in client.get(f"/admin/approvals/{asked.pk}/").text
    typed = asked.args["text"].replace("\r\n", "\n").replace("\n", "\r\n")
    form = {"argument-0": "Bob", "argument-1": f"{typed}\r\n", "argument-2": json.dumps(asked.args["rows"])}
    assert (
        client.post(f"/admin/approvals/{asked.pk}/decide/", {"decision": "edit", **form}).status_code == 200
    )
    assert Approval.objects.get().edited_args == asked.args | {"to": "Bob"}


def test_a_large_argument_can_be_replaced_and_must_fit_where_it_is_moved(api, asked):
    assert "do not fit" in refusal(send(api, asked, "edit", args=asked.args | {"text": asked.args["rows"]}))
    assert send(api, asked, "edit", args=asked.args | {"text": "Short."}).json()["status"] == "edited"


@pytest.mark.parametrize("change", ["New start. {}", "{} And more.", "{:.20}…\n{reference}"])
def test_a_changed_preview_is_refused_and_decides_nothing(api, asked, change):
    text = change.format(asked.args["text"], reference=asked.args["text"].rpartition("\n")[2])
    for decision, body in (("edit", {"args": asked.args | {"text": text}}), ("respond", {"message": text})):
        assert "cannot be edited in place" in refusal(send(api, asked, decision, **body))
    assert Approval.objects.get().status == "pending"


def test_a_reference_from_elsewhere_is_refused(api, asked):
    other = stored(asked.task, f"Another. {TEXT}")
    for decision, body in (
        ("edit", {"args": asked.args | {"text": other}}),
        ("respond", {"value": {"deep": [other]}}),
        ("reject", {"message": asked.args["text"]}),
    ):
        assert "not part of what you are editing" in refusal(send(api, asked, decision, **body))


@pytest.mark.parametrize("result", [TEXT, ROWS, {"page": 1, "text": TEXT}], ids=["text", "rows", "nested"])
def test_an_earlier_result_that_is_given_as_the_response_is_whole(api, asked, result):
    shown = stored(asked.task, result)
    asked.task.calls.create(key="earlier", kind="tool", name="pay", status="done", value=shown)
    offered = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    message = send(api, asked, "respond", message=offered.replace("\r\n", "\n")).json()["message"]
    assert message == shown if result is TEXT else json.loads(message) == result


def test_a_preview_that_only_the_list_has_made_stands_for_its_value_too(api, make_approval):
    approval = make_approval(args={"to": "Ann", "text": TEXT})
    (listed,) = api.results("approvals/")
    assert read_preview(listed["args"]["text"])
    assert send(api, approval, "edit", args=listed["args"] | {"to": "Bob"}).status_code == 200
    assert Approval.objects.get().edited_args == {"to": "Bob", "text": TEXT}


def test_a_tool_gets_the_whole_of_what_an_edit_leaves_alone_and_so_does_a_fork(scene):
    task = scene.api.submit("fetches", {"kind": "rows", "key": scene.key})
    (approval,) = scene.api.pending(task)
    scene.decide(task, "edit", args=approval["args"] | {"key": f"{scene.key}-edited"})
    assert scene.api.until(task, "succeeded")["output"]["intact"]
    seq = node_start(scene, task, "second")
    preview = scene.api.get(f"tasks/{task['id']}/state/", params={"seq": seq}).json()["before"]["content"]
    fork = scene.api.fork(task, seq, state={"content": preview})
    assert scene.api.until(fork, "succeeded")["output"]["intact"]
    changed = scene.api.post(
        f"tasks/{task['id']}/fork/", json={"seq": seq, "state": {"content": f"x{preview}"}}
    )
    assert "cannot be edited in place" in refusal(changed)
