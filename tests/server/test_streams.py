import threading
from uuid import uuid4

import pytest

from tests.harness import wait_for
from tests.harness.model import Raw, call, chunk
from tests.server.scenarios import data_of, new_thread, on_screen, read_until, says

START = {"log": ["a"]}
VALUES = [{"log": ["a"]}, {"log": ["a", "first plain"]}, {"log": ["a", "first plain", "second"]}]
pytestmark = pytest.mark.filterwarnings("ignore:.*threads.stream.*:DeprecationWarning")


def stream(client, graph, input, *modes, **options):
    return [*client.runs.stream(new_thread(client), graph, input=input, stream_mode=[*modes], **options)]


def test_values_updates_and_custom_parts_come_in_order(client):
    first, *parts = stream(client, "steps", START, "values", "updates", "custom")

    assert (first.event, first.data["attempt"]) == ("metadata", 1)
    assert [(part.event, part.data) for part in parts] == [
        ("values", VALUES[0]),
        ("custom", {"progress": 1}),
        ("updates", {"first": {"log": ["first plain"]}}),
        ("values", VALUES[1]),
        ("updates", {"second": {"log": ["second"]}}),
        ("values", VALUES[2]),
    ]


def test_tasks_checkpoints_and_debug_describe_each_step(client):
    parts = stream(client, "steps", START, "tasks", "checkpoints", "debug")

    tasks = [(task["name"], task.get("result")) for task in data_of(parts, "tasks")]
    assert tasks == [
        ("first", None),
        ("first", {"log": ["first plain"]}),
        ("second", None),
        ("second", {"log": ["second"]}),
    ]
    checkpoints = data_of(parts, "checkpoints")
    assert [each["next"] for each in checkpoints] == [["__start__"], ["first"], ["second"], []]
    assert (
        checkpoints[1]["parent_config"]["configurable"]["checkpoint_id"]
        == checkpoints[0]["config"]["configurable"]["checkpoint_id"]
    )
    steps = ["task", "task_result", "checkpoint"] * 2
    assert [each["type"] for each in data_of(parts, "debug")] == ["checkpoint", "checkpoint", *steps]


def test_a_subgraphs_parts_have_its_namespace(client):
    def events(**options):
        return [part.event.partition(":")[0] for part in stream(client, "nested", START, "values", **options)]

    assert events() == ["metadata", "values", "values", "values"]
    assert events(stream_subgraphs=True) == [
        "metadata",
        "values",
        "values",
        "values|inner",
        "values|inner",
        "values",
    ]


def test_tokens_arrive_while_the_model_writes_and_have_the_messages_id(client, model):
    seen = threading.Event()

    def reply():
        yield chunk({"role": "assistant", "content": "Hello "})
        assert seen.wait(60)
        yield from (chunk({"content": "there"}), chunk({}, finish_reason="stop"), "data: [DONE]\n\n")

    prompt = model.script(lambda body: Raw(reply()))
    parts = client.runs.stream(
        new_thread(client), "chat", input=says(prompt), stream_mode=["messages-tuple", "values"]
    )
    taken = read_until(parts, lambda part: part.event == "messages" and part.data[0]["content"])
    seen.set()
    taken += parts

    chunks = data_of(taken, "messages")
    assert [message["content"] for message, _ in chunks if message["content"]] == ["Hello ", "there"]
    final = data_of(taken, "values")[-1]["messages"][-1]
    assert {(message["id"], message["type"]) for message, _ in chunks} == {(final["id"], "AIMessageChunk")}
    assert {metadata["langgraph_node"] for _, metadata in chunks} == {"model"}


def test_tool_calls_and_results_are_streamed_as_messages(client, model):
    prompt = model.script(call("lookup", order="7"), "It has shipped.")

    parts = stream(client, "chat", says(prompt), "messages-tuple")

    assert on_screen(parts) == ["", "Order 7 has shipped.", "It has shipped."]
    pieces = [
        piece for message, _ in data_of(parts, "messages") for piece in message.get("tool_call_chunks", ())
    ]
    assert "".join(piece["args"] for piece in pieces) == '{"order": "7"}'


def test_the_messages_mode_sends_each_message_so_far(client, model):
    parts = stream(client, "chat", says(model.script(call("lookup", order="7"), "One two")), "messages")

    partial = [messages[0] for messages in data_of(parts, "messages/partial")]
    assert [*dict.fromkeys(message["content"] for message in partial)] == ["", "One ", "One two"]
    assert {message["type"] for message in partial} == {"ai"}
    assert [messages[0]["type"] for messages in data_of(parts, "messages/complete")] == ["tool"]
    assert len(data_of(parts, "messages/metadata")) == 3


def test_events_are_langchains(client, model):
    events = data_of(stream(client, "chat", says(model.script("One two")), "events"), "events")

    of_model = [event for event in events if "chat_model" in event["event"]]
    assert [*dict.fromkeys(event["event"] for event in of_model)] == [
        f"on_chat_model_{moment}" for moment in ("start", "stream", "end")
    ]
    assert {(event["run_id"], event["name"]) for event in of_model} == {(of_model[0]["run_id"], "ChatOpenAI")}
    assert "".join(event["data"]["chunk"]["content"] for event in of_model[1:-1]) == "One two"
    assert ("on_chain_start", "model") in [(event["event"], event["name"]) for event in events]
    assert events[-1]["data"]["output"]["messages"][-1]["content"] == "One two"


def test_a_stream_is_resumed_after_its_last_event(client, tmp_path):
    thread, held = new_thread(client), START | {"until": str(tmp_path / "go")}
    parts = client.runs.stream(
        thread, "steps", input=held, stream_mode=["updates", "custom"], stream_resumable=True
    )
    first, *_, last = read_until(parts, lambda part: part.event == "updates")
    parts.close()
    (tmp_path / "go").touch()

    rest = client.runs.join_stream(thread, first.data["run_id"], last_event_id=last.id)
    assert data_of(rest, "updates") == [{"second": {"log": ["second"]}}]
    again = client.runs.join_stream(thread, first.data["run_id"], last_event_id="-1", stream_mode="custom")
    assert [part.data for part in again if part.event != "metadata"] == [{"progress": 1}]


def test_a_threads_stream_follows_each_of_its_runs(client):
    client.runs.create(thread := new_thread(client), "steps", input=START, after_seconds=1)
    parts = client.threads.join_stream(thread)

    def is_done(part):
        return part.event == "metadata" and part.data.get("status") == "run_done"

    assert data_of(read_until(parts, is_done), "values") == VALUES
    client.runs.create(thread, "steps", input=START)
    assert len(data_of(read_until(parts, is_done), "values")[-1]["log"]) == 6
    parts.close()


def test_the_thread_protocol_streams_messages_and_the_output(client, model):
    prompt = model.script(call("lookup", order="7"), "It has shipped.")

    with client.threads.stream(str(uuid4()), assistant_id="chat") as thread:
        thread.run.start(input=says(prompt))
        messages = [*thread.messages]
        output = thread.output

    assert [str(message.text) for message in messages] == ["", "It has shipped."]
    assert [(each["name"], each["args"]) for each in messages[0].output.tool_calls] == [
        ("lookup", {"order": "7"})
    ]
    assert [message["type"] for message in output["messages"]] == ["human", "ai", "tool", "ai"]


def test_the_thread_protocol_asks_and_takes_the_answer(client):
    with client.threads.stream(id := str(uuid4()), assistant_id="asks") as thread:
        first = thread.run.start(input=START)
        wait_for(lambda: thread.interrupted, what="the interrupt")
        client.runs.join(id, first["run_id"])
        params = {"namespace": [], "interrupt_id": "0" * 32, "response": "red"}
        unknown = {"id": 1, "method": "input.respond", "params": params}
        assert client.http.post(f"/threads/{id}/commands", json=unknown)["error"] == "no_such_interrupt"

        thread.run.respond("red")

        wait_for(lambda: client.threads.get(id)["status"] == "idle", what="the run's end")
    assert client.threads.get_state(id)["values"]["log"][-2:] == ["red", "second"]


def test_what_an_output_schema_leaves_out_is_in_the_state_and_not_in_a_runs_output(client):
    given, output = START | {"until": "."}, {"until": "."}

    parts = [
        *client.runs.stream(
            thread := new_thread(client), "narrow", input=given, stream_mode=["values", "updates"]
        )
    ]

    assert (data_of(parts, "values")[-1], data_of(parts, "updates")) == (output, [{"first": None}])
    assert client.threads.get(thread)["values"] == VALUES[1] | output
    assert client.runs.wait(None, "narrow", input=given) == output
    with client.threads.stream(assistant_id="narrow") as followed:
        followed.run.start(input=given)
        assert [*followed.values][-1] == VALUES[1] | output  # This protocol has the whole state.


def delegation(model):
    return says(
        model.script(call("delegate", request=model.script(call("lookup", order="7"), "Found.")), "Done.")
    )


def test_a_sub_agent_that_a_tool_calls_streams_under_its_nodes_namespace(client, model):
    options = {"input": delegation(model), "stream_mode": "updates", "stream_subgraphs": True}
    thread = new_thread(client)

    events = {part.event for part in client.runs.stream(thread, "team", **options)}

    ((_, namespace),) = [event.split("|") for event in events if "|" in event]
    assert namespace.startswith("tools:")
    (last,) = client.threads.get_history(thread, checkpoint={"checkpoint_ns": namespace}, limit=1)
    assert last["values"]["messages"][-1]["content"] == "Found."


def test_the_thread_protocol_names_a_sub_agent_and_the_call_that_started_it(client, model):
    with client.threads.stream(str(uuid4()), assistant_id="team") as thread:
        thread.run.start(input=delegation(model))
        events = read_until(
            thread.subscribe(["lifecycle", "tools"]),
            lambda event: (
                event["params"]["data"]["event"] == "completed" and not event["params"]["namespace"]
            ),
        )
        asked = thread.output["messages"][1]["tool_calls"][0]

    inner = [event["params"]["data"] for event in events if len(event["params"]["namespace"]) == 1]
    assert (inner[0]["graph_name"], inner[0]["cause"]) == (
        "helper",
        {"type": "toolCall", "tool_call_id": asked["id"]},
    )
    assert [each["tool_name"] for each in inner if each["event"] == "tool-started"] == ["lookup"]
