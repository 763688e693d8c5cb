"""A large value is stored once. Its graph always gets it whole, and pages and lists get a preview."""

import json

import pytest
from langgraph_sdk import get_sync_client

from console.protocol.large_values import read_preview
from tests.harness import wait_for
from tests.harness.model import call
from tests.harness.storage import stored_bytes
from tests.large.secrets import OTHER_SECRET, PROJECT_SECRET

SIZE = 600_000


def fetched(scene, kind, **body):
    task = scene.api.submit("fetches", {"kind": kind, "key": scene.key}, **body)
    scene.decide(task)
    return scene.api.until(task, "succeeded")


@pytest.mark.parametrize("kind", ["text", "rows", "nested", "bytes"])
def test_a_large_result_is_stored_once_and_survives_a_pause_whole(scene, kind):
    before = stored_bytes(scene.stack)
    task = fetched(scene, kind)
    assert (task["output"]["intact"], scene.done()) == (True, ["fetch", "upload"])
    assert stored_bytes(scene.stack) - before < 1.3 * SIZE


def test_a_task_gives_its_output_whole_and_its_events_and_the_list_give_previews(scene):
    task = fetched(scene, "text")
    text = task["output"]["content"]
    assert (len(text) > SIZE, text.endswith("It ends.")) == (True, True)
    (listed,) = scene.api.all("tasks/", thread=task["thread"])
    preview = read_preview(listed["output"]["content"])
    assert (text.startswith(preview.start), preview.start.startswith("The report begins.")) == (True, True)
    assert scene.events(task, "tool.finished")[0]["result"] == listed["output"]["content"]
    assert len(json.dumps(scene.api.events(task))) < SIZE / 10


def test_a_model_is_sent_a_large_result_whole_also_after_a_pause(scene):
    before = stored_bytes(scene.stack)
    task = scene.start(
        "reads",
        call("fetch", kind="text", key=scene.key),
        call("upload", key=scene.key, content="x"),
        "Done.",
    )
    scene.decide(task)
    assert scene.answer(task) == "Done."
    first, second = (request["messages"][2]["content"] for request in scene.requests()[1:])
    assert (first == second, len(first) > SIZE) == (True, True)
    assert stored_bytes(scene.stack) - before < 1.3 * SIZE
    replay = scene.api.until(scene.api.replay(task), "succeeded")
    assert (scene.events(replay, "replay.differs"), scene.done()) == ([], ["fetch", "upload"])


def test_a_rule_reads_the_whole_of_a_large_argument(scene):
    rule = {"risk": "write", "rules": [{"when": "'It ends.' in content", "effect": "refuse"}]}
    scene.stack.apply({"agents": {"fetches": {"tools": {"upload": rule}}}}, load=False)
    try:
        task = scene.api.until(scene.api.submit("fetches", {"kind": "text", "key": scene.key}))
    finally:
        plain = {"risk": "risky", "rules": []}
        scene.stack.apply({"agents": {"fetches": {"tools": {"upload": plain}}}}, load=False)
    assert (scene.done(), len(scene.events(task, "tool.refused"))) == (["fetch"], 1)


def test_secrets_in_a_large_value_reach_only_the_graph(scene):
    task = fetched(scene, "secret")
    assert task["output"]["intact"]
    assert task["output"]["content"].endswith(" [secret] [secret]")
    assert not any(secret in json.dumps(task) for secret in (PROJECT_SECRET, OTHER_SECRET))


def test_a_text_that_looks_like_a_preview_stays_that_text(scene):
    first = fetched(scene, "text")
    preview = scene.api.all("tasks/", thread=first["thread"])[0]["output"]["content"]
    task = scene.api.submit("fetches", {"kind": "lookalike", "key": preview}, thread=first["thread"])
    scene.decide(task)
    output = scene.api.until(task, "succeeded")["output"]
    assert (output["content"], output["intact"]) == (preview, True)


def test_an_answer_that_repeats_a_preview_reaches_the_graph_whole(scene):
    task = scene.api.submit("reviews", {"key": scene.key})
    (question,) = scene.api.pending(task)
    assert read_preview(question["args"]["draft"])
    scene.decide(task, "respond", value=question["args"]["draft"])
    assert scene.api.until(task, "succeeded")["output"]["intact"]


def test_a_cached_result_is_whole_in_another_thread(scene):
    with scene.setting("toolrule", "fetch", risk="read", cache_seconds=60):
        tasks = [fetched(scene, "text") for _ in range(2)]
    assert scene.done() == ["fetch", "upload", "upload"]
    assert (tasks[1]["output"]["intact"], tasks[0]["output"] == tasks[1]["output"]) == (True, True)


def test_the_state_at_a_step_has_a_preview_and_a_fork_from_there_the_whole(scene):
    task = fetched(scene, "rows")
    seq = next(each["seq"] for each in scene.api.events(task) if each["data"].get("node") == "second")
    state = scene.api.get(f"tasks/{task['id']}/state/", params={"seq": seq}).json()
    assert read_preview(state["before"]["content"]).start.startswith('[{"id": 0, "code": ')
    assert scene.api.until(scene.api.fork(task, seq), "succeeded")["output"]["intact"]


def test_bytes_in_the_state_can_be_downloaded(scene):
    task = fetched(scene, "bytes")
    seq = next(each["seq"] for each in scene.api.events(task) if each["data"].get("node") == "second")
    state = scene.api.get(f"tasks/{task['id']}/state/", params={"seq": seq}).json()
    response = scene.api.get(f"tasks/{task['id']}/values/{read_preview(state['before']['content']).digest}/")
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert task["output"]["content"] == f"[{len(response.content):,} bytes]"


def test_a_preview_of_objects_in_an_edit_stands_for_those_objects(scene):
    task = fetched(scene, "documents")
    seq = next(each["seq"] for each in scene.api.events(task) if each["data"].get("node") == "second")
    preview = scene.api.get(f"tasks/{task['id']}/state/", params={"seq": seq}).json()["before"]["content"]
    fork = scene.api.until(scene.api.fork(task, seq, state={"content": {"all": preview}}), "succeeded")
    documents = fork["output"]["content"]["all"]
    assert [each["page_content"] for each in documents] == [
        each["page_content"] for each in task["output"]["content"]
    ]


def test_a_client_of_the_server_api_gets_large_values_whole(scene):
    client = get_sync_client(url=f"{scene.stack.url}/langgraph", api_key=scene.stack.tokens["operator"])
    thread, given = client.threads.create()["thread_id"], {"key": scene.key}
    parts = [*client.runs.stream(thread, "drafts", input=given, stream_mode=["values", "updates"])]
    draft = next(part.data["first"]["content"] for part in parts if part.event == "updates")
    assert len(draft) > SIZE
    assert draft in [part.data.get("content") for part in parts if part.event == "values"]
    assert client.threads.get_history(thread)[1]["values"]["content"] == draft


def test_a_result_that_refers_to_itself_does_not_fail_its_task(scene):
    task = fetched(scene, "cycle")
    shown = {"name": scene.key, "left": "[refers to itself]", "right": "[refers to itself]"}
    assert (scene.done(), scene.events(task, "tool.finished")[0]["result"]) == (["fetch", "upload"], shown)


def test_a_result_past_the_limit_is_refused_and_its_action_recorded_as_done(scene):
    task = scene.api.until(scene.api.submit("fetches", {"kind": "huge", "key": scene.key}), "failed")
    lost = "fetch ran, but its result is lost. A value is too large to record: the limit is 128 MB."
    assert (task["stop_detail"], scene.done()) == (lost, ["fetch"])
    assert len(scene.events(task, "tool.finished")) == 1
    assert scene.api.all("approvals/", task=task["id"], status="pending") == []


@pytest.mark.parametrize("deletion", ["delete_old_checkpoints", "delete_checkpoints", "delete_payloads"])
def test_a_value_is_deleted_with_the_part_of_its_thread_that_held_it(scene, deletion):
    count = "SELECT count(*) FROM console_attachment"
    ((before,),) = scene.stack.query(count)
    in_state = scene.api.until(scene.api.submit("drafts", {"key": f"{scene.key} draft"}), "succeeded")
    in_ledger = fetched(scene, "text")
    assert scene.stack.query(count) == [(before + 2,)]
    module = "old_checkpoints" if "old" in deletion else "deleting"
    threads = [in_state["thread"], in_ledger["thread"]]
    code = f"from console.actions.operations.{module} import UUID, {deletion}\n"
    code += f"{deletion}([*map(UUID, {threads})])"
    assert scene.stack.manage("shell", "-c", code).returncode == 0
    assert scene.stack.query(count) == [(before + (deletion != "delete_payloads"),)]


def test_a_client_cannot_delete_what_the_audit_log_quotes_but_retention_does(scene):
    task = fetched(scene, "text")
    link = (
        f"tasks/{task['id']}/values/{read_preview(scene.events(task, 'tool.finished')[0]['result']).digest}/"
    )
    statuses = []
    for keep in (True, False):
        code = "from console.actions.operations.deleting import UUID, delete_payloads\n"
        code += f"delete_payloads([UUID('{task['thread']}')], keep_audit={keep})"
        assert scene.stack.manage("shell", "-c", code).returncode == 0
        statuses.append(scene.api.get(link).status_code)
    assert statuses == [200, 404]


def test_a_case_has_the_large_values_of_its_history_whole(scene):
    text = f"Send {'this ' * 40_000}on."
    task = scene.start("reads", call("upload", key=scene.key, content=text), "Sent.", "Again.")
    scene.decide(task)
    scene.answer(task)
    later = scene.api.until(scene.api.submit("reads", "And now?", thread=task["thread"]), "succeeded")
    case = scene.stack.api("admin").post(f"tasks/{later['id']}/case/", json={}).json()
    assert json.loads(case["history"][1]["tool_calls"][0]["function"]["arguments"])["content"] == text


def evaluated(scene, task, graph):
    """The task that another graph runs on the recording of this one."""
    admin = scene.stack.api("admin")
    admin.post(f"tasks/{task['id']}/case/", json={}).raise_for_status()
    draft = admin.post("versions/", json={"agent": task["agent"], "graph": graph, "note": "A test."}).json()
    (run,) = admin.post(f"versions/{draft['id']}/evaluate/", json={}).json()["results"]
    path = f"evaluations/{run['id']}/"
    wait_for(lambda: admin.get(path).json()["status"] != "running", what="the evaluation")
    newest = admin.get(path).json()["cases"][-1]
    return admin.task(newest["candidate"]["task"])


def test_another_graphs_own_mcp_call_gets_a_recorded_large_result_whole(scene):
    task = scene.start("reads", call("fetch", kind="text", key="the same"), "Read.")
    scene.answer(task)
    told = scene.requests()[-1]["messages"][-1]["content"]
    assert int(evaluated(scene, task, "asks_a_server")["answer"]) == len(told) > SIZE


def test_another_graphs_model_reads_a_recorded_large_result_whole_and_the_ledger_keeps_previews(scene):
    task = scene.start("looks", call("fetch", kind="nested", key="the same"), "Read.")
    assert scene.answer(task) == "Looked."
    candidate = evaluated(scene, task, "reads")
    told = json.loads(scene.requests()[-1]["messages"][-1]["content"])
    assert (told["page"], [*map(len, told["parts"])]) == (1, [SIZE // 2] * 2)
    (finished,) = scene.events(candidate, "tool.finished")
    assert [read_preview(part).size > SIZE // 2 for part in finished["result"]["parts"]] == [True, True]


def test_a_replay_gets_a_result_that_was_recorded_after_its_values_were_linked(scene):
    task = fetched(scene, "text")
    code = f"""from django.db import transaction
from console.actions.tasks.reruns import replay_task
with transaction.atomic():
    original = Task.objects.get(pk="{task["id"]}")
    replay = replay_task(original.pk, actor=original.requester)
    AttachmentLink.objects.filter(thread=replay.thread).delete()
print(replay.pk)"""
    done = scene.stack.manage("shell", "-v0", "-c", code)
    assert done.returncode == 0, done.stderr
    assert scene.api.until({"id": done.stdout.strip()}, "succeeded")["output"]["intact"]


def test_a_history_with_too_much_in_it_cannot_become_a_case(scene):
    calls = [call("fetch", kind="text", key=f"{scene.key} {number}") for number in range(15)]
    scene.answer(task := scene.start("reads", calls, "Fetched.", "Again."))
    later = scene.api.until(scene.api.submit("reads", "And now?", thread=task["thread"]), "succeeded")
    refusal = scene.stack.api("admin").post(f"tasks/{later['id']}/case/", json={})
    assert (refusal.status_code, "pass 8 MB" in refusal.text) == (409, True)


def test_a_way_back_that_would_lose_values_is_refused_before_anything_is_undone(scene):
    fetched(scene, "text")
    applied = scene.stack.query(count := "SELECT count(*) FROM django_migrations")
    done = scene.stack.manage("migrate", "console", "0031")
    assert (done.returncode, "Restore a backup instead." in done.stderr) == (1, True)
    assert scene.stack.query(count) == applied
