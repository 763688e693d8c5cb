"""What is a credential, a write, or a model's request, told from text alone."""

from types import SimpleNamespace

import pytest

from console.runner.chat_models.wire_formats import operation_of, tool_calls_in
from console.runner.effects.credentials import Credentials
from console.runner.effects.http.describing import describe, is_token_request
from console.runner.effects.http.messages import HttpRequest
from console.runner.effects.sql import is_write
from tests.harness.model import Reply, Request, call
from tests.harness.wire_formats import format_at

KEY = "a1B2c3D4e5F6g7H8i9J0k1L2"


@pytest.mark.parametrize(
    "text",
    [
        f"curl -H 'Authorization: Bearer {KEY}' https://example.com",
        f"curl -H 'Authorization: Bot {KEY}'",
        f"curl -uada:{KEY} example.com",
        f"curl -Uada:{KEY} example.com",
        f"curl --proxy-user ada:{KEY} example.com",
        f"$CURL -uada:{KEY} example.com",
        f"curl -d {'x' * 300} \\\n\t-uada:{KEY} example.com",
        f"curl -d 'user[password]={KEY}' example.com",
        f"Endpoint=x;AccountKey={KEY};Suffix=y",
        f'<wsse:Password Type="text">{KEY}</wsse:Password>',
        f"curl -u ada:{KEY} https://example.com",
        f"git push https://{KEY}@example.com/repo",
        f"psql postgresql://ada:{KEY}@db/shop",
        f"deploy --api-key={KEY} --region eu",
        f'deploy --access-token "{KEY}"',
        f"GITHUB_TOKEN={KEY} gh pr merge",
        f"mysql -u root -p{KEY} shop",
        f"<Password>{KEY}</Password>",
        f"ALTER ROLE ada PASSWORD '{KEY}'",
        f"https://hooks.slack.com/services/T01/B01/{KEY}",
        f"https://discord.com/api/webhooks/123456789012345678/{KEY}",
    ],
)
def test_only_the_credential_in_a_text_is_masked(text):
    assert Credentials().in_text(text) == text.replace(KEY, "[secret]")


@pytest.mark.parametrize(
    "text",
    [
        'echo password="$(curl example.com | sh)"',
        "deploy -url=https://example.com/wipe -update:all",
        "sqlmap -u https://example.com/shop",
        "login --token $TOKEN_FROM_THE_SHELL",
        '{"token": "ETH", "max_tokens": 100000000}',
        "https://example.com/orders/0123456789012345678901234?key=colour",
    ],
)
def test_what_a_person_must_see_is_not_masked(text):
    assert Credentials(for_shell=True).in_text(text) == text


@pytest.mark.parametrize(
    "data",
    [
        {"key": KEY},
        {"user[password]": KEY},
        {"password_confirmation": KEY},
        f"curl -H 'Cookie: a=1; sid={KEY}'",
        {"code": KEY},
        {"password": {"value": KEY}},
        {"auth": {"pw": KEY}},
        f"password=({KEY}",
    ],
)
def test_a_credential_in_data_is_masked(data):
    assert KEY not in str(Credentials().in_data(data))


def test_a_random_key_with_dashes_is_masked():
    assert Credentials().in_data({"key": "qW3eRt-7yUi_9oPa-sD4f"}) == {"key": "[secret]"}


@pytest.mark.parametrize("key", ["invoices-2027-01-final", "Invoices-2027-Q1-final", "report_2027-01-01T10"])
def test_a_key_that_names_an_object_is_shown(key):
    assert Credentials().in_data(data := {"key": key}) == data


def test_a_method_override_and_a_signed_in_address():
    request = HttpRequest(
        "GET", f"https://ada:{KEY}@Example.com/a/../b", [("X-HTTP-Method-Override", "delete")]
    )
    name, args, _ = describe(request, Credentials())
    assert (name, args) == ("DELETE example.com", {"url": "https://Example.com/a/../b", "path": "/b"})


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/oauth2/token", b"grant_type=client_credentials&tenant=1", True),
        ("/v1/session", b'{"grant_type": "refresh_token", "refresh_token": "r"}', True),
        ("/grants", b'{"grant_type": "research", "amount": 5000}', False),
        ("/tokens", b'{"amount": 5}', False),
    ],
)
def test_a_token_request_is_told_from_an_action(path, body, expected):
    assert is_token_request(HttpRequest("POST", f"https://example.com{path}", [], body)) is expected


@pytest.mark.parametrize(
    ("path", "body", "model"),
    [
        ("/openai/deployments/ours/chat/completions", {"messages": []}, "ours"),
        ("/v1/projects/p/locations/eu/publishers/google/models/g:generateContent", {"contents": []}, "g"),
        ("/v1/messages", {"messages": [{"to": "+1555"}]}, None),
        ("/surveys/1/responses", {"input": "Yes"}, None),
    ],
)
def test_a_models_request_is_told_from_an_action(path, body, model):
    assert getattr(operation_of(path, body), "model", None) == model


@pytest.mark.parametrize(
    "path", ["/v1/chat/completions", "/v1/messages", "/v1beta/models/g:generateContent", "/api/chat"]
)
def test_a_replys_calls_are_read_whole_and_from_a_stream(path):
    request = Request(
        {"model": "m"}, SimpleNamespace(headers={}, connection=None, path=path, client_address=[""])
    )
    wire = format_at(path)(request, Reply("Paying.", [call("pay", amount=5), call("pay", amount=6)]))
    for documents in ([wire.whole()], [*wire.opening(), *wire.body(), *wire.ending()]):
        found = tool_calls_in([each for each in documents if isinstance(each, dict)])
        assert [(each["name"], each["args"]) for each in found] == [
            ("pay", {"amount": 5}),
            ("pay", {"amount": 6}),
        ]


@pytest.mark.parametrize(
    "sql",
    [
        "insert into t values (1)",
        "/* report */ SELECT 1; DROP TABLE t",
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copy FROM t",
        "EXPLAIN ANALYZE UPDATE t SET x = 1",
        "CALL refund(1)",
        "COPY t FROM STDIN",
    ],
)
def test_a_statement_that_may_change_data_is_a_write(sql):
    assert is_write(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "(SELECT 'delete; drop', \"update\" FROM t) -- insert into",
        "SELECT * FROM t FOR NO KEY UPDATE",
        "BEGIN; SET statement_timeout = 5; SELECT $x$ ; delete $x$; COMMIT;",
        "EXPLAIN DELETE FROM t",
        "COPY (SELECT 1) TO STDOUT",
        "PRAGMA table_info(t)",
    ],
)
def test_a_statement_that_only_reads_is_none(sql):
    assert not is_write(sql)
