"""What a card says of the task's earlier calls, in Chromium."""

from playwright.sync_api import expect

from tests.harness.model import call


def test_an_action_that_was_refused_is_not_shown_as_done(scene, sign_in):
    task = scene.start("direct", call("declined", key=scene.key), call("refund", key=scene.key, amount=1))
    scene.decide(task)
    (approval,) = scene.api.pending(task)
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/approvals/{approval['id']}/")
    earlier = page.locator(".so-far summary")
    expect(earlier).to_contain_text("declined")
    expect(earlier.locator(".tone-bad")).to_have_text("Failed")
    scene.api.post(f"tasks/{task['id']}/cancel/")
