"""The form that is made from a tool's schema."""

import json
from enum import Enum

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from console.admin.approvals.arguments import build_arguments, read_posted_arguments


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Parcel(BaseModel):
    to: str
    kilos: float
    speed: Speed
    floor: int | None
    insured: bool = False
    items: list[str] = []


SCHEMA = Parcel.model_json_schema()
ARGS = {"to": "Oslo", "kilos": 2.0, "speed": "slow", "floor": 3}
FIELDS = {one.name: one.field for one in build_arguments(ARGS, SCHEMA)}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture
def edit(client, operator, make_approval):
    approval = make_approval(args=ARGS, schema=SCHEMA)
    client.force_login(operator)

    def send(**texts):
        form = {FIELDS[name]: text for name, text in texts.items()}
        response = client.post(f"/admin/approvals/{approval.pk}/decide/", {"decision": "edit", **form})
        approval.refresh_from_db()
        return response, approval

    return send


def test_scalars_get_fields_and_the_rest_json():
    kinds = [one.kind for one in build_arguments(ARGS, SCHEMA)]
    assert kinds == ["text", "number", "choice", "number", "choice", "json"]


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.dictionaries(st.sampled_from([*FIELDS, "decision"]), JSON))
def test_untouched_fields_keep_their_exact_values(args):
    sent = {one.field: one.text.replace("\n", "\r\n") for one in build_arguments(args, SCHEMA)}
    assert json.dumps(read_posted_arguments(args, SCHEMA, sent), sort_keys=True) == json.dumps(
        args, sort_keys=True
    )


def test_each_kind_of_field_gives_its_type(edit):
    _, approval = edit(to="12", kilos=" .5 ", speed='"fast"', floor="", insured="true", items='["cup"]')
    changed = {"to": "12", "kilos": 0.5, "speed": "fast", "floor": None, "insured": True, "items": ["cup"]}
    assert (approval.status, approval.edited_args) == ("edited", changed)


def test_an_edit_that_changes_nothing_is_an_approval(edit):
    assert edit(to="Oslo")[1].status == "approved"


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"kilos": "1,5"}, "“kilos” must be a number, such as 12.5"),
        ({"floor": "top"}, "“floor” must be a whole number"),
        ({"floor": "2.5"}, "“floor” must be a whole number or null."),
        ({"kilos": "nan"}, "“kilos” must be a number"),
        ({"kilos": ""}, "“kilos” is missing."),
        ({"speed": '"warp"'}, "“speed” must be one of “slow”, “fast”."),
        ({"items": '["cup", 2]'}, "“items[1]” must be text."),
        ({"items": "[cup"}, "“items” is not valid JSON: a value is missing, or text is not in double quotes"),
        ({"items": "[1e999]"}, "“items” is not valid JSON: a number in it is too large"),
        ({"items": "[" * 100_000}, "“items” is not valid JSON: it is nested deeper"),
    ],
)
def test_a_bad_edit_names_its_cause_and_leaves_the_approval_pending(edit, texts, cause):
    response, approval = edit(**texts)
    assert (response.status_code, approval.status) == (400, "pending")
    assert cause in response.json()["error"]
    assert [response.json()["field"]] == [FIELDS[name] for name in texts]
