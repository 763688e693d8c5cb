import pytest
from playwright.sync_api import expect

from tests.harness.model import call

TOPIC = {"topic": "tea", "pages": 1}


@pytest.fixture
def inbox(office, sign_in):
    page = sign_in(office, "operator")
    page.goto("/admin/approvals/")
    return page


def told(model, prompt):
    return model.requests(prompt)[-1]["messages"][-1]["content"]


def test_a_bad_edit_is_explained_in_place_and_untouched_fields_stay_exact(office, model, inbox):
    body = "\nDear you,\r\n  two spaces \t"
    prompt = model.script(call("send_mail", to=" a ", body=body, copies=1), "Sent.")
    task = office.api().submit("mailer", prompt)
    inbox.get_by_role("button", name="Edit").click()
    expect(inbox.get_by_role("button", name="Approve", exact=True)).to_be_hidden()
    inbox.get_by_label("copies").fill("2.5")
    inbox.get_by_label("labels").fill('["vip"]')
    inbox.get_by_role("button", name="Approve with these changes").click()
    expect(inbox.get_by_role("article").get_by_role("alert")).to_contain_text(
        "“copies” must be a whole number"
    )
    inbox.get_by_label("copies").fill("2")
    inbox.get_by_role("button", name="Approve with these changes").click()
    expect(inbox.get_by_text("Nothing waits for a decision.")).to_be_visible()
    office.api().until(task, "succeeded")
    assert office.effects()[-1] == {"to": " a ", "body": body, "copies": 2, "labels": ["vip"]}


def test_typing_goes_on_while_other_cards_come_and_go(office, model, inbox):
    api = office.api()
    first, second = (
        api.pending(api.submit("mailer", model.script(call("send_mail", to=to, body="Hi"), "Fine.")))[0]
        for to in ("first", "second")
    )
    card = inbox.locator(f"#approval-{second['id']}")
    card.get_by_role("button", name="Reject").click()
    inbox.keyboard.type("Wrong ")
    api.decide(first, "reject")
    api.submit("asker", TOPIC)
    expect(inbox.get_by_role("article", name="asker has a question")).to_be_visible()
    expect(inbox.locator(f"#approval-{first['id']}")).to_have_count(0)
    inbox.keyboard.type("address")

    office.api("admin").decide(second, "reject")
    expect(card.get_by_text("no longer pending")).to_be_visible()
    expect(card.get_by_role("button", name="Reject this call")).to_be_disabled()
    expect(card.get_by_role("status")).to_contain_text("Rejected by admin")
    expect(card.get_by_label("Reason")).to_have_value("Wrong address")


def test_the_slower_of_two_operators_sees_that_the_click_did_nothing(office, model, inbox):
    api, held = office.api("admin"), []
    [approval] = api.pending(
        api.submit("mailer", model.script(call("send_mail", to="a", body="Hi"), "Fine."))
    )
    inbox.route("**/decide/", lambda route: held.append(route))
    with inbox.expect_request("**/decide/"):
        inbox.get_by_role("button", name="Approve").click()
    api.decide(approval, "reject")
    expect(inbox.locator("#pending-count")).to_have_text("0 approvals")
    held[0].continue_()
    expect(inbox.get_by_role("article").get_by_role("alert")).to_contain_text("rejected by admin")
    inbox.get_by_role("article").get_by_role("button", name="Dismiss").click()
    expect(inbox.get_by_role("article")).to_have_count(0)


@pytest.mark.parametrize(
    ("choice", "field", "confirm"),
    [("Reject", "Reason", "Reject this call"), ("Respond", "What to tell the agent", "Send the response")],
)
def test_the_agent_is_told_what_the_person_wrote(office, model, inbox, choice, field, confirm):
    prompt, before = model.script(call("send_mail", to="a", body="Hi"), "Fine."), office.effects()
    task = office.api().submit("mailer", prompt)
    inbox.get_by_role("button", name=choice).click()
    inbox.get_by_label(field).locator("visible=true").fill("I phoned them.")
    inbox.get_by_role("button", name=confirm).click()
    office.api().until(task, "succeeded")
    assert "I phoned them." in told(model, prompt)
    assert office.effects() == before


@pytest.mark.parametrize(("as_json", "reply"), [(False, "[1, 2]"), (True, [1, 2])])
def test_a_question_is_answered_with_text_or_json(office, inbox, as_json, reply):
    task = office.api().submit("asker", TOPIC)
    expect(inbox.get_by_role("article")).to_contain_text("Which tone?")
    inbox.get_by_label("Your answer").fill("[1, 2]")
    inbox.get_by_label("Send as JSON").set_checked(as_json)
    inbox.get_by_role("button", name="Send the answer").click()
    assert office.api().until(task, "succeeded")["output"]["reply"] == reply


def test_a_breakpoint_says_that_rejecting_it_ends_the_task(office, inbox):
    task = office.api().submit("stepper", TOPIC)
    expect(inbox.get_by_role("article").get_by_role("button")).to_have_text(
        ["checkContinue", "editEdit the state", "closeReject"]
    )
    inbox.get_by_role("button", name="Reject").click()
    inbox.get_by_role("button", name="Reject and end the task").click()
    assert office.api().until(task, "cancelled")["stop_reason"] == "rejected"


def test_the_state_is_shown_and_edited_at_a_breakpoint(office, inbox):
    task = office.api().submit("stepper", TOPIC)
    expect(inbox.get_by_role("article").locator(".subject")).to_contain_text("tea")
    inbox.get_by_role("button", name="Edit the state").click()
    inbox.get_by_label("topic").fill("coffee")
    inbox.get_by_role("button", name="Continue with these changes").click()
    output = office.api().until(task, "succeeded")["output"]
    assert (output["topic"], output["reply"]) == ("coffee", "published")


def test_a_person_says_that_an_action_in_doubt_happened(office, model, inbox):
    prompt = model.script(call("post_parcel", to="Oslo"), "Booked.")
    task = office.api().submit("mailer", prompt)
    card = inbox.get_by_role("article", name="Did post_parcel happen?")
    expect(card.get_by_role("button")).to_have_text(
        ["It happened", "Run it again", "It did not happen; do not run it"]
    )
    assert 'data-state="in_doubt"' in inbox.request.get(f"/admin/tasks/{task['id']}/steps/").text()
    card.get_by_role("button", name="It happened").click()
    card.get_by_role("button", name="Confirm that it happened").click()
    office.api().until(task, "succeeded")
    assert "took effect" in told(model, prompt)


def test_manual_tasks_go_back_in_bulk_once_their_agent_is_on(office, model, sign_in):
    api, page = office.api(), sign_in(office, "operator")
    page.goto("/admin/manual/")
    page.locator("#level").click()
    page.get_by_label("For", exact=True).select_option("mailer")
    page.get_by_role("radio", name="L1 off").check()
    page.get_by_label("Reason").fill("Bad template")
    page.get_by_role("button", name="Set the level").click()
    expect(page.locator("#stricter")).to_contain_text("mailer L1 off (operator: Bad template)")
    tasks = [api.submit("mailer", model.script("Done.")) for _ in range(3)]
    expect(page.get_by_role("article")).to_have_count(3)

    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Hand back the selected").click()
    expect(page.locator("#bulk").get_by_role("alert")).to_contain_text("Raise the level first.")
    api.set_level("L3", "mailer")
    expect(page.locator("#stricter")).to_have_count(0)
    page.get_by_role("button", name="Hand back to the agent").first.click()
    expect(page.get_by_role("article")).to_have_count(2)
    page.get_by_role("button", name="Hand back the selected").click()
    expect(page.get_by_text("No task waits for a person.")).to_be_visible()
    assert [api.until(task)["answer"] for task in tasks] == ["Done."] * 3
