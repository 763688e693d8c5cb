"""Lists and streams are bounded, and a preview leads to the whole."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from console.actions.approvals.decisions import decide
from console.actions.tasks.submissions import submit_task
from console.formats.packed_json import is_text, json_pieces
from console.live.followers import read_progress
from console.models import Attachment, Message, Task
from console.policy.redaction import Redactor
from console.protocol.large_values import LARGE_BYTES, read_preview
from console.protocol.packed import pack, unpack
from console.queries.events import BATCH_BYTES
from console.server.api.batch_sizes import within_size
from tests.harness.caller import Caller, refusal
from tests.harness.large_rows import ROWS, TEXT, add_event, stored


def download(caller, task, preview):
    return caller.get(f"tasks/{task.pk}/values/{read_preview(preview).digest}/")


def text_of(response):
    return b"".join(response.streaming_content).decode()


def test_a_text_downloads_as_text_and_anything_else_as_json(api, task):
    page = "<script>alert(1)</script>" + TEXT * 5
    text, rows = (download(api, task, stored(task, value)) for value in (page, ROWS))
    assert (text["Content-Type"], text_of(text)) == ("text/plain; charset=utf-8", page)
    assert (rows["Content-Type"], json.loads(text_of(rows))) == ("application/json", ROWS)
    assert text["Content-Disposition"].startswith("attachment;")
    assert (text["X-Content-Type-Options"], text["Cache-Control"]) == ("nosniff", "no-store")


@pytest.mark.parametrize(
    "value",
    [
        {"n": 10, "rows": ROWS, 5: [[], TEXT, {"text": TEXT}, 0], "end": None},
        [ROWS, ROWS],
        dict(enumerate(ROWS)),
    ],
    ids=["mixed", "lists", "keys"],
)
def test_json_is_written_from_small_parts(value):
    sizes = []

    def read(content):
        sizes.append(0 if is_text(content) else len(content))
        return unpack(content)

    is_same = "".join(json_pieces(pack(value), read)) == json.dumps(value, ensure_ascii=False)
    assert (is_same, max(sizes) < LARGE_BYTES) == (True, True)


def test_a_value_is_reached_only_through_its_own_thread_and_not_by_a_viewer(
    task, make_task, requester, viewer
):
    preview, own = stored(task, TEXT), make_task()
    assert "no such value" in refusal(download(Caller(requester), own, preview), 404)
    assert "no such task" in refusal(download(Caller(requester), task, preview), 404)
    assert "hidden from viewers" in refusal(download(Caller(viewer), task, preview), 403)


def test_the_list_of_tasks_has_a_preview_of_a_large_input(api, agent, operator):
    task = submit_task(agent.name, TEXT, actor=operator)
    assert len(api.get("tasks/").content) < LARGE_BYTES / 10
    preview = api.results("tasks/")[0]["input"]["messages"][0]["content"]
    assert text_of(download(api, task, preview)) == TEXT
    assert api.get(f"tasks/{task.pk}/").json()["input"]["messages"][0]["content"] == TEXT


def test_a_large_response_is_a_preview_in_approvals_events_streams_and_the_audit_log(api, approval, admin):
    decide(approval.pk, "respond", message=TEXT, actor=admin)
    task = approval.task
    listed = [
        *api.results("approvals/"),
        *(event["data"] for event in api.results(f"tasks/{task.pk}/events/")),
        *(event["data"] for event in read_progress(task.requester, task.pk, 0).events),
        *(entry["data"] for entry in Caller(admin).results("audit/")),
    ]
    previews = [each["message"] for each in listed if "message" in each]
    assert (len(previews), len(set(previews))) == (4, 1)
    assert text_of(download(api, task, previews[0])) == TEXT


def test_no_large_field_reaches_the_redactor_of_a_viewer_or_a_follower(
    agent, operator, viewer, admin, client, monkeypatch
):
    task = submit_task(agent.name, TEXT, actor=operator)
    add_event(task, "tool.finished", call=1, tool="fetch", result=TEXT * 20)
    lengths, spans = [], Redactor.spans
    monkeypatch.setattr(Redactor, "spans", lambda self, text: lengths.append(len(text)) or spans(self, text))
    client.force_login(viewer)
    for path in ("api/v1/tasks/", f"api/v1/tasks/{task.pk}/events/?after=1", f"admin/tasks/{task.pk}/"):
        assert "Ask [e-mail]." in client.get(f"/{path}").text
    assert "Ask [e-mail]." in read_progress(admin, task.pk, 0).events[-1]["data"]["result"]
    assert max(lengths) < 5000


def test_a_batch_of_events_is_bounded_by_size_and_none_is_lost(api, task):
    for number in range(40):
        add_event(task, "custom", data=f"{number} " + "a" * 100_000)
    first = read_progress(task.requester, task.pk, 0)
    assert first.has_more
    assert BATCH_BYTES / 2 < len(json.dumps(first.events)) < 1.1 * BATCH_BYTES
    seqs, path = [], f"tasks/{task.pk}/events/"
    while path:
        page = api.get(path)
        assert len(page.content) < 1.1 * BATCH_BYTES
        seqs, path = seqs + [event["seq"] for event in page.json()["results"]], page.json()["next"]
    assert seqs == [*range(1, 42)]
    assert len(json.loads(text_of(api.get(f"tasks/{task.pk}/export/")))["events"]) == 41


@pytest.mark.parametrize("text", [f'"…\\nagentops-value:600000:{"0" * 64}"', '{"characters": 600000}'])
def test_a_clients_stream_is_read_by_the_size_that_it_will_have(text):
    batches = [(number, text) for number in range(5)]
    assert within_size(batches) == (batches[:2], True)
    assert within_size(batches[:2]) == (batches[:2], False)


def test_the_upgrade_moves_large_values_out_of_their_rows(api, make_task, make_approval):
    task = make_task(status="succeeded", answer=TEXT, output={"rows": ROWS, "n": 1})
    ended, waiting = make_approval(task, args={"text": TEXT}), make_approval(args={"text": TEXT})
    task.events.create(seq=1, kind="tool.finished", data={"call": 1, "result": TEXT})
    task.calls.update(status="done", value=ROWS)
    Message.objects.create(thread=task.thread, number=1, data={"role": "tool", "content": TEXT})
    before = api.get(f"tasks/{task.pk}/").json()

    import_module("console.migrations.0034_earlier_large_values").move_large_values(apps, None)

    assert (api.get(f"tasks/{task.pk}/").json(), Attachment.objects.count()) == (before, 2)
    preview = Task.objects.get(pk=task.pk).answer
    assert text_of(download(api, task, preview)) == TEXT
    assert task.events.get().data == {"call": 1, "result": preview}
    assert Message.objects.get().data == {"role": "tool", "content": preview}
    assert json.loads(text_of(download(api, task, task.calls.get().value))) == ROWS
    for approval, text in ((ended, preview), (waiting, TEXT)):
        approval.refresh_from_db()
        assert approval.args == {"text": text}
