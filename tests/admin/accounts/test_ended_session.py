"""A page whose session has ended says so, and keeps what was typed until it can be sent."""

import pytest
from django.test import Client
from playwright.sync_api import expect

from tests.harness import PASSWORD
from tests.harness.browser import assert_accessible
from tests.harness.model import call


def sign_in_again(page, link, role):
    with page.context.expect_page() as opened:
        link.click()
    tab = opened.value
    tab.fill("[name=username]", role)
    tab.fill("[name=password]", PASSWORD)
    tab.press("[name=password]", "Enter")
    expect(tab.get_by_text("What you typed is still there")).to_be_visible()
    tab.close()
    expect(page.locator("#signed-out")).to_be_hidden()


@pytest.mark.slow
@pytest.mark.parametrize("lost", [{"name": "sessionid"}, {}], ids=["the session", "every cookie"])
def test_a_decision_is_sent_after_signing_in_again(office, model, sign_in, lost):
    api, page = office.api(), sign_in(office, "operator")
    [approval] = api.pending(
        api.submit("mailer", model.script(call("send_mail", to="a", body="Hi"), "Fine."))
    )
    page.goto("/admin/approvals/")
    page.get_by_role("button", name="Reject").click()
    page.get_by_role("textbox", name="Reason").fill("Wrong address")
    page.context.clear_cookies(**lost)
    page.get_by_role("button", name="Reject this call").click()

    said = page.get_by_role("article").get_by_role("alert")
    expect(said).to_contain_text("Your session has ended, so this was not sent.")
    expect(page.locator("#signed-out")).to_be_in_viewport()
    assert_accessible(page)
    sign_in_again(page, said.get_by_role("link", name="Sign in again"), "operator")
    expect(said).to_be_hidden()
    page.get_by_role("button", name="Reject this call").click()
    expect(page.get_by_text("Nothing waits for a decision.")).to_be_visible()
    assert api.get(f"approvals/{approval['id']}/").json()["message"] == "Wrong address"


@pytest.mark.slow
def test_a_form_that_loads_a_page_keeps_its_input_too(office, sign_in):
    page = sign_in(office, "admin")
    page.goto("/admin/auth/group/add/")
    page.get_by_label("Name").fill("night shift")
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#signed-out")).to_contain_text("Your session has ended.")
    sign_in_again(page, page.locator("#signed-out a"), "admin")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("was added successfully")).to_contain_text("night shift")


@pytest.mark.slow
def test_with_nothing_typed_the_sign_in_leads_back_to_the_same_page(office, model, sign_in):
    page = sign_in(office, "operator")
    page.goto("/admin/approvals/?kind=question")
    page.context.clear_cookies(name="sessionid")
    office.api().submit("mailer", model.script("Hello."))
    page.get_by_role("link", name="Sign in again").click()
    expect(page).to_have_url(f"{office.url}/admin/login/?next=%2Fadmin%2Fapprovals%2F%3Fkind%3Dquestion")


def test_a_form_without_its_token_is_refused_by_its_cause(operator):
    browser = Client(enforce_csrf_checks=True)

    def refusal(**headers):
        response = browser.post("/admin/start/submit/", headers=headers)
        assert response.status_code == 403
        return response.json()["error"]

    assert refusal().startswith("Your session has ended")
    browser.force_login(operator)
    assert refusal().startswith("The form is out of date")
    assert "AGENTOPS_URL" in refusal(Origin="https://elsewhere.example")
