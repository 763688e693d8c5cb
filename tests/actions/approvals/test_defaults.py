"""The defaults that a call will get are shown, and judged."""

import dataclasses
import uuid
from datetime import date
from typing import Literal

import pytest
from langchain_core.tools import StructuredTool, tool
from pydantic import BaseModel, Field

from console.actions.approvals.approval_requests import ask_question, mark_in_doubt
from console.actions.approvals.decisions import decide
from console.actions.ledger import tool_calls
from console.models import Approval, Call
from console.notifications.actions.messages import approval_message
from console.policy import questions
from console.protocol.causes import verbatim
from console.protocol.values import digest
from console.runner.loading.tool_definitions import define
from tests.harness.caller import Caller, page_text
from tests.harness.desk import Desk
from tests.harness.leases import holding

COPY_TO = ["archive"]


class Options(BaseModel):
    force: bool = True
    depth: int = 1


@dataclasses.dataclass
class Line:
    name: str
    tags: list[str] = dataclasses.field(default_factory=lambda: ["all"])


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    lives: int = 1


class Erasure(BaseModel):
    key: str
    permanent: bool = True
    scopes: list[str] = Field(default_factory=lambda: ["backups"])
    copy_to: list[str] = Field(default_factory=lambda: list(COPY_TO))
    options: Options | None = Field(default_factory=Options)
    lines: list[Line] = Field(default_factory=list)
    pet: Cat | Dog | None = None
    ticket: str = Field(default_factory=lambda: uuid.uuid4().hex)
    day: date = Field(default_factory=date.today)


erase = StructuredTool.from_function(
    lambda **given: given, name="refund", description="Erase it.", args_schema=Erasure
)
USUAL = {
    "permanent": True,
    "scopes": ["backups"],
    "copy_to": ["archive"],
    "options": {"force": True, "depth": 1},
    "lines": [],
    "pet": None,
}
FROM_A_SERVER = {
    "type": "object",
    "properties": {
        "key": {},
        "mode": {"$ref": "#/definitions/mode"},
        "how": {"allOf": [{"$ref": "#/definitions/how"}]},
    },
    "definitions": {"mode": {"default": "hard"}, "how": {"properties": {"force": {"default": True}}}},
}


class Eraser(Desk):
    def use(self, a_tool):
        self.definition = define(a_tool)
        self.tool.schema = self.definition.schema
        self.tool.save()
        return self

    def call(self, **args):
        draft = Call(kind="tool", name="refund", args=args, digest=digest("refund", args), key=digest(args))
        with holding(self.lease) as task:
            return tool_calls.begin(task, draft, self.definition, inside_action=False).call


@pytest.fixture
def desk(operator):
    return Eraser(operator).use(erase)


def test_an_approval_names_the_defaults_that_the_tool_really_gets(desk, operator):
    read = Caller(operator).get(f"approvals/{desk.approval(key='a').pk}/").json()
    assert (read["args"], read["defaults"]) == ({"key": "a"}, USUAL)
    assert set(read["computed_defaults"]) == {"ticket", "day"}
    got = erase.invoke({"key": "a"})
    assert {name: got[name] for name in USUAL} == USUAL | {"options": Options()}


def test_nested_defaults_follow_the_arguments_that_were_given(desk, operator):
    lines = [{"name": "x"}, {"name": "y", "tags": []}, {"name": "z"}]
    desk.approval(key="a", permanent=False, options={"depth": 2}, lines=lines, pet={"kind": "dog"})
    (read,) = Caller(operator).results("approvals/")
    nested = {"options.force": True, "lines[*].tags": ["all"], "pet.lives": 1}
    assert read["defaults"] == {"scopes": ["backups"], "copy_to": ["archive"], **nested}


def test_a_servers_schema_gives_its_defaults(desk, operator):
    desk.use(
        StructuredTool.from_function(print, name="refund", description="Erase it.", args_schema=FROM_A_SERVER)
    )
    desk.rule('mode == "hard" and how["force"]', approvals=2)
    desk.approval(key="a", how={})
    (read,) = Caller(operator).results("approvals/")
    assert (read["defaults"], "cannot" in read["reason"]) == ({"mode": "hard", "how.force": True}, False)


def test_a_factory_that_copies_a_setting_is_read_again(desk, monkeypatch):
    monkeypatch.setitem(globals(), "COPY_TO", ["everyone"])
    assert define(erase).schema["properties"]["copy_to"]["default"] == ["everyone"]


@pytest.mark.parametrize(
    ("when", "args", "status"),
    [
        ("permanent", {}, "refused"),
        ("permanent", {"permanent": False}, "started"),
        ('"backups" in scopes', {}, "refused"),
        ('options["force"]', {}, "refused"),
        ('options["force"]', {"options": {"depth": 2}}, "refused"),
        ('options["force"]', {"options": {"force": False}}, "started"),
        ('"all" in lines[0]["tags"]', {"lines": [{"name": "x"}]}, "refused"),
        ('day == "2020-01-01"', {}, "asked"),  # Nobody knows yet.
    ],
)
def test_rules_judge_the_defaults(desk, when, args, status):
    desk.rule(when, "refuse")
    desk.rule("", "run")
    assert desk.call(key="a", **args).status == status


@pytest.mark.parametrize("asker", ["gate", "per_call", "batched", "doubt"])
def test_defaults_are_shown_wherever_a_call_is_decided(client, desk, operator, asker):
    @tool
    def refund(key: str, permanent: bool = True) -> str:
        """Erase it."""

    desk.use(refund)
    request = {"name": "refund", "args": {"key": "a"}}
    own = {"allowed_decisions": ["approve"], "args_schema": {"properties": {"key": {}}}}
    asked = {
        "per_call": {"type": "tool_approval", **request},
        "batched": {"action_requests": [request], "review_configs": [own]},
    }
    if asker in asked:
        with holding(desk.lease) as task:
            ask_question(
                task, questions.parse_interrupt(asked[asker]), place="here", position=0, node="tools"
            )
    else:
        first = desk.approval(key="a")
    if asker == "doubt":
        decide(first.pk, "approve", actor=operator)
        started = desk.call(key="a")
        with holding(desk.lease) as task:
            mark_in_doubt(task, started, verbatim("Its worker died."))
    approval = Approval.objects.pending().get()
    client.force_login(operator)

    for path in ("", f"{approval.pk}/", *(["review/"] if asker != "doubt" else [])):
        assert "key a permanent true default" in page_text(client.get(f"/admin/approvals/{path}")), path
    assert "key: a, permanent: true" in client.get("/admin/").text
    assert "Defaults: permanent = true" in approval_message(approval.task, approval, escalated=False).text
    decide(approval.pk, "approve", actor=operator)
    assert Caller(operator).results("audit/?action=approval.approved")[0]["data"]["defaults"] == {
        "permanent": True
    }


def test_an_approved_call_does_not_run_with_other_defaults_than_were_shown(desk, operator):
    def erasing(by_default):
        @tool
        def refund(key: str, permanent: bool = by_default) -> str:
            """Erase it."""

        return refund

    decide(desk.use(erasing(False)).approval(key="a").pk, "approve", actor=operator)
    assert desk.use(erasing(True)).call(key="a").status == "approved"
    assert desk.use(erasing(False)).call(key="a").status == "started"
