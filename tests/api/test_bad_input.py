import json

import pytest

from console.models import Task
from console.policy import limits
from tests.harness.caller import refusal


def submission(input):
    return f'{{"agent": "clerk", "input": {input}}}'


def nested(depth):
    return submission("[" * (depth - 1) + "]" * (depth - 1))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"agent": "clerk",\n}', "line 2"),
        (b'{"agent": "\xff"}', "not valid JSON"),
        ("[]", "must be a JSON object"),
        ("null", "must be a JSON object"),
        ("", "`agent`: This field is required"),
        (submission("NaN"), "NaN, which is not a finite number"),
        (submission("1e999"), "not a finite number"),
        (submission(2**63), "64 bits"),
        (submission("9" * 5000), "64 bits"),
        (nested(limits.JSON_DEPTH + 1), "limit of 64 levels"),
        (nested(100_000), "limit of 64 levels"),
        ('{"\\ud800\\u0000": 1}', "`\ufffd\ufffd`: Unknown key"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_body_is_refused_with_its_cause(api, agent, body, cause):
    assert cause in refusal(api.post("tasks/", body))
    assert not Task.objects.exists()


@pytest.mark.parametrize(
    "input", [nested(limits.JSON_DEPTH), submission(2**63 - 1)], ids=["depth", "integer"]
)
def test_a_body_at_a_limit_is_taken_whole(api, agent, input):
    assert api.post("tasks/", input).json()["input"] == json.loads(input)["input"]


def test_a_body_saved_with_a_byte_order_mark_is_read(api, agent):
    assert api.post("tasks/", submission('"é"').encode("utf-8-sig")).status_code == 202


def test_a_form_is_told_to_be_json(api):
    assert "application/json" in refusal(api.client.post("/api/v1/tasks/", {"agent": "clerk"}), 415)


def test_a_wrong_address_or_method_is_answered_in_json(api, task):
    assert "ends with a slash" in refusal(api.post("tasks", {}), 404)
    assert "malformed" in refusal(api.get("tasks/7/"), 404)
    assert "GET" in refusal(api.get(f"tasks/{task.pk}/cancel/"), 405)
    assert refusal(api.get("tasks/?cursor=nonsense", Accept="text/html"))
