"""What a model streams and the graph then does not get is taken off the user's screen."""

import threading

import pytest

from console.protocol.clients import Part
from console.server.api.parts import Parts, Token
from tests.harness.model import Raw, Reply, chunk
from tests.server.scenarios import data_of, new_thread, on_screen, read_until, says

pytestmark = pytest.mark.filterwarnings("ignore:.*threads.stream.*:DeprecationWarning")


@pytest.fixture
def client(console):
    with console.client() as connected:
        yield connected


def stream(client, graph, prompt, *modes, **options):
    modes = [*modes] or ["messages-tuple"]
    return client.runs.stream(new_thread(client), graph, input=says(prompt), stream_mode=modes, **options)


def was_streamed(parts, text):
    return any(text in message["content"] for message, _ in data_of(parts, "messages"))


def half_a_reply(until):
    def chunks():
        yield chunk({"role": "assistant", "content": "Half "})
        until.wait(120)

    return lambda body: Raw(chunks())


@pytest.mark.parametrize(
    ("graph", "first"),
    [("chat", Reply("Bad start", cut=True)), ("picky", Reply("Bad draft"))],
    ids=["cut", "node"],
)
def test_a_reply_that_is_tried_again(client, model, graph, first):
    parts = [*stream(client, graph, model.script(first, "A good one"))]

    assert was_streamed(parts, "Bad")
    assert on_screen(parts) == ["A good one"]


@pytest.mark.parametrize("graph", ["with_retry", "with_fallbacks"])
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_whole_replies_that_a_chain_tries_again(client, model, graph, is_async):
    prompt = model.script("One moment", "Bad draft", "Bad again", "A good one")

    parts = [*stream(client, graph, prompt, metadata={"async": is_async})]

    assert {facts["langgraph_node"] for _, facts in data_of(parts, "messages")} == {
        "awrite" if is_async else "write"
    }
    assert was_streamed(parts, "Bad")
    assert on_screen(parts) == ["One moment", "A good one"]


@pytest.mark.parametrize(
    ("whole_comes_first", "expected"), [(True, ["finished", "withdrawn"]), (False, ["withdrawn"])]
)
def test_a_discarded_reply_does_not_come_back_whole(whole_comes_first, expected):
    whole, discarded = ("messages", [{"id": "m", "content": "Bad"}, {}]), (Part.DISCARDED, "m")
    stored = [(Part.REPLY, {"id": "m"}), *([whole, discarded] if whole_comes_first else [discarded, whole])]
    parts = Parts()

    sent = [each for kind, data in stored for each in parts.read(kind, [], data)]

    assert [each.kind if isinstance(each, Token) else each for each in sent] == expected


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_a_reply_that_a_fallback_rescues(client, model, is_async):
    prompt = model.script("One moment", "Bad but usable")

    parts = [*stream(client, "rescued", prompt, metadata={"async": is_async})]

    assert on_screen(parts) == ["One moment", "Bad but usable"]


@pytest.mark.parametrize("between", ["whole discarded", "discarded whole", "whole discarded restart whole"])
def test_a_discarded_reply_comes_back_once_if_the_graph_keeps_it(between):
    stored = {
        "reply": (Part.REPLY, {"id": "m"}),
        "whole": ("messages", [{"id": "m", "content": "Usable"}, {}]),
        "discarded": (Part.DISCARDED, "m"),
        "restart": (Part.RESTART, None),
        "kept": (Part.KEPT, ["earlier", "m"]),
    }
    parts = Parts()

    def read(names):
        return [each for name in names.split() for each in parts.read(stored[name][0], [], stored[name][1])]

    assert read(f"reply {between}")[-1].kind == "withdrawn"
    assert [each.data for each in read("kept restart whole kept")] == [stored["whole"][1]]


def test_a_reply_that_the_provider_refuses(client, model):
    parts = [*stream(client, "chat", model.script(Reply("Bad words", finish_reason="content_filter")))]

    assert was_streamed(parts, "Bad")
    assert (on_screen(parts), data_of(parts, "error")[0]["error"]) == ([], "ContentFilter")


def test_the_other_modes_are_told_too(client, model):
    parts = [
        *stream(client, "chat", model.script(Reply("Bad start", cut=True), "Good"), "messages", "events")
    ]

    bad = data_of(parts, "messages/partial")[0][0]["id"]
    assert data_of(parts, "messages/complete") == [[{"type": "remove", "id": bad, "content": ""}]]
    assert [(each["type"], each["id"]) for each in data_of(parts, "custom")] == [("agentops.withdrawn", bad)]


def test_a_reply_whose_worker_dies(console, client, model):
    if console.stack.mode == "embedded":
        pytest.skip("Its worker is also the server of the stream.")
    dead = threading.Event()
    parts = stream(client, "chat", model.script(half_a_reply(dead), "A whole one"))
    taken = read_until(parts, lambda part: was_streamed([part], "Half"))

    (worker,) = console.stack.workers
    worker.kill()
    dead.set()
    console.stack.query(
        "UPDATE console_task SET lease_until = now() WHERE lease_until IS NOT NULL RETURNING id"
    )
    worker.start()

    assert on_screen([*taken, *parts]) == ["A whole one"]


def test_a_secret_is_not_streamed_in_pieces(client, model):
    secret = "a secret of three"

    parts = [*stream(client, "chat", model.script(f"It is {secret} words."), context={"api_key": secret})]

    assert not was_streamed(parts, "secret of")
    assert not was_streamed(parts, "three")
    assert on_screen(parts) == ["It is [secret] words."]
