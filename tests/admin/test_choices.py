"""A change of one field leaves what was chosen in another."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def open_dialog(page):
    page.click("#level")
    return page.locator("#level-switch")


@pytest.mark.parametrize("level", ["L1", "L2"])
def test_the_chosen_level_is_saved_for_an_agent_chosen_after_it(office, sign_in, level):
    page = sign_in(office, "operator")
    dialog = open_dialog(page)
    dialog.locator(f"[value={level}]").check()
    dialog.get_by_label("For", exact=True).select_option("mailer")
    expect(dialog.locator("[data-now]:visible")).to_have_attribute("data-now", "L3")
    dialog.get_by_label("Reason").fill("It misbehaves")
    dialog.get_by_role("button", name="Set the level").click()

    expect(page.locator("#toast")).to_have_text(f"mailer is now set to {level}.")
    assert office.query("SELECT level FROM console_agent WHERE name = 'mailer'") == [(level,)]


def test_a_level_rises_only_if_that_was_chosen(office, sign_in):
    office.api().set_level("L2")
    office.api().set_level("L1", "mailer")
    dialog = open_dialog(sign_in(office, "operator"))
    agent, checked = dialog.get_by_label("For", exact=True), dialog.locator("input:checked")
    agent.select_option("asker")
    expect(checked).to_have_value("L2", timeout=1000)
    agent.select_option("mailer")
    expect(checked).to_have_value("L1")

    dialog.locator("[value=L3]").check()
    agent.select_option("")
    expect(checked).to_have_value("L3")


def test_send_as_json_outlasts_a_change_of_agent(office, sign_in):
    page = sign_in(office, "operator")
    page.goto("/admin/start/?agent=mailer")
    page.get_by_label("Send as JSON").check()
    for agent in ("asker", "mailer"):
        page.select_option("#start-agent", agent)
    expect(page.get_by_label("Send as JSON")).to_be_checked(timeout=1000)
