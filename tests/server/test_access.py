"""Every route, for every kind of caller."""

import re
from contextlib import closing
from uuid import uuid4

import httpx
import pytest
from django.test import Client

from console.actions.accounts.tokens import issue_token
from console.models import Agent
from console.models.agent import UNLISTED
from console.queries.access import SYSTEM
from console.server.api.urls import urlpatterns
from tests.server.routes import ROUTES, RUN, things_of
from tests.server.scenarios import data_of, new_thread, read_until, request

ROLES = ("viewer", "requester", "service", "operator", "admin")
# Who may, where the thread, the assistant and the cron are those of a service's end user.
ALLOWED = {
    "open": {*ROLES, "owner", "other user"},
    "create": {"requester", "service", "operator", "admin", "owner", "other user"},
    "schedule": {"service", "admin", "owner", "other user"},
    "read": {"service", "operator", "admin", "owner"},
    "steer": {"service", "operator", "admin", "owner"},
    "cancel": {"service", "operator", "admin", "owner"},
    "own": {"service", "owner"},
    "delete": {"service", "admin", "owner"},
    "assistant": {"owner"},
    "cron": {"service", "admin", "owner"},
}


def status_of(server, route, body, ids, **headers):
    """A command's refusal is in its body."""
    method, path = route.format(**ids).split()
    options = {"json": body, "headers": headers, "params": {"key": "k"}, "timeout": 60}
    with httpx.stream(method, f"{server.url}/{path}", **options) as response:
        if path.endswith(("/commands", "/wait", "/runs/stream")) and response.is_success:
            error = re.search(r'"error": "(\w+)"', response.read().decode())
            return {"permission_denied": 403, "no_such_run": 404}.get(error[1], 400) if error else 200
        return response.status_code


def test_the_table_has_every_route():
    served = {
        f"{method} {re.sub('<[a-z]+:', '{', str(url.pattern)).replace('>', '}')}"
        for url in urlpatterns[1:-1]  # Without /ok, and the answer to unknown routes.
        for method in url.callback.methods
    }
    assert served == ROUTES.keys()


@pytest.mark.parametrize("headers", [{}, {"x-api-key": "aoc_wrong"}, {"Authorization": "Bearer lsv2_other"}])
def test_nothing_is_open_without_credentials(in_embedded, headers):
    ids = dict.fromkeys(
        ("assistant_id", "thread_id", "run_id", "cron_id", "checkpoint_id", "namespace"), uuid4()
    )

    assert {status_of(in_embedded, route, body, ids, **headers) for route, (_, body) in ROUTES.items()} == {
        401
    }


def test_a_project_that_is_no_longer_served_has_no_say(admin):
    client = Client()
    keys = {"auth": True, "origins": ["https://old.example.com"]}
    Agent.objects.create(name="old", project="/old/langgraph.json", server_keys=keys, load_error=UNLISTED)

    refused = client.get("/langgraph/info", headers={"Origin": "https://old.example.com"})
    headers = {"x-api-key": issue_token(admin, actor=SYSTEM)[1], "Authorization": "Basic of-a-proxy"}

    assert (refused.status_code, "Access-Control-Allow-Origin" in refused) == (401, False)
    assert client.post("/langgraph/assistants/search", {}, "application/json", headers=headers).json() == []


def test_a_session_is_no_credential(admin):
    (browser := Client()).force_login(admin)

    assert browser.get("/langgraph/info").status_code == 401


@pytest.mark.parametrize("who", [*ROLES, "owner", "other user"])
def test_each_caller_reaches_only_what_is_theirs_to_reach(in_embedded, who):
    server, owner = in_embedded, uuid4().hex
    headers = {"Authorization": f"Bearer {server.stack.tokens.get(who, server.key)}"}
    headers |= {} if who in ROLES else {"X-AgentOps-User": owner if who == "owner" else uuid4().hex}
    with server.client(**{"X-AgentOps-User": owner}) as client:
        ids, reached = things_of(client), {}
        for route, (kind, body) in ROUTES.items():
            about = ids
            if kind == "cancel":
                run = client.runs.create(new_thread(client), "steps", input={}, after_seconds=3600)
                about, body = run, {"thread_id": run["thread_id"], "run_ids": [run["run_id"]]}
            status = status_of(server, route, body, about, **headers)
            reached[route] = "allowed" if status < 300 else "refused" if status in (403, 404) else status

    assert reached == {
        route: "allowed" if who in ALLOWED[kind] else "refused" for route, (kind, _) in ROUTES.items()
    }


def test_two_end_users_see_nothing_of_each_other(console):
    with (
        console.client(**{"X-AgentOps-User": uuid4().hex}) as ada,
        console.client(**{"X-AgentOps-User": uuid4().hex}) as bo,
    ):
        ada.store.put_item(["notes"], "hers", {"text": "private"})
        ada.runs.wait(thread := new_thread(ada), "notes", input={"log": ["private"]})
        ada.crons.create("steps", schedule="0 3 * * *", input={})
        waiting = ada.runs.create(thread, "notes", input={}, after_seconds=3600)

        assert (bo.threads.search(ids=[thread]), bo.threads.count(), bo.crons.search()) == ([], 0, [])
        assert (bo.store.search_items([]), bo.store.list_namespaces()) == ({"items": []}, {"namespaces": []})
        assert bo.runs.wait(None, "notes", input={"log": ["his"]})["log"][1] == ["by the graph"]
        assert bo.threads.prune([thread]) == {"pruned_count": 0}
        for attempt in (
            lambda: bo.threads.create(thread_id=thread, if_exists="do_nothing"),
            lambda: bo.runs.create(thread, "notes", input={}, if_not_exists="create"),
            lambda: bo.runs.create_batch([{"thread_id": thread, **RUN}]),
            lambda: bo.runs.cancel_many(status="all"),
        ):
            with pytest.raises(httpx.HTTPStatusError) as refusal:
                attempt()
            assert refusal.value.response.status_code in (404, 409)
        bo.store.delete_item(["notes"], "hers")
        assert ada.store.get_item(["notes"], "hers")
        assert ada.runs.get(thread, waiting["run_id"])["status"] == "pending"


@pytest.mark.slow
def test_an_end_user_who_subscribes_to_anothers_thread_hears_nothing(in_embedded):
    with in_embedded.client(**{"X-AgentOps-User": "ada"}) as ada:
        ada.runs.wait(thread := new_thread(ada), "steps", input={"log": []})

    def first_lines(user):
        url, headers = f"{in_embedded.url}/threads/{thread}/stream/events", {"x-api-key": in_embedded.key}
        options = {
            "json": {"channels": ["lifecycle"]},
            "headers": headers | {"X-AgentOps-User": user},
            "timeout": 60,
        }
        with httpx.stream("POST", url, **options) as response:
            lines = filter(None, response.iter_lines())
            return [next(lines), next(lines)]

    assert first_lines("ada") == [": heartbeat", "event: lifecycle"]
    assert first_lines("bo") == [": heartbeat", ": heartbeat"]


def test_someone_elses_stream_is_redacted(in_embedded, model):
    with in_embedded.client() as client, in_embedded.client_of("operator") as operator:
        given = {"messages": [["user", model.script("Write to ada@example.com today.")]]}
        run = client.runs.create(
            thread := new_thread(client), "chat", input=given, stream_mode="messages-tuple"
        )

        with closing(operator.runs.join_stream(thread, run["run_id"])) as parts:
            ((reply, _),) = data_of(read_until(parts, lambda part: part.event == "messages"), "messages")

    assert reply["content"] == "Write to [e-mail] today."


def test_only_a_backend_names_a_user_or_sets_a_closed_key(in_embedded):
    def refusal(body, **headers):
        response = request(
            in_embedded, "POST", "/runs", body, key=in_embedded.stack.tokens["operator"], **headers
        )
        assert response.status_code == 403
        return response.json()["detail"]

    assert "act for an end user" in refusal(RUN, **{"X-AgentOps-User": "ada"})
    assert "“tone”" in refusal(RUN | {"context": {"tone": "warm"}})
    with in_embedded.client_of("admin") as admin:
        shared = admin.assistants.create("steps", context={"tone": "warm"})["assistant_id"]
    assert "“tone”" in refusal(RUN | {"assistant_id": shared})
    assert (
        request(in_embedded, "POST", "/runs/wait", RUN | {"assistant_id": shared}).json()["log"][0]
        == "first warm"
    )
    assert request(in_embedded, "DELETE", f"/assistants/{shared}").status_code == 403
