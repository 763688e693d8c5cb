"""What a form says about bad input is in a person's words, and points at the box to mend."""

import pytest

from console.models import Agent, Call, CaseSet
from console.policy.schemas import validation_error
from tests.harness.caller import Caller, page_text


@pytest.fixture
def refused(client, admin):
    client.force_login(admin)

    def post(path, **form):
        response = client.post(f"/admin/{path}", form)
        assert response.status_code == 400, response.content
        return response.json()["error"], response.json()["field"]

    return post


def test_an_empty_response_names_no_key_but_the_api_still_has_its_field(refused, approval, admin):
    said = refused(f"approvals/{approval.pk}/decide/", decision="respond")
    assert said == ("The response is empty. Say what the agent is to be told.", "message")
    answer = Caller(admin).post(f"approvals/{approval.pk}/decide/", {"decision": "respond"})
    assert answer.json()["field"] == "message"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("yes", "a value is missing, or text is not in double quotes (character 1)."),
        ("{'a': 1}", "a name in double quotes is missing, or a comma is left over (character 2)."),
        ('{\n"a": 1\n"b": 2}', "a comma or a closing bracket is missing (line 3, character 1)."),
        ('{"a": [1', "it ends before every bracket is closed."),
        ('"C:\\dir"', "a backslash must be written twice (character 4)."),
        ("1 2", "more follows after the value has ended (character 3)."),
        ("NaN", "a number in it is too large, or is not a number."),
    ],
)
def test_bad_json_is_explained(refused, make_approval, text, cause):
    question = make_approval(kind="question", shape="value", tool="")
    said = refused(f"approvals/{question.pk}/decide/", decision="respond", json="on", message=text)
    assert said == (f"The answer is not valid JSON: {cause}", "message")


@pytest.mark.parametrize(
    ("value", "schema", "problem"),
    [
        ("hunter2", {"type": ["integer", "null"]}, "it must be a whole number or null"),
        (
            {"n": 0},
            {"properties": {"n": {"anyOf": [{"minimum": 1}, {"type": "null"}]}}},
            "“n” must be at least 1",
        ),
        ({"a": [{}]}, {"properties": {"a": {"items": {"required": ["b"]}}}}, "“a[0].b” is missing"),
        (
            {"x1": 1, "y": 1},
            {"patternProperties": {"^x": {}}, "additionalProperties": False},
            "“y” is not known",
        ),
        ([], {"minItems": 1}, "it needs at least 1 item"),
        ("abc", {"maxLength": 2}, "it may have at most 2 characters"),
        (1, {"const": True}, "it must be true"),
        (1, {"oneOf": [{}, {}]}, "it is not in a form that is allowed"),
        (1, {"type": "thing"}, "the schema itself cannot be used"),
    ],
)
def test_a_value_that_does_not_fit_its_schema_is_explained(value, schema, problem):
    assert validation_error(value, schema) == problem


@pytest.mark.parametrize(
    ("update", "problem"),
    [
        ('{"total": "5"}', "“total” must be a number"),
        ('{"log": "sent"}', "“log” must be a list"),
        ('{"log": [1]}', "“log[0]” must be text"),
        ('{"private": 3}', "“private” must be text"),
        ('{"messages": [5]}', "Each message needs a role and a content"),
        ("[]", "must be a JSON object"),
        ('{"total": null, "log": ["sent"], "merged": 1, "private": "b", "messages": "Hi"}', None),
    ],
)
def test_a_response_for_a_node_must_have_the_types_of_the_state(
    client, admin, make_approval, update, problem
):
    keys = ["total", "log", "merged", "private", "messages"]
    declared = {"total": {"type": "number"}, "log": {"type": "array", "items": {"type": "string"}}}
    approval = make_approval(args={"total": 1, "merged": [], "private": "a"})
    Call.objects.update(kind="node", state_keys=sorted(keys))
    Agent.objects.update(
        outline={"state": keys, "reducers": {"log": "add", "merged": "own", "messages": "add_messages"}},
        input_schema={"properties": declared | {"merged": {"type": "array"}}},
    )
    client.force_login(admin)
    form = {"decision": "respond", "json": "", "message": update}
    answer = client.post(f"/admin/approvals/{approval.pk}/decide/", form).json()
    approval.refresh_from_db()
    assert approval.status == ("pending" if problem else "responded")
    assert not problem or (problem in answer["error"] and answer["field"] == "message")


def test_a_definition_and_a_case_are_refused_by_the_label_of_the_box(refused, agent):
    form = {"name": "new", "pattern": "react", "prompt.role": "Help.", "memory.threshold": "high"}
    assert refused("define/save/", **form) == (
        "“Minimum similarity, from 0 to 1” must be a number.",
        "memory.threshold",
    )
    path = f"releases/sets/{CaseSet.objects.create(agent=agent, name='main').pk}/add/save/"
    error, field = refused(path, input="Hi", max_model_calls="-1")
    assert (error.endswith("” must be at least 0."), "max_" in error, field) == (
        True,
        False,
        "max_model_calls",
    )
    assert "a comma or a closing bracket is missing" in refused(path, input="Hi", fields='{"a": 1 2}')[0]


def test_one_of_something_is_not_plural(client, admin, agent):
    Agent.objects.update(budget_model_calls=1, budget_steps=2)
    client.force_login(admin)
    text = page_text(client.get("/admin/console/agent/"))
    assert ("1 model call," in text, "2 steps" in text) == (True, True)
