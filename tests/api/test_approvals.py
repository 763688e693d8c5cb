import pytest

from console.models import Approval
from console.policy.questions import Shape
from tests.harness.caller import refusal
from tests.harness.rows import ask_about_refund


def decide(api, approval, decision, **more):
    return api.post(f"approvals/{approval.pk}/decide/", {"decision": decision, **more})


def test_pending_approvals_are_listed_by_task(api, task, approval):
    decide(api, ask_about_refund(task), "reject")

    (listed,) = api.results(f"approvals/?task={task.pk}&status=pending")

    expected = {"id": approval.pk, "task": str(task.pk), "kind": "action", "tool": "refund"}
    assert listed.items() >= (expected | {"args": {"amount": 100}, "status": "pending"}).items()
    assert api.get(f"approvals/{approval.pk}/").json().items() > listed.items()
    assert api.results(f"approvals/?task={task.thread_id}") == []


@pytest.mark.parametrize(
    ("decision", "more", "status"),
    [
        ("approve", {"args": None, "message": None}, "approved"),
        ("edit", {"args": {"amount": 10}}, "edited"),
        ("reject", {"message": "Too much"}, "rejected"),
        ("respond", {"message": "Already refunded"}, "responded"),
    ],
)
def test_an_approval_is_decided_once(api, task, approval, decision, more, status):
    decided = decide(api, approval, decision, **more).json()

    assert (decided["status"], decided["decided_by"]) == (status, "operator")
    assert api.get(f"tasks/{task.pk}/").json()["status"] == "queued"
    assert f"{status} by operator" in refusal(decide(api, approval, "approve"), 409)


@pytest.mark.parametrize(
    ("decision", "more", "cause"),
    [
        ("edit", {"args": {"amount": "ten"}}, "do not fit refund"),
        ("edit", {"args": {"amount": 10}, "tool": "cancel_order"}, "`tool`: Unknown key"),
        ("edit", {}, "needs all of the call's arguments"),
        ("maybe", {}, "approve, edit, reject, respond"),
    ],
)
def test_a_bad_decision_leaves_the_approval_pending(api, approval, decision, more, cause):
    assert cause in refusal(decide(api, approval, decision, **more))
    assert Approval.objects.get().status == "pending"


def test_null_is_an_answer_to_a_question_but_no_value_is_not(api, approval):
    Approval.objects.update(kind="question", shape=Shape.VALUE, tool="", schema={})

    assert "The answer is empty" in refusal(decide(api, approval, "respond"))
    assert decide(api, approval, "respond", value=None).json()["status"] == "responded"


def test_unstorable_characters_in_a_decision_are_replaced_visibly(api, approval):
    decided = decide(api, approval, "edit", args={"amount": 1, "note": "a\0"}, message="b\ud800").json()
    assert (decided["edited_args"]["note"], decided["message"]) == ("a\ufffd", "b\ufffd")
