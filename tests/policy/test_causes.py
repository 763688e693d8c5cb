"""Causes are stored as codes, and worded for each reader."""

import ast
import re

import pytest
from django.utils import translation

from console.actions.ledger.differing_calls import cause_to_ask
from console.actions.tasks.controls import cancel_task
from console.models import Approval, Call, Task
from console.policy.budgets import Budget
from console.policy.causes import SENTENCES, checked, in_english, stored_text
from console.protocol.causes import Cause, because
from console.protocol.providers import Failure, Fault
from console.queries.redaction import redact
from tests.harness import ROOT


def parameters_of(code):

    asked = set()

    class Recording(dict):
        def __missing__(self, name):
            asked.add(name)
            return 2

    SENTENCES[code] % Recording()
    return asked


def test_every_code_in_the_source_has_a_sentence_with_its_parameters_and_no_sentence_is_unused():
    texts = [file.read_text() for file in (ROOT / "console").rglob("*.py") if file.parent.name != "causes"]
    calls = [
        node
        for text in texts
        if "because(" in text
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "because"
    ]
    plain = [
        call
        for call in calls
        if isinstance(call.args[0], ast.Constant) and all(each.arg for each in call.keywords)
    ]
    assert len(plain) > 100
    for call in plain:
        assert parameters_of(call.args[0].value) == {each.arg for each in call.keywords}, ast.unparse(call)
    quoted = {word for text in texts if "because(" in text for word in re.findall(r'"(\w+)"', text)}
    computed = {*Budget._fields, *(f"fault_{fault.name.lower()}" for fault in Fault)}
    assert SENTENCES.keys() - quoted - computed == set()
    assert computed <= SENTENCES.keys()


@pytest.mark.parametrize("fault", Fault)
def test_a_providers_fault_reads_the_same_as_an_error_and_as_a_cause(fault):
    for failure in (Failure(fault), Failure(fault, "Why")):
        assert in_english(failure.cause) == str(failure)
        assert Failure.recorded_as(str(failure)) == failure


def test_counts_have_their_plurals():
    assert [in_english(because("model_calls", count=count)) for count in (1, 2)] == [
        "1 model call",
        "2 model calls",
    ]


def test_the_record_is_english_and_the_reader_gets_chinese(desk, operator):
    with translation.override("zh-hans"):
        approval = desk.approval(amount=5)
        cancel_task(approval.task_id, actor=operator)
        task, approval = Task.objects.get(), Approval.objects.get()
        assert (approval.reason, task.stop_detail) == (
            "refund is classed as risky, so it always asks.",
            f"Cancelled by {operator}.",
        )
        assert approval.cause == [{"code": "risky", "params": {"tool": "refund"}}]
        for text, name in ((approval.reason_text, "refund"), (task.stop_text, operator.username)):
            assert name in text
            assert not re.search("[a-z]", text.replace(name, ""))


@pytest.mark.parametrize(
    "stored", [None, "(deleted)", [{"code": "unknown", "params": {}}], [{"code": "risky", "params": {}}], [7]]
)
def test_a_cause_that_cannot_be_worded_leaves_the_stored_sentence(stored):
    assert stored_text(stored, "As it was.") == "As it was."


def test_redaction_hides_in_a_cause_what_it_hides_in_the_sentence(db):
    old, new = (Call(args={"address": street}) for street in ("1 Old Road", "99 Secret Avenue"))
    cause = cause_to_ask(old, new)
    assert "Secret" in in_english(cause)
    assert "Secret" not in redact(in_english(cause)) + str(redact(cause.sentences))


def test_a_runners_malformed_cause_is_shown_as_data():
    assert "no_such" in in_english(checked(Cause([{"code": "no_such"}])))
