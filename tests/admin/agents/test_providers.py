"""Providers and keys in the admin."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from console import vault
from console.models import Agent, AgentKey, AuditEntry, Provider

KEY = "sk-typed-in-the-admin"
URL = "http://spare.test/v1"


class ModelList(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps({"data": [{"id": "big"}]}).encode()
        self.send_response(200 if self.headers["Authorization"] == f"Bearer {KEY}" else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def model_list():
    with HTTPServer(("127.0.0.1", 0), ModelList) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.fixture(autouse=True)
def signed_in(client, admin):
    client.force_login(admin)


@pytest.fixture
def spare(client, signed_in):
    form = {"name": "spare", "base_url": URL, "new_key": f" {KEY} ", "model_names": "big, small"}
    client.post("/admin/console/provider/add/", form)
    return Provider.objects.get(name="spare")


def save(client, provider, **changes):
    shown = {"name": provider.name, "base_url": provider.base_url, "model_names": "big, small"}
    form = shown | {f"initial-{name}": value for name, value in shown.items()} | changes
    response = client.post(f"/admin/console/provider/{provider.pk}/change/", form)
    provider.refresh_from_db()
    return response.text


def test_a_key_is_stored_encrypted_kept_by_other_changes_and_never_shown(client, spare):
    save(client, spare, concurrent_calls=3)
    assert (vault.reveal(spare.api_key), spare.model_names, spare.concurrent_calls) == (
        KEY,
        ["big", "small"],
        3,
    )
    assert AuditEntry.objects.first().data == {"concurrent_calls": {"from": None, "to": 3}}

    pages = [client.get(f"/admin/console/provider/{path}").text for path in ("", f"{spare.pk}/change/")]
    refused = save(client, spare, new_key=KEY, concurrent_calls=0)
    for text in (*pages, refused, str(list(AuditEntry.objects.values()))):
        assert KEY not in text
        assert spare.api_key not in text
    assert KEY not in spare.api_key


@pytest.mark.parametrize(("form", "stored"), [({"new_key": "sk-2"}, "encrypted"), ({"remove_key": "on"}, "")])
def test_a_new_address_needs_the_key_typed_again_or_removed(client, spare, form, stored):
    assert "not carried to a new address" in save(client, spare, base_url="http://other.test/v1")
    assert spare.base_url == URL
    save(client, spare, base_url="http://other.test/v1", **form)
    assert (spare.base_url, vault.describe(spare.api_key)) == ("http://other.test/v1", stored)


@pytest.mark.parametrize(
    ("typed", "cause"), [("env:SECRET_KEY", "apply"), ("sk-a\u200bb", "hidden characters")]
)
def test_what_is_not_a_key_is_refused(client, spare, agent, typed, cause):
    assert cause in save(client, spare, new_key=typed)
    form = {"agent": agent.pk, "provider": spare.pk, "new_key": typed}
    assert cause in client.post("/admin/console/agentkey/add/", form).text
    assert (vault.reveal(spare.api_key), agent.keys.count()) == (KEY, 0)


def test_an_agents_key_stays_with_its_provider_and_address(client, spare, agent):
    form = {"agent": agent.pk, "provider": spare.pk, "new_key": "sk-own"}
    client.post("/admin/console/agentkey/add/", form)
    page, other = f"/admin/console/agentkey/{agent.keys.get().pk}/", Provider.objects.create(name="default")
    client.post(f"{page}change/", form | {"provider": other.pk, "new_key": "sk-newer"})

    key = AgentKey.objects.get()
    assert (key.provider, vault.reveal(key.api_key)) == (spare, "sk-newer")
    assert "old address: clerk" in save(client, spare, base_url="http://other.test/v1", new_key=KEY)
    client.post(f"{page}delete/", {"post": "yes"})
    assert (agent.keys.count(), AuditEntry.objects.first().action) == (0, "agentkey.removed")


def test_the_connection_test_says_what_it_found(client, spare, model_list, operator):
    url = f"/admin/providers/{spare.pk}/test/"
    save(client, spare, base_url=model_list, new_key="sk-wrong")
    assert "refused the API key" in client.post(url).json()["error"]
    save(client, spare, new_key=KEY)
    assert client.post(url).json()["reveal"] == "Connected. It offers 1 model: big. It does not list: small."
    assert client.get(url).status_code == 405
    client.force_login(operator)
    assert client.post(url).status_code == 403


@pytest.mark.parametrize(("listed", "named"), [(["small"], ""), ([], "small")])
def test_a_definition_needs_a_model_of_its_own_or_of_its_provider(client, admin, listed, named):
    client.force_login(admin)
    Provider.objects.create(name="bare", base_url="http://127.0.0.1:9/v1")
    form = {"name": "writer", "prompt.role": "Write.", "provider": "bare"}
    assert client.post("/admin/define/save/", form).json()["field"] == "model"
    assert not Agent.objects.filter(name="writer").exists()

    Provider.objects.filter(name="bare").update(model_names=listed)
    assert client.post("/admin/define/save/", form | {"model": named}).json()["go_to"]
