"""The store as graphs use it, on both databases."""

import math
from datetime import datetime, timedelta

import pytest

from tests.harness import wait_for

pytestmark = pytest.mark.slow

A, B = {"text": "a"}, {"text": "b"}


def keys(found):
    return [item[0] for item in found]


def test_what_one_user_writes_no_other_reads(keeper):
    ns, reads = (
        keeper.ns,
        [["get", keeper.ns, "note"], ["search", keeper.ns], ["list_namespaces", {"prefix": keeper.ns}]],
    )
    assert keeper.do("ana", ["put", ns, "note", A], *reads)[1:] == [["note", A], [["note", A]], [ns]]
    assert keeper.do("bo", *reads, ["delete", ns, "note"]) == [None, [], [], None]
    requester = keeper.stack.api("requester")
    own = requester.until(requester.submit("ops", {"ops": [*reads, ["put", ns, "note", B]]}), "succeeded")
    assert own["output"]["results"] == [None, [], [], None]
    assert keeper.do("ana", reads[0], agent="async_ops") == [["note", A]]


def test_an_item_may_be_plain_text(keeper):
    ns = keeper.ns
    keeper.do("ana", ["put", ns, "taste", "Be brief."], ["put", ns, "note", A])
    reads = ["get", ns, "taste"], ["search", ns, {"filter": {"text": {"$ne": "b"}}, "query": "a"}]
    item, found = keeper.do("ana", *reads)
    assert (item, sorted(keys(found))) == (["taste", "Be brief."], ["note", "taste"])
    assert keeper.items()["taste"]["value"] == "Be brief."


def test_a_shared_item_is_replaced_or_deleted_for_one_user_alone(keeper):
    ns, reads = (
        keeper.ns,
        [["get", keeper.ns, "rule"], ["search", keeper.ns], ["list_namespaces", {"prefix": keeper.ns}]],
    )
    keeper.share("rule", A)
    assert keeper.do("ana", ["put", ns, "rule", B], *reads)[1:] == [["rule", B], [["rule", B]], [ns]]
    assert keeper.do("ana", ["delete", ns, "rule"], *reads)[1:] == [None, [], []]
    assert keeper.do("bo", *reads) == [["rule", A], [["rule", A]], [ns]]
    keeper.share("rule", {"text": "new"})
    assert keeper.do("ana", reads[0]) == [["rule", {"text": "new"}]]


def test_an_agent_can_write_to_the_shared_area(keeper):
    ns = keeper.ns
    keeper.do("ana", ["put", ns, "k", A], ["put", ns, "gone", A])
    keeper.share("gone", B)
    keeper.stack.query("UPDATE console_agent SET store_writes = 'shared' WHERE name = 'async_ops'")
    try:
        found = keeper.do(
            "ana", ["put", ns, "k", B], ["delete", ns, "gone"], ["search", ns], agent="async_ops"
        )
    finally:
        keeper.stack.query("UPDATE console_agent SET store_writes = 'private'")
    assert found[-1] == keeper.do("bo", ["search", ns])[0] == [["k", B]]


@pytest.mark.parametrize("agent", ["ops", "async_ops"])
def test_a_search_ranks_both_areas_by_meaning(keeper, agent):
    ns = keeper.ns
    keeper.share("shared cat", {"text": "a kitten in the rain"})
    keeper.share("too long", {"text": "unembeddable cat"})
    *_, ranked, second_page, filtered = keeper.do(
        "ana",
        ["put", ns, "cat", {"text": "she likes to purr", "kind": "pet"}],
        ["put", ns, "tagged", {"text": "umbrella", "tags": ["tax", "cat and invoice and refund"]}],
        ["put", ns, "other field", {"text": "cat", "title": "rain"}, {"index": ["title"]}],
        ["put", ns, "unindexed", {"text": "cat"}, {"index": False}],
        ["put", ns, "tax", {"text": "the invoice and the refund", "kind": "bill"}],
        ["search", ns, {"query": "cat"}],
        ["search", ns, {"query": "cat", "offset": 1, "limit": 2}],
        ["search", ns, {"query": "cat", "filter": {"kind": "bill"}}],
        agent=agent,
    )
    assert keys(ranked) == ["cat", "shared cat", "tagged", "other field", "tax", "unindexed", "too long"]
    assert [item[2:] for item in (*ranked[:2], *ranked[-2:])] == [
        [1],
        [round(math.sqrt(1.0625 / 2.0625), 5)],
        [],
        [],
    ]
    assert (second_page, keys(filtered)) == (ranked[1:3], ["tax"])
    keeper.share("shared cat", {"text": "an umbrella"})
    assert keeper.do("bo", ["search", ns, {"query": "rain", "limit": 1}]) == [
        [["shared cat", {"text": "an umbrella"}, 1]]
    ]


def test_a_providers_embeddings_are_calls_of_the_task_and_a_replay_makes_none(embedded_keeper, model):
    keeper, api, text = embedded_keeper, embedded_keeper.stack.api(), model.script("")
    keeper.do("ana", ["put", keeper.ns, "of another project", {"text": text}])
    expiry = keeper.items()["of another project"]["expires_at"]
    task = keeper.task(
        "ana", ["put", keeper.ns, "k", {"a": text}], ["search", keeper.ns, {"query": text}], agent="hosted"
    )
    assert [len(item) for item in task["output"]["results"][1]] == [3, 3]  # Each has a score.
    recorded = [event for event in api.events(task) if event["kind"] == "model.finished"]
    assert (len(recorded), len(model.requests(text))) == (2, 3)
    assert api.until(api.replay(task), "succeeded")["output"] == task["output"]
    assert (len(model.requests(text)), keeper.items()["of another project"]["expires_at"]) == (3, expiry)


def test_items_expire_unless_they_are_read(keeper):
    def minutes_left(key):
        item = keeper.items()[key]
        return (
            datetime.fromisoformat(item["expires_at"]) - datetime.fromisoformat(item["updated_at"])
        ) / timedelta(minutes=1)

    ns = keeper.ns
    puts = [
        ["put", ns, key, A, {"ttl": ttl}]
        for key, ttl in {"brief": 1e-6, "kept": None, "read": 5, "found": 5}.items()
    ]
    unrefreshed = ["search", ns, {"refresh_ttl": False}], ["get", ns, "read", {"refresh_ttl": False}]
    found = keeper.do("ana", *puts, ["put", ns, "default", B], *unrefreshed)[-2]
    assert keys(found) == ["default", "found", "read", "kept"]
    assert (minutes_left("default"), minutes_left("read"), keeper.items()["kept"]["expires_at"]) == (
        60,
        5,
        None,
    )
    keeper.do("ana", ["get", ns, "read"], ["search", ns, {"filter": A, "limit": 1}])
    assert (minutes_left("read") > 5, minutes_left("found") > 5, minutes_left("default")) == (True, True, 60)
    wait_for(lambda: not keeper.stack.query("SELECT 1 FROM console_storeitem WHERE key = 'brief'"))


def test_a_namespace_holds_an_address_and_a_prefix_is_exact(keeper):
    ns, value = keeper.ns, {"z": "水\u0000", "a": [1.5, None]}
    labels = ["ana@example.com", "Ana@example.com", "ana@example.com2", "ana@example", "%"]
    *_, found, names, item = keeper.do(
        "ana",
        *(["put", [*ns, label, "x"], label, A] for label in labels),
        ["put", ns, "k" * 5000, value],
        ["search", [*ns, labels[0]]],
        ["list_namespaces", {"prefix": [*ns, "*"], "suffix": ["x"], "max_depth": 2}],
        ["get", ns, "k" * 5000],
    )
    assert (keys(found), names) == (labels[:1], [[*ns, label] for label in sorted(labels)])
    assert item[1] == {"z": "水\ufffd", "a": [1.5, None]}


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (["put", ["n" * 2000], "k", A], "at most 1500 bytes"),
        (["put", ["n"], "k", A, {"ttl": 1e12}], "at most 100 years"),
        (["put", ["n"], "k", {"text": "unembeddable"}], "This text is too long"),
    ],
)
def test_a_refused_put_raises_in_the_graph(embedded_keeper, op, cause):
    task = embedded_keeper.task("ana", op)
    assert (task["status"], cause in task["stop_detail"]) == ("failed", True)
    assert "could not be recorded" not in task["stop_detail"]


def test_replays_and_shadows_read_the_users_items_and_only_a_live_fork_writes(embedded_keeper):
    keeper, operator = embedded_keeper, embedded_keeper.stack.api()
    task = keeper.task("ana", ["get", keeper.ns, "k"], ["put", keeper.ns, "k", A, {"ttl": 5}])
    keeper.do("ana", ["put", keeper.ns, "k", B])
    before, step = (
        keeper.items(),
        next(e["seq"] for e in operator.events(task) if e["kind"] == "node.started"),
    )
    for rerun in (operator.replay(task), operator.fork(task, step, mode="shadow")):
        assert operator.until(rerun, "succeeded")["output"]["results"][0] == ["k", B]
    assert keeper.items() == before
    operator.until(operator.fork(task, step, mode="live"), "succeeded")
    assert [(item["user"], item["value"]) for item in keeper.items().values()] == [(keeper.user("ana"), A)]


def test_a_graphs_own_in_memory_store_keeps_users_apart_too(embedded_keeper):
    def notes(name, *ops):
        return keys(embedded_keeper.do(name, *ops, ["search", ["notes"]], agent="own_store")[-1])

    assert notes("ana", ["put", ["notes"], "hers", A]) == ["motto", "hers"]
    assert notes("bo", ["delete", ["notes"], "motto"]) == []
    assert notes("ana") == ["motto", "hers"]


@pytest.mark.parametrize("agent", ["kept_store", "kept_own_store", "cached_factory", "threaded"])
def test_a_store_that_a_graph_holds_on_to_serves_each_task_as_its_own_user(embedded_keeper, agent):
    def notes(name, *ops):
        return keys(embedded_keeper.do(name, *ops, ["search", embedded_keeper.ns], agent=agent)[-1])

    assert notes("ana", ["put", embedded_keeper.ns, "hers", A]) == ["hers"]
    assert notes("bo", ["put", embedded_keeper.ns, "his", B]) == ["his"]
    assert notes("ana") == ["hers"]


def test_threads_that_use_a_held_store_keep_two_running_tasks_apart(embedded_keeper):
    keeper, api = embedded_keeper, embedded_keeper.stack.api("service")

    def start(name):
        ops = [["put", keeper.ns, name, A], ["search", keeper.ns]]
        return api.submit("shared_threads", {"ops": ops}, user=keeper.user(name))

    first = start("ana")
    wait_for(keeper.items)
    ended = [api.until(task, "succeeded") for task in (first, start("bo"))]
    assert [keys(task["output"]["results"][0]) for task in ended] == [["ana"], ["bo"]]
    assert {key: item["user"] for key, item in keeper.items().items()} == {
        name: keeper.user(name) for name in ("ana", "bo")
    }


def save_side_by_side(keeper, agent):
    """Return Bo's task, which has run while Ana's was under way, and whose each item is."""
    api = keeper.stack.api("service")

    def start(name):
        return api.submit(agent, {"namespace": keeper.ns, "key": name}, user=keeper.user(name))

    anas = start("ana")
    wait_for(keeper.items)
    if not agent.endswith("thread"):  # There her first node waits for his.
        api.until(anas, "waiting")
    bos = api.until(start("bo"), "waiting", "failed")
    return bos, {key: item["user"].partition("@")[0] for key, item in keeper.items().items()}


@pytest.mark.parametrize(
    "consumer",
    [
        "thread",
        "simple_thread",
        "relayed_thread",
        "context_thread",
        "follow_up_thread",
        "coroutine",
        "with_timeout",
        "in_executor",
    ],
)
def test_work_from_a_queue_never_counts_for_the_task_that_started_its_consumer(embedded_keeper, consumer):
    task, owners = save_side_by_side(embedded_keeper, f"queue_{consumer}")
    assert owners == {"ana": "ana"}
    assert (task["status"], "code that serves several" in task["stop_detail"]) == ("failed", True)


def test_a_pool_that_tasks_share_leaves_each_its_store(embedded_keeper):
    _, owners = save_side_by_side(embedded_keeper, "queue_as_a_pool")
    assert owners == {name + suffix: name for name in ("ana", "bo") for suffix in ("", " 1", " 2")}


@pytest.mark.parametrize("agent", ["queue_for_replies", "queue_in_background", "queue_from_a_factory"])
def test_a_reply_or_a_returned_connection_is_not_another_tasks_work(embedded_keeper, agent):
    _, owners = save_side_by_side(embedded_keeper, agent)
    assert owners == {"ana": "ana", "bo": "bo"}


def test_the_context_of_a_task_that_has_ended_reaches_no_store(embedded_keeper):
    embedded_keeper.do("ana", ["put", embedded_keeper.ns, "hers", A], agent="first_context")
    task = embedded_keeper.task("bo", ["search", embedded_keeper.ns], agent="first_context")
    assert (task["status"], "outside a running task" in task["stop_detail"]) == ("failed", True)


def test_erasing_an_end_user_leaves_nothing_of_theirs(keeper):
    ana, secret = keeper.user("ana"), f"secret-{keeper.ns[0]}"
    keeper.share("rule", A)
    task = keeper.task("ana", ["put", keeper.ns, "k", {"text": secret}], ["delete", keeper.ns, "rule"])
    keeper.stack.api().until(keeper.stack.api().replay(task))
    keeper.do("bo", ["put", keeper.ns, "his", B])
    assert keeper.admin.post("erasures/", json={"user": ana}).status_code == 202
    wait_for(lambda: not keeper.admin.all("erasures/"))

    listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    tables = keeper.stack.query(
        listing
        if keeper.stack.mode == "production"
        else "SELECT name FROM sqlite_master WHERE type = 'table'"
    )
    rows = {name: repr(keeper.stack.query(f'SELECT * FROM "{name}"')) for (name,) in tables}
    assert [[name for name in rows if text in rows[name]] for text in (secret, ana)] == [
        [],
        ["console_auditentry"],
    ]
    assert keeper.items().keys() == {"rule", "his"}


def test_a_thread_goes_on_with_pickled_state_after_its_earlier_checkpoints_expire(keeper):
    def stored():
        return len(keeper.stack.query("SELECT 1 FROM checkpoints WHERE thread_id = %s", [task["thread"]]))

    api = keeper.stack.api()
    task = api.until(api.submit("tally", {"messages": [["user", "Hi."]] * 9}), "succeeded")
    task = api.until(api.submit("tally", "Again.", thread=task["thread"]), "succeeded")
    step = next(event["seq"] for event in api.events(task) if event["kind"] == "node.started")
    assert api.get(f"tasks/{task['id']}/state/", params={"seq": step}).json()["after"]["total"] == "2/3"
    assert stored() == 6
    expire = "UPDATE console_checkpointttl SET minutes = %s"
    keeper.stack.query(expire, [0.001])
    try:
        wait_for(lambda: stored() == 1, what="the earlier checkpoints to expire")
    finally:
        keeper.stack.query(expire, [600])
    assert api.post(f"tasks/{task['id']}/replay/").status_code == 410
    last = api.until(api.submit("tally", "Once more.", thread=task["thread"]), "succeeded")
    assert last["answer"] == "Fraction(1, 1) after 13 messages"


def test_a_tools_artifact_that_cannot_be_stored_reaches_the_next_node(keeper):
    keeper.stack.query("UPDATE console_toolrule SET risk = 'read' WHERE name = 'connect'")
    api = keeper.stack.api()
    assert api.until(api.submit("artifact", "Go."), "succeeded")["answer"] == "Port 5, locked: False"
