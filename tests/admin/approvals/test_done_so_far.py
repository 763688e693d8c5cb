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


def test_earlier_calls_have_the_words_and_icons_that_steps_give_them(client, desk, operator):
    approval = desk.approval(amount=1)
    approval.task.calls.create(key="a", kind="tool", name="write_file", risk="read", status="done")
    approval.task.calls.create(key="b", kind="tool", name="task", risk="read", status="suspended")
    client.force_login(operator)
    so_far = client.get(f"/admin/approvals/{approval.pk}/").text.split('class="so-far"')[1].split("</dd>")[0]
    assert so_far.count(">build</span>") == 2
    assert ">Waiting<" in so_far
