"""No value in any place of a request fails the server."""

import json
import random
from uuid import uuid4

import httpx
import pytest

from tests.server.routes import ROUTES, things_of
from tests.server.scenarios import new_thread

ODD = [
    *(None, True, -1, 2**62, 1.5, "", "\x00", "\ud800", "x" * 5000, "*", "a.b|c:d", str(uuid4())),
    *([], [None], [[]], ["\x00"], [1], [{}], {}, {"": None}, {"\x00": "\ud800"}, {"$eq": [{}]}),
]
_SETTINGS = "metadata context config config.configurable config.tags config.recursion_limit config.metadata"
_CHECKPOINT = (
    "checkpoint checkpoint_id checkpoint.checkpoint_id checkpoint.checkpoint_ns checkpoint.checkpoint_map"
)
_PAGE = "limit offset select sort_by sort_order metadata"
_RUN = f"{_SETTINGS} assistant_id input input.log stream_mode interrupt_before webhook multitask_strategy"
# By the end of a route. The first that fits counts.
KEYS = {
    ("crons/search", "crons/count"): f"{_PAGE} assistant_id thread_id enabled",
    ("crons", "{cron_id}"): f"{_RUN} schedule timezone end_time enabled on_run_completed",
    (
        "items",
        "items/search",
        "namespaces",
    ): "namespace namespace_prefix prefix suffix key value index ttl filter "
    "filter.a query limit offset max_depth",
    ("search", "count", "versions"): f"{_PAGE} name graph_id values ids status extract extract.a",
    ("assistants", "{assistant_id}", "latest"): f"{_SETTINGS} graph_id assistant_id name description version",
    (
        "threads",
        "{thread_id}",
        "prune",
    ): "thread_id metadata metadata.graph_id ttl supersteps thread_ids strategy",
    (
        "state",
        "checkpoint",
        "history",
    ): f"{_CHECKPOINT} values values.log as_node before before.configurable {_PAGE}",
    ("events",): "channels namespaces depth since",
    ("commands",): "id method params params.input params.config params.assistant_id params.command",
    ("cancel",): "thread_id run_ids status action wait",
    ("graph", "subgraphs", "{namespace}"): "xray recurse",
    (
        "",
    ): f"{_RUN} {_CHECKPOINT} command command.resume command.update command.goto after_seconds status limit "
    "config.configurable.checkpoint_id config.configurable.thread_id",
}


def with_value(body, path, value):
    key, _, rest = path.partition(".")
    if isinstance(body, list):
        return [with_value(body[0], path, value)]
    return body | {key: with_value(body.get(key, {}), rest, value) if rest else value} if key else value


def odd_requests():
    for route, (_, body) in ROUTES.items():
        keys = next(keys for endings, keys in KEYS.items() if route.endswith(endings))
        for value in ODD:
            if body is None and not route.startswith("DELETE"):
                text = json.dumps(value).strip('"').replace("\\u0000", "\x00")
                yield from (
                    (route, {"params": {"key": "k", key: text}}) for key in keys.split() if "." not in key
                )
            elif body is not None:
                bodies = [value, *(with_value(body, key, value) for key in keys.split())]
                yield from ((route, {"content": json.dumps(each)}) for each in bodies)


@pytest.mark.slow
def test_no_odd_request_fails_the_server(console):
    requests, user = [*odd_requests()], {"X-AgentOps-User": uuid4().hex}
    headers = user | {"x-api-key": console.key, "Content-Type": "application/json"}
    faults, statuses = {}, set()
    with (
        console.client(**user) as client,
        httpx.Client(base_url=console.url, headers=headers, timeout=60) as web,
    ):
        for index, (route, options) in enumerate(random.Random(0).sample(requests, 600)):
            if index % 100 == 0:
                ids = things_of(client)
            with web.stream(*route.format(**ids).split(), **options) as response:
                statuses.add(response.status_code)
                if response.status_code >= 500:
                    faults[route, str(options)[:200]] = response.read()

    assert not faults
    assert statuses >= {200, 404, 422}


def test_a_thread_is_read_and_goes_on_after_an_input_that_its_reducer_refuses(console):
    with console.client() as client:
        before = client.runs.wait(thread := new_thread(client), "steps", input={"log": ["a"]})

        with pytest.raises(Exception, match="can only concatenate list"):
            client.runs.wait(thread, "steps", input={"log": 5})

        assert client.threads.get_state(thread)["values"] == before
        assert client.runs.wait(thread, "steps", input={"log": ["b"]})["log"][:4] == [*before["log"], "b"]
