"""What a new user does first, in a real browser and in both modes."""

import pytest
from playwright.sync_api import expect

from console.demo.stand_in import start_stand_in
from tests.harness.browser import go_to
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow


@pytest.fixture(params=["embedded", "production"])
def demo(request, tmp_path):
    if request.param == "embedded":
        stack = Stack(tmp_path, demo=True)
    else:
        env = {"OPENAI_BASE_URL": start_stand_in(), "OPENAI_API_KEY": "stand-in", "OPENAI_MODEL": "stand-in"}
        stack = Stack(tmp_path, "production", env=env)
        stack.web.command.append("--demo")
    with stack:
        yield stack


def start_task(page, text):
    page.get_by_role("link", name="Home").click()
    page.get_by_label("Request").fill(text)
    page.get_by_role("button", name="Start").click()
    page.wait_for_url("**/admin/tasks/*/")


def set_level(page, level, reason):
    page.locator("#level").click()
    page.get_by_role("radio", name=level).check()
    page.locator("#level-switch").get_by_label("Reason").fill(reason)
    page.get_by_role("button", name="Set the level").click()
    expect(page.locator("#level")).to_contain_text(level)
    expect(page.locator("#level-why")).to_contain_text(reason)


def test_a_new_user_approves_a_changed_refund_and_tries_each_level(demo, sign_in):
    page, elsewhere = sign_in(demo, "admin"), sign_in(demo, "operator")
    go_to(elsewhere, "Orders")
    expect(page.locator("#stand-in")).to_have_count(1 if demo.mode == "embedded" else 0)

    start_task(page, "Refund order 1002, it arrived broken")
    card = page.get_by_role("article", name="support wants to run refund")
    expect(card).to_contain_text("refund is classed as risky")
    expect(page.locator(".step.node").first).to_contain_text("classify")
    expect(page.locator(".step.tool").first).to_contain_text("lookup_order")
    expect(elsewhere.locator(".prompt:visible")).to_contain_text("support wants to run refund")
    expect(elsewhere.locator("#pending-count")).to_have_text("1 approval")
    assert demo.query("SELECT * FROM console_refund") == []

    card.get_by_role("button", name="Edit").click()
    card.get_by_label("amount").fill("40")
    card.get_by_role("button", name="Approve with these changes").click()
    expect(page.locator("#task-state")).to_have_text("Succeeded")
    expect(page.locator("#answer")).to_contain_text("40")
    expect(card).to_have_count(0)
    expect(elsewhere.locator(".prompt:visible")).to_have_count(0)
    go_to(page, "Refunds")
    expect(page.locator("#result_list tbody tr")).to_have_count(1)
    expect(page.locator("#result_list tbody tr")).to_contain_text("Order 1002")
    expect(page.locator("#result_list tbody tr")).to_contain_text("40.00")

    start_task(page, "Add a note to order 1003: leave it at the door")
    expect(page.locator("#task-state")).to_have_text("Succeeded")
    set_level(page, "L2 supervised", "Watching the new prompt")
    expect(elsewhere.locator("#level")).to_contain_text("L2 supervised")
    start_task(page, "Add a note to order 1005: ring twice")
    card = page.get_by_role("article", name="support wants to run add_note")
    expect(card).to_contain_text("The level is L2")
    assert len(demo.query("SELECT * FROM console_ordernote")) == 1
    card.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#task-state")).to_have_text("Succeeded")
    assert len(demo.query("SELECT * FROM console_ordernote")) == 2

    set_level(page, "L1 off", "The provider is down")
    start_task(page, "Where is order 1001?")
    expect(page.locator("#task-state")).to_have_text("Manual")
    expect(elsewhere.locator("#manual-count")).to_have_text("1 manual")
    elsewhere.locator("#manual-count").click()
    elsewhere.get_by_label("Your answer to admin").fill("It comes **tomorrow**.")
    elsewhere.get_by_role("button", name="Send the answer").click()
    expect(page.locator("#answer strong")).to_have_text("tomorrow")
    expect(elsewhere.get_by_text("No task waits for a person.")).to_be_visible()
