from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.harness import wait_for
from tests.harness.model import call
from tests.harness.receiver import Receiver, Reply
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

# Headless Chromium has no desktop, and thinks that every page is in front.
DESKTOP = """
window.shown = [];
document.hasFocus = () => false;
window.Notification = class { static permission = "granted"; static requestPermission() {}
  constructor(title) { shown.push(title); } };
"""


@contextmanager
def receivers_removed(stack):
    try:
        yield
    finally:
        for table in ("delivery", "channel", "webhookhost"):
            stack.query(f"DELETE FROM console_{table}")


def save(page, model, **fields):
    page.goto(f"/admin/console/{model}/add/")
    for name, text in fields.items():
        page.fill(f"#id_{name}", text)
    secret = page.input_value("#id_new_secret") if model == "webhookhost" else None
    page.click("[name=_continue]")
    page.wait_for_url("**/change/")
    return secret


def test_a_stuck_receiver_holds_up_neither_a_channel_nor_a_webhook(either, sign_in, receiver):
    stack = either.stack
    with Receiver() as stuck, receivers_removed(stack):
        stuck.answer("/", Reply(held=True))
        receiver.answer("/hook", Reply(500), Reply())
        page = sign_in(stack, "admin")
        secret = save(page, "webhookhost", origin=receiver.url)
        save(page, "channel", name="a-stuck", address=f"json://{stuck.host}/?rto=60")
        save(page, "channel", name="ops", address=f"json://{receiver.host}/chat")
        page.click("#test-channel button")
        expect(page.locator("#test-channel")).to_contain_text("took the message", timeout=20_000)

        task = either.start(
            "react", call("refund", key=either.key, amount=5), "Done", webhook=f"{receiver.url}/hook"
        )
        _, notice = wait_for(
            lambda: (chat := [r for r in receiver.received if r.path == "/chat"])[1:] and chat
        )
        (approval,) = either.api.pending(task)
        assert notice.json["message"].endswith(f"/admin/approvals/{approval['id']}/")
        assert stack.mode == "production" or stack.url in notice.json["message"]
        either.decide(task)
        log = {"task": task["id"], "kind": "webhook", "status": "delivered"}
        wait_for(lambda: len(either.api.all("deliveries/", **log)) == 2)
        hooks = [Webhook(secret).verify(r.body, r.headers) for r in receiver.received if r.path == "/hook"]
        assert sorted(hook["type"] for hook in hooks) == ["task.succeeded", "task.waiting", "task.waiting"]
        assert "Done" in [hook["data"]["answer"] for hook in hooks]
        assert len(stuck.wait()) == len(either.api.all("deliveries/", status="pending")) == 1


def test_two_workers_tell_a_channel_of_a_burst_and_of_each_failure_in_it_once(
    tmp_path, env_with_graphs, receiver
):
    env = env_with_graphs("two_branches") | {"CHAT": f"json://{receiver.host}/"}
    with Stack(tmp_path, "production", env=env, workers=2) as stack:
        stack.apply({"channels": {"ops": {"url": "env:CHAT"}}}, load=False)
        api = stack.api()
        api.until(api.submit("two_branches", "alone 0"), "failed")
        assert receiver.wait()[0].json["title"] == "A task of two_branches failed"

        for task in [api.submit("two_branches", f"burst {number}") for number in range(20)]:
            api.until(task, "failed")
        stack.restart()
        assert len(api.all("deliveries/", status="pending")) == 20
        stack.query("UPDATE console_delivery SET created_at = created_at - interval '1 minute'")
        wait_for(lambda: not api.all("deliveries/", status="pending"))
        assert [each.json["title"] for each in receiver.received[1:]] == ["20 tasks failed"]


def test_an_open_page_tells_of_news_and_the_desktop_only_if_asked(scene, sign_in):
    # Or those of earlier tests would belong to the burst.
    scene.stack.query("UPDATE console_task SET ended_at = '2020-01-01 00:00:00' WHERE status = 'failed'")
    page = sign_in(scene.stack, "admin")
    page.add_init_script(DESKTOP)
    page.goto("/admin/console/delivery/")
    toasts = page.locator("#news-toasts")
    scene.api.set_level("L2")
    expect(toasts).to_contain_text("operator set the level to L2", timeout=20_000)
    assert page.evaluate("shown") == []

    page.get_by_label("Desktop notifications").click()
    expect(page.get_by_label("Desktop notifications")).to_have_attribute("aria-pressed", "true")
    task = scene.start("react", call("refund", key=scene.key, amount=5), "Done")
    wait_for(lambda: page.evaluate("shown.length"))
    scene.decide(task, "reject")
    scene.answer(task)
    with scene.setting("agent", "react", budget_model_calls=0):
        scene.api.until(scene.start("react", "Hello"), "failed")
    expect(toasts).to_contain_text("A task of react failed (Budget exceeded)", timeout=20_000)
    assert page.evaluate("shown")[:2] == [
        "react wants to run refund",
        "A task of react failed (Budget exceeded)",
    ]
    for task in [scene.api.submit("two_branches", f"{scene.key} {number}") for number in range(6)]:
        scene.api.until(task, "failed")
    expect(toasts.locator("[data-tone=bad] b")).to_have_text(["7 tasks have failed"])
    assert page.evaluate("shown")[2:] == ["Several tasks have failed"]
    assert not [
        found
        for found in Axe().run(page).response["violations"]
        if found["impact"] in ("serious", "critical")
    ]
