"""A project's own `auth`: it names the end user, and its handlers narrow what they reach."""

from uuid import uuid4

import httpx
import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import AuthenticationError, NotFoundError, PermissionDeniedError

from tests.harness import wait_for
from tests.server import servers
from tests.server.scenarios import new_thread, request

KINDS = ["embedded", pytest.param("production", marks=pytest.mark.slow)]


@pytest.fixture(scope="module", params=[*KINDS, *(["langgraph_dev"] if servers.LANGGRAPH_DEV else [])])
def guarded(request, tmp_path_factory, model_server):
    """The console has a second project, without auth."""
    folder, env = tmp_path_factory.mktemp("guarded"), model_server.env
    if request.param == "langgraph_dev":
        running = servers.reference(folder, env, servers.GUARDED)
    else:
        running = servers.console(folder, request.param, env, f"{servers.GUARDED}:{servers.PROJECT}")
    with running as server:
        yield server


@pytest.fixture
def ours(guarded):
    if not guarded.stack:
        pytest.skip("This is the console's own rule.")
    return guarded


@pytest.fixture
def signed_in(guarded):
    clients = []

    def connect(name=None, team=None, **headers):
        headers["Authorization"] = f"Bearer user-{name or uuid4().hex}.{team or uuid4().hex}"
        clients.append(get_sync_client(url=guarded.url, api_key=None, headers=headers))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


def test_the_projects_refusal_reaches_the_client(guarded, signed_in):
    with (
        get_sync_client(url=guarded.url, api_key=None) as nobody,
        pytest.raises(AuthenticationError, match="Who are you"),
    ):
        nobody.threads.create()
    with pytest.raises(PermissionDeniedError, match="Diaries are kept"):
        (ada := signed_in()).threads.delete(new_thread(ada))


def test_the_graph_gets_the_user(signed_in):
    ada = signed_in("ada", "blue")

    assert ada.runs.wait(new_thread(ada), "diary", input={}) == {
        "entries": [["user-ada", "blue", ["write"], True, []]]
    }


def test_handlers_label_and_filter_threads_assistants_and_crons(signed_in):
    ada, moved = signed_in(name := uuid4().hex, team := uuid4().hex), signed_in(name)
    thread = ada.threads.create(metadata={"team": "another"})
    run = ada.runs.create(id := thread["thread_id"], "diary", input={})
    assistant = ada.assistants.create("diary")["assistant_id"]

    assert thread["metadata"] == {"team": team}
    assert ([each["thread_id"] for each in ada.threads.search()], moved.threads.search()) == ([id], [])
    assert ada.assistants.get(assistant)["metadata"] == {"team": team}
    for attempt in (
        lambda: moved.threads.get_state(id),
        lambda: moved.runs.get(id, run["run_id"]),
        lambda: moved.runs.create(id, "diary", input={}),
        lambda: moved.assistants.get(assistant),
    ):
        with pytest.raises(NotFoundError):
            attempt()
    cron = ada.crons.create("diary", schedule="0 3 * * *", input={})["cron_id"]
    assert ([each["cron_id"] for each in ada.crons.search()], moved.crons.search()) == ([cron], [])


def test_a_handler_rewrites_and_guards_the_store_which_is_searched_by_meaning(signed_in):
    ada = signed_in(name := uuid4().hex)
    for text in ("a cat", "a tax"):
        ada.store.put_item(["notes"], text, {"text": text})

    assert ada.store.get_item(["notes"], "a cat")["namespace"] == [f"user-{name}", "notes"]
    for query, best in (("cats", "a cat"), ("taxes", "a tax")):
        assert ada.store.search_items(["notes"], query=query)["items"][0]["key"] == best
    assert signed_in().store.search_items(["notes"]) == {"items": []}
    with pytest.raises(PermissionDeniedError):
        ada.store.put_item(["locked"], "k", {})


def test_a_filter_never_shares_one_users_thread_with_another(ours, signed_in):
    ada, bo = signed_in(team="same"), signed_in(team="same")

    with pytest.raises(NotFoundError):
        bo.threads.get(new_thread(ada))


def test_the_identity_is_the_tasks_end_user_and_grants_nothing_in_the_console(ours, signed_in):
    ada = signed_in(name := uuid4().hex)
    run = ada.runs.create(new_thread(ada), "diary", input={})

    task = ours.stack.api().until(run["task_id"], "succeeded")

    assert (task["user"], task["requester"]) == (f"user-{name}", "(end users)")
    assert "upstream-token" not in str(
        [task, run, ours.stack.query("SELECT sealed_settings FROM console_task")]
    )
    headers = {"Authorization": f"Bearer user-{name}.blue"}
    assert httpx.get(f"{ours.stack.url}/api/v1/tasks/", headers=headers).status_code == 401
    assert [each["graph_id"] for each in ada.assistants.search()] == ["diary"]
    with pytest.raises(httpx.HTTPStatusError, match="422"):
        ada.runs.wait(None, "steps", input={})
    with pytest.raises(PermissionDeniedError, match="“model”"):
        ada.runs.create(None, "diary", input={}, config={"configurable": {"model": "dear"}})


def test_behind_a_proxy_that_adds_a_token_the_end_user_still_counts(ours, signed_in):
    ada = signed_in("ada", "blue", Cookie="sessionid=of-an-operator")
    ada.http.client.headers["x-api-key"] = ours.key

    (entry,) = ada.runs.wait(None, "diary", input={})["entries"]

    assert (entry[0], entry[-1]) == (
        "user-ada",
        [],
    )  # Neither of the console's credentials has reached the project.
    assert request(ours, "POST", "/assistants/count", {"graph_id": "steps"}).json() == 1


def test_auth_that_fails_admits_nobody(ours, signed_in):
    with pytest.raises(httpx.HTTPStatusError, match="worker's log") as failure:
        signed_in(team="crash").threads.create()

    assert failure.value.response.status_code == 500


def test_a_cron_is_no_way_round_the_handler_for_runs(ours, signed_in):
    with pytest.raises(PermissionDeniedError, match="need a subscription"):
        signed_in(team="free").crons.create("diary", schedule="0 3 * * *", input={})


def test_a_cron_keeps_its_user_when_an_admin_changes_it(ours, signed_in):
    thread = new_thread(ada := signed_in(team="red"))
    cron = ada.crons.create_for_thread(thread, "diary", schedule="0 3 * * *", input={})["cron_id"]
    with ours.client_of("admin") as admin:
        admin.crons.update(cron, schedule="0 4 * * *")

    ours.stack.query(
        f"UPDATE console_schedule SET next_at = '2000-01-01' WHERE name = 'cron {cron}' RETURNING 1"
    )

    (run,) = wait_for(lambda: ada.runs.list(thread), what="the cron's run")
    assert ada.runs.join(thread, run["run_id"])["entries"][0][1] == "red"
    assert ada.crons.update(cron, enabled=False)["next_run_date"] is None


def test_origins_are_allowed_by_the_project_or_an_admin(ours):
    def preflight(origin):
        asked = {"Origin": origin, "Access-Control-Request-Headers": "authorization"}
        headers = httpx.options(f"{ours.url}/threads", headers=asked).headers
        return [headers.get(f"Access-Control-Allow-{what}") for what in ("Origin", "Headers", "Credentials")]

    diary, chat = "https://diary.example.com", "https://chat.example.com"
    assert preflight(diary) == [diary, "authorization", "true"]
    assert preflight("http://127.0.0.1:3000") == ["http://127.0.0.1:3000", "authorization", None]
    assert preflight(chat) == preflight("http://127.0.0.1:3000.example.com") == [None] * 3

    ours.stack.apply({"allowed_origins": ["Chat.example.com/"]}, load=False)

    assert preflight(chat) == [chat, "authorization", None]
    assert (
        httpx.post(f"{ours.url}/threads", headers={"Origin": chat}).headers["Access-Control-Allow-Origin"]
        == chat
    )
