import pytest

from console.models import Agent, AuditEntry, StoreItem
from console.projects.langgraph_json import Project
from console.protocol.records import GraphContents
from console.worker.registration import register_inspected
from tests.harness.browser import HOSTILE_TEXT
from tests.harness.caller import Caller, page_text, refusal
from tests.harness.store import store_item


@pytest.fixture
def items(requester, service, admin):
    return {
        "own": store_item(requester, key="own"),
        "ana": store_item(service, "ana", namespace=["notes", "ana"], key="ana"),
        "bo": store_item(admin, "bo", key="bo"),
        "rule": store_item(requester, namespace=["rules"], key="rule", shared=True),
    }


def listed(user, query=""):
    return {item["key"] for item in Caller(user).results(f"store/?{query}")}


def test_each_sees_what_is_theirs_and_an_admin_all(client, items, requester, service, operator, admin):
    for user, keys in ((requester, {"own"}), (service, {"ana"}), (operator, set()), (admin, set(items))):
        client.force_login(user)
        page = client.get("/admin/store/").text
        assert listed(user) == {key for key, item in items.items() if f"/store/{item.pk}/" in page} == keys


@pytest.mark.parametrize(
    ("query", "keys"),
    [
        ("area=shared", {"rule"}),
        ("area=private", {"own", "ana", "bo"}),
        ("user=ana", {"ana"}),
        ("account=requester", {"own"}),
        ("namespace=notes&namespace=ana", {"ana"}),
        ("namespace=note", set()),
        ("key=%00", set()),
    ],
)
def test_the_list_is_filtered(items, admin, query, keys):
    assert listed(admin, query) == keys


def test_a_deletion_is_audited_without_the_items_words(items, requester):
    api = Caller(requester)
    assert [api.send("DELETE", f"store/{items[key].pk}/").status_code for key in items] == [
        204,
        404,
        404,
        404,
    ]
    entry = AuditEntry.objects.get(action="storeitem.deleted")
    assert (entry.actor, entry.subject, entry.data) == (
        "requester",
        f"Store item {items['own'].pk}",
        {"area": "private"},
    )
    assert StoreItem.objects.count() == 3


def test_an_admin_saves_a_shared_item_and_its_text_stays_text(client, admin):
    client.force_login(admin)
    form = {
        "namespace": f"rules\r\n{HOSTILE_TEXT}",
        "key": HOSTILE_TEXT,
        "value": '{"<script>": "<script>"}',
        "ttl": "5",
    }
    assert "JSON object" in client.post("/admin/store/save/", form | {"value": "[1]"}).json()["error"]
    address = client.post("/admin/store/save/", form).json()["go_to"]
    for page in (client.get(address), client.get("/admin/store/?q=script&area=shared")):
        assert ("rules › &lt;img" in page.text, "<script>window" in page.text, "<img src=x" in page.text) == (
            True,
            False,
            False,
        )
    item = StoreItem.objects.get()
    assert (item.is_shared, item.ttl_minutes, item.value) == (True, 5, {"<script>": "<script>"})
    assert AuditEntry.objects.get(action="storeitem.saved").data["namespace"] == item.namespace


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"namespace": []}, "at least one label"),
        ({"value": "text"}, "dictionary"),
        ({"ttl": 1e300}, "100 years"),
    ],
)
def test_a_bad_item_is_refused(admin, change, cause):
    assert cause in refusal(
        Caller(admin).put("store/", {"namespace": ["a"], "key": "k", "value": {}} | change)
    )


def test_the_agents_page_names_its_project_and_the_keys_that_have_no_effect(client, admin, tmp_path):
    (tmp_path / "langgraph.json").write_text(
        '{"graphs": {"a": "./a.py:a"}, "http": {"app": "x"}, "checkpointer": {"path": "x", "ttl": {"default_ttl": 90}}}'
    )
    project = Project(tmp_path)
    register_inspected({project: {"a": GraphContents()}}, named=())
    client.force_login(admin)
    text = page_text(client.get(f"/admin/console/agent/{Agent.objects.get().pk}/change/"))
    assert f"Project {project.path} Not honoured checkpointer.path , http.app These keys" in text
    assert "The routes and middleware of http.app are not served." in text
    assert "deleted 90 minutes after" in text
