"""A form that is refused shows where, and why, without any scrolling."""

import pytest
from playwright.sync_api import expect

from tests.harness.browser import UNCOVERED

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("width", [1280, 390])
def test_a_form_that_reloads_goes_to_its_first_error(office, sign_in, width):
    page = sign_in(office, "admin", viewport={"width": width, "height": 800})
    page.goto("/admin/console/agent/")
    page.get_by_role("link", name="mailer").click()
    page.fill("[name=approval_expiry]", "999999999999")
    page.locator("[name=_save]").click()
    reason = page.get_by_text("which is a year.")
    expect(reason).to_be_in_viewport()
    expect(page.locator("[name=approval_expiry]")).to_be_focused()
    assert reason.evaluate(UNCOVERED)


def test_the_rule_editor_goes_to_the_field_that_is_wrong(office, sign_in):
    [tool] = office.api("admin").all("tools/", name="send_mail")
    page = sign_in(office, "admin")
    page.goto(f"/admin/console/toolrule/{tool['id']}/change/")
    page.get_by_role("link", name="Rules on arguments").click()
    page.get_by_role("button", name="Add a rule").click()
    page.get_by_label("Reject after (seconds)").fill("soon")
    page.get_by_role("button", name="Preview, then save").click()
    expect(page.get_by_text("Fix rule 1 first.")).to_be_visible()
    expect(page.get_by_label("Reject after (seconds)")).to_be_focused()


def test_a_definition_without_a_model_is_refused_in_its_folded_section(office, sign_in, model):
    office.apply({"providers": {"bare": {"base_url": f"{model.url}/bare"}}}, load=False)
    page = sign_in(office, "admin")
    page.goto("/admin/define/")
    page.fill("[name=name]", "modelless")
    page.get_by_label("Role and goal").fill("Write.")
    section = page.locator("summary", has_text="Models").last
    section.click()
    page.get_by_label("Provider", exact=True).select_option("bare")
    section.click()
    page.get_by_role("button", name="Create the agent").click()
    expect(page.get_by_text("The provider “bare” lists no models.")).to_be_in_viewport()
    expect(page.get_by_label("Large model")).to_be_focused()
    assert page.get_by_label("Large model").evaluate(UNCOVERED)
