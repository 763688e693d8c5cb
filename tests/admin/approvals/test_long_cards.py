"""However long a card is, all of it is drawn, and its buttons and what became of it stay in view."""

import pytest
from playwright.sync_api import expect

from tests.harness.browser import UNCOVERED, assert_accessible
from tests.harness.model import call

pytestmark = pytest.mark.slow

LETTER = "".join(f"Line {number} of a long letter.\n" for number in range(200))
CLIPPED = """all => all.filter(
    one => one.scrollHeight > one.clientHeight + 2 && getComputedStyle(one).overflowY != "visible"
).length"""


@pytest.fixture
def letter(office, model):
    api = office.api()
    return api.pending(api.submit("mailer", model.script(call("send_mail", to="a", body=LETTER), "Fine.")))[0]


@pytest.mark.parametrize("size", [(1280, 800), (390, 800)])
def test_the_buttons_are_in_view_from_a_long_cards_first_line(office, sign_in, letter, size):
    page = sign_in(office, "operator", viewport={"width": size[0], "height": size[1]})
    for path in ("approvals/", f"approvals/{letter['id']}/", f"tasks/{letter['task']}/", "approvals/review/"):
        page.goto(f"/admin/{path}")
        subject = page.locator(".subject").filter(has_text="Line 199 of").first
        subject.evaluate("one => scrollBy(0, Math.max(0, one.getBoundingClientRect().top - 400))")
        for name in ("Approve", "Reject"):
            expect(page.get_by_role("button", name=name).first).to_be_in_viewport(ratio=1)
        expect(subject.get_by_text("copies")).to_be_in_viewport()
        expect(page.locator("[data-covers]")).to_have_count(0 if "review" in path else 1)
        assert subject.locator("*").evaluate_all(CLIPPED) == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0], path
        assert_accessible(page)


@pytest.mark.parametrize("path", ["approvals/", "approvals/{id}/", "tasks/{task}/"])
def test_a_card_that_is_decided_while_it_is_edited_says_by_whom_and_keeps_the_text(
    office, sign_in, letter, path
):
    page = sign_in(office, "operator", viewport={"width": 1280, "height": 600})
    page.goto(f"/admin/{path.format(**letter)}")
    card = page.locator(f"#approval-{letter['id']}")
    card.get_by_role("button", name="Edit").click()
    card.get_by_label("to", exact=True).fill("someone else")
    office.api("admin").decide(letter, "reject", message="Sent by post.")

    notice = card.get_by_role("status").filter(has_text="no longer pending")
    expect(notice).to_contain_text("Rejected by admin")
    expect(notice.get_by_text("Sent by post.")).to_be_in_viewport()
    expect(card.get_by_role("button", name="Approve with these changes")).to_be_disabled()
    expect(card.get_by_label("to", exact=True)).to_have_value("someone else")
    assert_accessible(page)


@pytest.mark.parametrize("path", ["approvals/", "approvals/{id}/", "tasks/{task}/"])
def test_a_card_that_is_decided_while_it_is_read_says_by_whom(office, sign_in, letter, path):
    page = sign_in(office, "operator")
    page.goto(f"/admin/{path.format(**letter)}")
    page.get_by_role("button", name="Approve").scroll_into_view_if_needed()
    page.mouse.wheel(0, 1500)
    page.wait_for_function("() => scrollY > 1000")
    office.api("admin").decide(letter, "reject")
    expect(page.locator("[data-card] p").filter(has_text="Rejected by admin")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)


def test_on_a_phone_one_row_of_buttons_sticks_and_only_below_the_first_arguments(office, sign_in, letter):
    page = sign_in(office, "operator", viewport={"width": 390, "height": 800})
    page.goto(f"/admin/approvals/{letter['id']}/")
    approve, scope = page.get_by_role("button", name="Approve"), page.get_by_label("Applies to")
    expect(approve).to_be_in_viewport(ratio=1)
    assert page.locator(".sticky-foot").bounding_box()["y"] > 800 - 60
    scope.select_option("task")  # What Approve will do must then be in sight.
    expect(scope).to_be_in_viewport(ratio=1)

    page.set_viewport_size({"width": 390, "height": int(page.locator(".subject").bounding_box()["y"]) + 60})
    page.evaluate("scrollTo(0, 0)")
    expect(approve).not_to_be_in_viewport()


@pytest.mark.parametrize("width", [1280, 390])
def test_the_title_and_the_first_box_are_in_view_while_a_long_card_is_edited(office, sign_in, letter, width):
    page = sign_in(office, "operator", viewport={"width": width, "height": 800})
    page.goto(f"/admin/approvals/{letter['id']}/")
    page.get_by_role("button", name="Edit").click()
    assert page.locator(".card h2").evaluate(UNCOVERED)
    assert page.get_by_label("to", exact=True).evaluate(UNCOVERED)


def test_a_bulk_review_says_at_once_what_someone_else_has_decided(office, sign_in, letter, model):
    api = office.api()
    [other] = api.pending(api.submit("mailer", model.script(call("send_mail", to="b", body="Hi"), "Fine.")))
    page = sign_in(office, "operator")
    page.goto("/admin/approvals/review/")
    office.api("admin").decide(letter, "reject")
    expect(page.locator(".reviewed > li").first).to_contain_text("Rejected by admin")
    expect(page.get_by_text("have been unticked")).to_be_in_viewport()
    for _ in range(2):
        page.get_by_label("Select all").click()
    expect(page.locator("[name=card]:checked")).to_have_value(f"{other['id']}:0")
    assert_accessible(page)
    page.get_by_role("button", name="Approve 1").click()
    expect(page.get_by_text("Approved: 1.")).to_be_visible()
