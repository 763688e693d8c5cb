"""A card shows what will run, and what has happened around it."""

import json
import re

import pytest

from console.actions.agents.levels import set_level
from console.actions.approvals.decisions import decide
from console.actions.ledger import tool_calls
from console.actions.operations.deleting import delete_payloads
from console.actions.tasks.controls import cancel_task
from console.actions.tasks.submissions import submit_task
from console.models import Approval, Call, Task
from console.notifications.actions.messages import approval_message
from tests.harness.caller import Caller, page_text
from tests.harness.leases import holding

PAGES = ("", "approvals/", "approvals/{}/", "approvals/review/")


def pages(client, user, approval, paths=PAGES):
    client.force_login(user)
    return {path: client.get(f"/admin/{path.format(approval.pk)}") for path in paths}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ("a\u200bb \u202egnp.txt", "U+202E"),
        ("pay\u200b\u200bpal", "U+200B×2"),
        ("a\u200db", "U+200D"),
        ("5\u200f-\u200f9", "U+200F"),
        ("hi\U000e0041", "U+E0041"),
        ("🙂\ufe0f\ufe01", "U+FE01"),
        ("a\u3164b", "U+3164"),
        ("safe\rrm -rf", "U+000D"),
        ("ls" + " " * 300 + "; rm -rf", "␣×300"),
        ("ls" + "\n" * 40 + "rm -rf", "↵×40"),
    ],
)
def test_what_cannot_be_seen_is_named_wherever_arguments_are_shown_or_sent(
    client, desk, operator, text, mark
):
    approval = desk.approval(reason=text)
    for path, page in pages(client, operator, approval).items():
        assert mark in page_text(page), path
        outside_the_edit_form = re.sub(r"(?s)<textarea.*?</textarea>", "", page.text)
        assert not set("\u202e\u200b\u200f\u3164") & set(outside_the_edit_form), path
    assert f"⟨{mark}⟩" in approval_message(approval.task, approval, escalated=False).text


def test_a_name_and_a_nested_value_are_revealed_too_and_raw_json_keeps_its_value(client, desk, operator):
    args = {"to\u202e": {"paths": ["a\u200bb"]}}
    (page,) = pages(client, operator, desk.approval(**args), ["approvals/{}/"]).values()
    assert all(mark in page_text(page) for mark in ("U+202E", "U+200B"))
    raw = re.search(r'(?s)<pre class="raw"[^>]*>(.*?)</pre>', page.text)[1].replace("&quot;", '"')
    assert (raw.isascii(), json.loads(raw)) == (True, args)


@pytest.mark.parametrize(
    "text",
    [
        *("استرداد ٥٠ دولارًا", "می\u200cخواهم", "שלום!\u200f", "क्\u200dष", "葛\U000e0100", "100\u00a0€"),
        *(
            "👩🏽\u200d🚀 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 👨\u200d👩\u200d👧",
            "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        ),
        "if a:\r\n            b\n\n\nc",
    ],
)
def test_real_writing_is_left_as_it_is(client, desk, operator, text):
    (page,) = pages(client, operator, desk.approval(reason=text), ["approvals/{}/"]).values()
    assert f">{text}</div>" in page.text
    assert "<mark" not in page.text


def test_a_card_shows_what_its_requester_has_written_since(client, desk, operator):
    approval = desk.approval(amount=1)
    assert "checked><span><b>" in pages(client, operator, approval)["approvals/review/"].text
    task = approval.task
    later = submit_task(task.agent.name, "Do not refund it.", actor=task.requester, thread_id=task.thread_id)
    for path, page in pages(client, operator, approval, PAGES[1:]).items():
        assert "has written since: Do not refund it." in page_text(page), path
    assert "Newer message from the requester" in pages(client, operator, approval)[""].text
    assert "checked><span><b>" not in pages(client, operator, approval)["approvals/review/"].text
    read = Caller(operator).get(f"approvals/{approval.pk}/").json()
    assert [one["request"] for one in read["written_since"]] == ["Do not refund it."]
    cancel_task(later.pk, actor=operator)
    assert "written since" not in pages(client, operator, approval)["approvals/"].text


@pytest.mark.parametrize("own", [False, True])
def test_a_card_says_that_at_l1_its_action_waits_for_the_level(client, desk, operator, own):
    approval = desk.approval(amount=1)
    assert "level is raised" not in pages(client, operator, approval)["approvals/{}/"].text
    set_level("L1", agent_name=approval.task.agent.name if own else None, reason="Outage.", actor=operator)
    for path, page in pages(client, operator, approval, PAGES[1:]).items():
        assert "What you approve will run when the level is raised." in page.text, path
    assert Caller(operator).get(f"approvals/{approval.pk}/").json()["level"] == "L1"


def test_a_card_whose_arguments_were_deleted_says_so(client, desk, operator):
    approval = decide(desk.approval(amount=1).pk, "approve", actor=operator)
    delete_payloads([approval.task.thread_id])
    for path, page in pages(client, operator, approval, ["approvals/{}/", "approvals/?decided"]).items():
        assert "The arguments have been deleted." in page.text, path
        assert "No arguments." not in page.text, path
    assert Caller(operator).get(f"approvals/{approval.pk}/").json()["deleted"] is True


@pytest.mark.parametrize(
    ("name", "amount", "warning"),
    [("refund", 1, "This is done already."), ("refund", 2, "This may be done already."), ("note", 2, None)],
)
def test_a_card_warns_of_a_repeat_only_as_far_as_there_is_one(client, desk, operator, name, amount, warning):
    done, waiting = (desk.approval(amount=number).call for number in (amount, 9))
    Approval.objects.update(status="approved")
    Call.objects.filter(pk=done.pk).update(name=name, status="done", tries=1, value="Paid out.")
    Call.objects.filter(pk=waiting.pk).update(status="approved")
    draft = Call(kind="tool", name="refund", args={"amount": 1}, key="other")
    with holding(desk.lease) as task:
        tool_calls.begin(task, draft, tool_calls.ToolDefinition("", {}), [done.pk], inside_action=False)
    home, *cards, review = (
        page.text for page in pages(client, operator, Approval.objects.pending().get()).values()
    )
    assert all((warning or "so every action asks.") in page for page in (*cards, review))
    assert ("May be a repeat" in home, "checked><span><b>" not in review) == (bool(warning),) * 2
    assert ("done already" in cards[0], ">Paid out.</textarea>" in cards[0]) == (bool(warning), amount == 1)
    assert "Not carried out yet" in cards[0]


def test_a_graphs_own_description_is_markdown_after_the_verbatim_arguments(client, operator, make_approval):
    approval = make_approval(
        shape="inbox", args={"body": "**Hi**"}, description="# Draft\n[Bank](https://x.example)"
    )
    for path, page in pages(client, operator, approval, PAGES[1:]).items():
        assert "body **Hi** What the graph says about it: Draft Bank ( https://x.example )" in page_text(
            page
        ), path


@pytest.mark.parametrize(("amount", "is_shown"), [(5, False), (6, True)])
def test_the_middlewares_copy_of_the_call_is_left_out_only_if_it_is_one(
    client, operator, make_approval, amount, is_shown
):
    description = f"Tool execution requires approval\n\nTool: pay\nArgs: {{'amount': {amount}}}"
    (page,) = pages(
        client, operator, make_approval(shape="batched", description=description), PAGES[2:3]
    ).values()
    assert ("requires approval" in page.text, "Args:" in page.text) == (True, is_shown)


def test_a_nodes_card_shows_what_the_node_was_seen_to_write(client, operator, make_approval):
    approval = make_approval()
    Call.objects.update(kind="node")
    assert "not been seen to write" in pages(client, operator, approval)["approvals/"].text
    for source, name, target in (
        ("node", "pay", "SQL write"),
        ("node", "log", "run git"),
        ("tool", "pay", "run ls"),
    ):
        approval.task.agent.touches.create(source=source, name=name, target=target, writes=True)
    for path, page in pages(client, operator, approval, PAGES[1:]).items():
        assert "it reached: bolt SQL write The state that it is given:" in page_text(page), path


def test_a_card_says_when_a_reason_can_reach_a_clients_end_user(client, operator, make_approval):
    approval = make_approval()
    assert all("end user may see" not in page.text for page in pages(client, operator, approval).values())
    Task.objects.update(client={"has_input": True})
    assert all(
        "end user may see" in page.text for page in pages(client, operator, approval, PAGES[1:]).values()
    )


def test_a_long_description_of_a_tool_is_whole_and_open_once_on_a_page(client, operator, make_approval):
    approvals = [make_approval(description="- Read the file first.\n" * 20 + "\n**The end.**") for _ in "ab"]
    inbox, own = pages(client, operator, approvals[1], PAGES[1:3]).values()
    assert inbox.text.count("<strong>The end.</strong>") == 2
    assert [page.text.count('long-description" open') for page in (inbox, own)] == [1, 1]


def test_a_description_as_long_as_a_prompt_is_whole_but_folded_behind_its_opening(
    client, operator, make_approval
):
    approval = make_approval(description="Keeps a list.\n\n" + "- Plan first.\n" * 100 + "\n**The end.**")
    client.force_login(operator)
    opening, folded = client.get(f"/admin/approvals/{approval.pk}/").text.split(
        '<details class="more long-description">'
    )
    assert "Keeps a list." in opening
    assert "Plan first." not in opening
    assert "<strong>The end.</strong>" in folded


def test_a_request_that_is_no_message_is_drawn_by_its_keys(client, operator, make_approval):
    approval = make_approval()
    Task.objects.update(input={"email": {"subject": "Docs", "body": "Long. " * 1000}})
    client.force_login(operator)
    page = client.get(f"/admin/approvals/{approval.pk}/").text
    assert "<dt>subject</dt>" in page
    assert 0 < page.count("Long.") < 200
