"""A turn of a long thread stores no more than an early one, and its output is still whole."""

import random

from hypothesis import given
from hypothesis import strategies as st
from langgraph_sdk import get_sync_client

from console.policy.histories import EARLIER
from console.protocol import histories
from console.protocol.records import Blob
from tests.harness.seeded import SEEDED
from tests.harness.storage import stored_bytes


def turn(scene, messages, thread=None):
    return scene.api.until(scene.api.submit("chats", str(messages), thread=thread), "succeeded")


def contents(values):
    return [message["content"] for message in values["messages"]]


def test_a_late_turn_stores_about_as_much_as_an_early_one(scene):
    def cost(thread):
        before = stored_bytes(scene.stack)
        last = [turn(scene, 1, thread) for _ in range(3)][-1]
        return stored_bytes(scene.stack) - before, last

    early, _ = cost(turn(scene, 1)["thread"])
    late, last = cost(turn(scene, 999)["thread"])
    assert late < 1.5 * early
    assert contents(last["output"])[1:1000] == [f"Line {n} of bob@example.com" for n in range(1, 1000)]
    assert len(last["output"]["messages"]) == 1006


def test_a_list_has_a_history_whole_unless_it_is_large(scene):
    short, long = turn(scene, 30), turn(scene, 999)
    assert scene.api.all("tasks/", thread=short["thread"])[0]["output"] == short["output"]
    marker, *newest = scene.api.all("tasks/", thread=long["thread"])[0]["output"]["messages"]
    assert (marker[EARLIER], newest) == (998, long["output"]["messages"][-2:])


def test_a_viewer_gets_all_of_a_long_history_redacted(scene):
    task, viewer = turn(scene, 30), scene.stack.api("viewer")
    exported = scene.api.get(f"tasks/{task['id']}/export/").json()["task"]
    for seen in (viewer.task(task), viewer.all("tasks/", thread=task["thread"])[0], exported):
        assert contents(seen["output"])[1:] == [f"Line {n} of [e-mail]" for n in range(1, 31)]


def test_a_client_gets_a_long_history_whole_and_its_streams_store_it_once(scene):
    client = get_sync_client(url=f"{scene.stack.url}/langgraph", api_key=scene.stack.tokens["operator"])
    thread = client.threads.create()["thread_id"]
    first = client.runs.wait(thread, "chats", input={"messages": "999"})
    before = stored_bytes(scene.stack)
    *_, last = client.runs.stream(thread, "chats", input={"messages": "1"}, stream_mode="values")
    assert (len(first["messages"]), last.data["messages"][:1000]) == (1000, first["messages"])
    assert stored_bytes(scene.stack) - before < 40_000
    assert client.threads.get(thread)["values"] == client.threads.get_state(thread)["values"] == last.data


@SEEDED
@given(st.integers(0, 600), st.integers(1, 1000))
def test_a_tree_of_digests_gives_back_its_messages_in_order(length, variety):
    draw, found = random.Random(length), {}

    def store(blob):
        found[digest := histories.digest_of(blob)] = blob
        return digest

    messages = [Blob("msgpack", b"%d" % draw.randrange(variety)) for _ in range(length)]
    listed = histories.grouped([*map(store, messages)], store)
    assert [*histories.messages_of(listed, found)] == messages
