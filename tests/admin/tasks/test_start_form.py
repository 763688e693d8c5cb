"""The start form's fields, which come from the graph's schemas."""

import re
from typing import Annotated, Any, TypedDict

import pytest

from console.actions.tasks.submissions import submit_task
from console.models import Agent, Task
from console.protocol.type_hints import hinted_properties
from console.queries.task_requests import readable_request
from tests.harness.caller import page_text

INPUT = {
    "properties": {"topic": {}, "pages": {"type": "integer"}, "tags": {"type": "array"}},
    "required": ["topic"],
}
CONTEXT = {
    "properties": {
        "tenant": {"type": "string"},
        "tone": {"enum": ["dry", "warm"], "default": "dry"},
        "verbose": {"type": "boolean"},
        "api_key": {"type": "string"},
    },
    "required": ["tenant"],
}


@pytest.fixture
def writer(db):
    return Agent.objects.create(
        name="writer", input_schema=INPUT, context_schema=CONTEXT, open_keys=["tone", "model"]
    )


def start(client, **fields):
    data = {"agent": "writer", "input.topic": "tea", "context.tenant": "acme"} | fields
    return client.post("/admin/start/submit/", data).json()


def test_each_role_gets_the_fields_that_it_may_set(client, writer, admin, requester):
    def fields(user):
        client.force_login(user)
        return set(re.findall(r' name="(user|\w+\.\w+)"', client.get("/admin/start/").text))

    everyones = {"input.topic", "input.pages", "input.tags", "context.tone", "configurable.model"}
    assert fields(requester) == everyones
    assert "needs the role service" in start(client)["error"]
    assert fields(admin) == everyones | {"user", "context.tenant", "context.verbose", "context.api_key"}


def test_fields_keep_their_types_and_empty_ones_are_left_out(client, writer, admin):
    client.force_login(admin)
    filled = {"input.pages": "2", "input.tags": "", "context.verbose": "false", "context.tone": ""}
    more = {"context.api_key": "hunter2", "configurable.model": "big", "config": '{"tags": ["a"]}'}

    page = client.get(start(client, user="ada", metadata='{"ticket": 41}', **filled, **more)["go_to"])

    task = Task.objects.get()
    assert (task.input, task.user) == ({"topic": "tea", "pages": 2}, "ada")
    assert task.unmasked_settings() == {
        "context": {"tenant": "acme", "verbose": False, "api_key": "hunter2"},
        "config": {"tags": ["a"], "configurable": {"model": "big"}},
        "metadata": {"ticket": 41},
    }
    for text in ("for the end user ada", "tenant acme", "api_key [secret]", "ticket 41"):
        assert text in page_text(page)

    client.post(f"/admin/tasks/{task.pk}/continue/", {"input": '{"topic": "more"}'})
    following = Task.objects.get(number=2)
    assert (following.user, following.unmasked_settings()) == ("ada", task.unmasked_settings())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"input.pages": "two"}, "“pages” must be a whole number"),
        ({"input.topic": ""}, "“topic” is missing"),
        ({"context.tenant": ""}, "needs tenant in its context"),
        ({"context": "[]"}, "must be a JSON object"),
        ({"metadata": "{"}, "metadata is not valid JSON"),
        ({"config": '{"configurable": 1}'}, "“configurable” must be a JSON object"),
    ],
)
def test_a_bad_field_is_named(client, writer, admin, fields, cause):
    client.force_login(admin)
    assert cause in start(client, **fields)["error"]
    assert not Task.objects.exists()


@pytest.mark.parametrize(
    ("fields", "marked"),
    [
        ({"input.topic": "tea", "input.pages": "two"}, "input.pages"),
        ({"input.topic": "tea", "input.pages": "2.5"}, "input.pages"),
        ({"input.topic": "tea", "input.tags": "{}"}, "input.tags"),
        ({"input.topic": "", "input.pages": "2"}, "input.topic"),
        ({"json": "on", "input": '{"topic": "tea", "pages": 2.5}'}, "input"),
    ],
)
def test_the_field_that_holds_a_bad_input_key_is_marked(client, writer, admin, fields, marked):
    client.force_login(admin)
    response = client.post("/admin/start/submit/", {"agent": "writer", "context.tenant": "acme"} | fields)
    assert (response.status_code, response.json()["field"]) == (400, marked)


def test_a_bad_key_beside_a_message_does_not_mark_the_message(client, agent, requester):
    Agent.objects.update(input_schema={"properties": {"messages": {}, "pages": {"type": "integer"}}})
    client.force_login(requester)
    response = client.post("/admin/start/submit/", {"agent": "clerk", "input": "Hi", "input.pages": "2.5"})
    assert response.json()["field"] == "input.pages"


def test_a_message_goes_with_the_inputs_other_keys(client, agent, requester):
    Agent.objects.update(input_schema={"properties": {"messages": {}, "pages": {"type": "integer"}}})
    client.force_login(requester)

    client.post("/admin/start/submit/", {"agent": "clerk", "input": "Hi", "input.pages": "2"})

    assert Task.objects.get().input == {"messages": [{"role": "user", "content": "Hi"}], "pages": 2}


class Order(TypedDict):
    number: str
    count: Annotated[int | None, max]
    note: Any


def test_a_key_that_has_no_schema_is_read_by_its_annotation(client, agent, requester):
    Agent.objects.update(input_schema={"properties": hinted_properties(Order, Order.__annotations__)})
    client.force_login(requester)

    for note in ("[1]", "by post"):
        fields = {"input.number": "1004", "input.count": "2", "input.note": note}
        client.post("/admin/start/submit/", {"agent": "clerk", **fields})

    inputs = [task.input for task in Task.objects.order_by("turn")]
    assert inputs == [{"number": "1004", "count": 2, "note": note} for note in ([1], "by post")]


def test_the_next_message_repeats_the_keys_that_the_graph_requires(client, agent, requester):
    properties = {"messages": {}, "amount": {"type": "integer"}, "note": {"type": "string"}}
    agent.input_schema = {"type": "object", "properties": properties, "required": ["messages", "amount"]}
    agent.save()
    given = {"messages": [{"role": "user", "content": "First."}], "amount": 4, "note": "once"}
    first = submit_task(agent.name, given, actor=requester)
    client.force_login(requester)
    client.post(f"/admin/tasks/{first.pk}/continue/", {"input": "Second."})
    following = Task.objects.get(number=2)
    assert following.input == {"messages": [{"role": "user", "content": "Second."}], "amount": 4}
    assert readable_request(following) == {"messages": "Second.", "amount": 4}
