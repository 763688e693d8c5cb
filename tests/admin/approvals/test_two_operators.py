"""The inbox with two people at it, by pointer and by keyboard."""

import pytest
from playwright.sync_api import expect

from tests.harness.browser import assert_accessible
from tests.harness.model import call

pytestmark = pytest.mark.slow


@pytest.fixture
def ask(office, model):
    """Raises an approval for each name."""

    def approvals(*names, body="Hi", **args):
        mails = [call("send_mail", to=name, body=body, **args) for name in names]
        tasks = [office.api("requester").submit("mailer", model.script(mail, "Fine.")) for mail in mails]
        return sorted((office.api().pending(task)[0] for task in tasks), key=lambda approval: approval["id"])

    return approvals


@pytest.fixture
def pair(office, sign_in):
    return [sign_in(office, role, viewport={"width": 1280, "height": 1400}) for role in ("operator", "admin")]


def on(page, approval):
    return page.locator(f"#approval-{approval['id']}")


def status(office, approval):
    return office.api().get(f"approvals/{approval['id']}/").json()["status"]


def test_a_card_decided_elsewhere_goes_without_moving_the_next_or_taking_its_key(office, ask, pair):
    (mine, theirs), (first, second, third) = pair, ask("a", "b", "c", body="A long letter.\n" * 40)
    for page in pair:
        page.goto("/admin/approvals/")
    assert_accessible(mine)
    mine.keyboard.press("j")
    expect(on(mine, first)).to_be_focused()
    on(mine, first).get_by_role("button", name="Approve").hover()
    place = on(mine, second).bounding_box()

    on(theirs, first).get_by_role("button", name="Approve").click()
    expect(on(mine, first)).to_have_count(0)
    expect(mine.get_by_text(f"Approval {first['id']} is no longer pending")).to_be_visible()
    assert on(mine, second).bounding_box() == place
    mine.mouse.down()
    mine.mouse.up()
    mine.keyboard.press("a")

    mine.keyboard.press("j")
    mine.keyboard.press("j")
    expect(on(mine, third)).to_be_focused()
    mine.keyboard.press("r")
    mine.keyboard.type("a joke")
    mine.keyboard.press("Control+Enter")
    expect(on(mine, second)).to_be_focused()
    expect(mine.locator("[data-gap], [data-settling]")).to_have_count(0)
    assert [status(office, approval) for approval in (second, third)] == ["pending", "rejected"]
    mine.keyboard.press("a")
    expect(theirs.get_by_text("Nothing waits for a decision.")).to_be_visible()
    assert status(office, second) == "approved"


def test_a_rule_is_previewed_and_saved_and_then_needs_two_people_on_the_same_arguments(office, ask, pair):
    (mine, theirs), admin = pair, office.api("admin")
    [earlier], [tool] = ask("a", copies=777), admin.all("tools/", name="send_mail")
    admin.decide(earlier, "reject")
    theirs.goto(f"/admin/console/toolrule/{tool['id']}/change/")
    theirs.get_by_role("link", name="Rules on arguments").click()
    theirs.get_by_role("button", name="Add a rule").click()
    theirs.get_by_label("When").fill("copys > 100")
    theirs.get_by_label("People who must approve").fill("2")
    theirs.keyboard.press("Enter")
    expect(theirs.get_by_text("There is no argument “copys”")).to_be_visible()
    theirs.get_by_label("When").fill("copies > 100")
    theirs.get_by_role("button", name="Preview, then save").click()
    expect(theirs.get_by_role("row", name="copies: 777")).to_contain_text("Asks 2 people")
    assert_accessible(theirs)
    theirs.get_by_role("button", name="Save these rules").click()
    expect(theirs.get_by_text("The rules are saved")).to_be_visible()

    try:
        [approval], before = ask("b", copies=500), office.effects()
        for page in pair:
            page.goto("/admin/approvals/")
            page.get_by_role("button", name="Edit").click()
        mine.get_by_label("copies").fill("40")
        admin.decide(approval, "approve")
        expect(on(mine, approval)).to_contain_text("1 of 2 approvals admin")
        expect(theirs.get_by_text("You have approved this already")).to_be_visible()

        theirs.get_by_role("button", name="Edit").click()
        theirs.get_by_label("copies").fill("300")
        theirs.get_by_role("button", name="Approve with these changes").click()
        expect(mine.get_by_text("This approval has changed")).to_be_visible()
        mine.get_by_role("button", name="Approve with these changes").click()
        expect(on(mine, approval).get_by_role("alert")).to_contain_text("Someone has edited")
        expect(mine.get_by_label("copies")).to_have_value("40")
        assert office.effects() == before

        mine.get_by_role("button", name="Discard my text").click()
        mine.get_by_role("button", name="Approve", exact=True).click()
        office.api().until(approval["task"], "succeeded")
        assert [effect["copies"] for effect in office.effects()[len(before) :]] == [300]
    finally:
        admin.put(f"tools/{tool['id']}/rules/", json={"rules": []})


def test_a_bulk_decision_covers_the_rows_listed_and_says_what_it_left_out(office, ask, sign_in):
    page, (first, second, third) = sign_in(office, "operator"), ask("a", "b", "c")
    page.goto("/admin/approvals/")
    page.keyboard.type("jxjxjxb")
    expect(page.get_by_role("button", name="Approve 3")).to_be_visible()
    assert_accessible(page)
    page.get_by_label(f"#{third['id']}").uncheck()
    [late] = ask("d")
    office.api("admin").decide(second, "reject")
    page.get_by_role("button", name="Approve 2").click()

    expect(page.get_by_text(f"Left out #{second['id']}.")).to_contain_text("rejected by admin")
    found = [status(office, approval) for approval in (first, second, third, late)]
    assert found == ["approved", "rejected", "pending", "pending"]
