import json
from uuid import uuid4

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError

from tests.server.scenarios import request
from tests.server.servers import PROJECT


def default_of(client, graph):
    return client.assistants.search(graph_id=graph, metadata={"created_by": "system"})[0]


def test_the_server_says_that_it_is_up(server):
    assert request(server, "GET", "/ok").json()["ok"] is True
    assert request(server, "GET", "/info").json()["flags"]["assistants"] is True


def test_each_graph_has_an_assistant_with_the_same_id_on_every_server(client):
    assistant = default_of(client, "steps")

    assert assistant["assistant_id"] == "01d10e59-d4b4-51ec-8e94-9b2716b34de8"
    assert (assistant["name"], assistant["version"], assistant["config"]) == ("steps", 1, {})
    assert client.assistants.get(assistant["assistant_id"]) == assistant
    assert client.assistants.count(metadata={"created_by": "system"}) == len(
        json.loads((PROJECT / "langgraph.json").read_text())["graphs"]
    )


def test_a_graph_is_described(client):
    steps, nested = (default_of(client, name)["assistant_id"] for name in ("steps", "nested"))

    edges = [(edge["source"], edge["target"]) for edge in client.assistants.get_graph(steps)["edges"]]
    assert edges == [("__start__", "first"), ("first", "second"), ("second", "__end__")]
    assert "inner:ask" in [node["id"] for node in client.assistants.get_graph(nested, xray=True)["nodes"]]
    assert [*client.assistants.get_subgraphs(nested)] == ["inner"]
    schemas = client.assistants.get_schemas(steps)
    assert schemas["state_schema"]["properties"].keys() == {"log", "until"}
    assert schemas["context_schema"]["properties"]["tone"]["default"] == "plain"


def test_an_assistant_is_a_configuration_with_versions(client):
    def tone():
        return client.runs.wait(None, id, input={"log": []})["log"][0]

    label = {"team": uuid4().hex}
    id = client.assistants.create("steps", context={"tone": "warm"}, metadata=label, name="Warm")[
        "assistant_id"
    ]
    assert tone() == "first warm"

    changed = client.assistants.update(id, config={"configurable": {"tone": "curt"}}, metadata={"rank": 2})
    assert (changed["version"], changed["name"], changed["metadata"]) == (2, "Warm", label | {"rank": 2})
    assert (changed["context"], tone()) == ({"tone": "curt"}, "first curt")
    assert [each["version"] for each in client.assistants.get_versions(id)] == [2, 1]

    assert client.assistants.set_latest(id, 1)["version"] == 1
    assert client.assistants.get(id)["config"] == {"configurable": {"tone": "warm"}}
    assert client.runs.wait(None, id, input={"log": []}, context={"tone": "own"})["log"][0] == "first own"

    client.assistants.delete(id)
    with pytest.raises(NotFoundError):
        client.assistants.get(id)


def test_assistants_are_found_in_pages(client):
    label = {"team": uuid4().hex}
    for name in ("b", "a", "c"):
        client.assistants.create("steps", metadata=label, name=name)

    options = {"metadata": label, "sort_by": "name", "sort_order": "asc", "select": ["name"], "limit": 2}
    page = client.assistants.search(**options, response_format="object")

    assert page == {"assistants": [{"name": "a"}, {"name": "b"}], "next": "2"}
    assert client.assistants.search(**options, offset=2) == [{"name": "c"}]


def test_an_id_is_taken_once_and_a_graph_must_exist(client):
    first = client.assistants.create("steps", assistant_id=(id := str(uuid4())), name="First")

    with pytest.raises(ConflictError):
        client.assistants.create("steps", assistant_id=id)
    assert client.assistants.create("steps", assistant_id=id, if_exists="do_nothing")["name"] == first["name"]
    with pytest.raises(NotFoundError, match="steps"):
        client.assistants.create("missing")


@pytest.mark.parametrize(
    "stored", [{"context": {"tone": "dry"}}, {"config": {"configurable": {"tone": "dry"}}}]
)
@pytest.mark.parametrize(
    "own", [{"context": {"tone": "warm"}}, {"config": {"configurable": {"tone": "warm"}}}]
)
def test_a_runs_setting_replaces_its_assistants_whichever_way_each_is_given(client, stored, own):
    assistant = client.assistants.create("by_config", **stored)["assistant_id"]

    assert client.runs.wait(None, assistant, input={"log": []}, **own) == {"log": ["warm"]}


def test_the_states_schema_has_its_optional_and_private_keys(client):
    (found,) = client.assistants.search(graph_id="narrow")

    assert client.assistants.get_schemas(found["assistant_id"])["state_schema"]["properties"].keys() == {
        "log",
        "until",
        "notes",
    }
