import re
import threading

import pytest
from playwright.sync_api import expect

from tests.harness.browser import HOSTILE_TEXT
from tests.harness.model import Raw, Reply, call, chunk


def open_task(page, task):
    page.goto(f"/admin/tasks/{task['id']}/")
    return page


def test_text_streams_in_and_the_step_then_shows_its_prompt_and_reply(office, model, sign_in):
    page, begin, finish = sign_in(office, "operator"), threading.Event(), threading.Event()

    def words():
        begin.wait(60)
        yield chunk({"role": "assistant", "content": "Dear 🫖 "})
        yield chunk({"content": "customer"})
        finish.wait(60)
        yield chunk({"content": ", hello."}, finish_reason="stop")
        yield "data: [DONE]\n\n"

    prompt = model.script(Raw(words()))
    with page.expect_websocket(lambda socket: "/ws/tasks/" in socket.url):
        open_task(page, office.api().submit("mailer", prompt))
    step = page.locator(".step.model")
    step.locator("summary").first.click()
    step.get_by_text("2 messages").click()
    expect(step).to_contain_text("You write mail.")
    begin.set()
    expect(page.locator("[data-stream]")).to_have_text("Dear 🫖 customer")
    expect(page.locator("#current-node")).to_have_text("model")

    finish.set()
    expect(page.locator("#answer")).to_contain_text("Dear 🫖 customer, hello.")
    expect(step.get_by_text("Latency")).to_be_visible()
    expect(step.get_by_text("You write mail.")).to_be_visible()
    expect(page.locator("[data-stream]")).to_have_count(0)


@pytest.mark.slow
def test_the_page_says_when_it_is_cut_off_and_then_catches_up(office, model, sign_in):
    api, hold = office.api(), threading.Event()
    mail = call("send_mail", to="a@example.com", body="Hi")
    task = api.submit("mailer", model.script(Reply(calls=[mail], hold=hold), "Sent."))
    page = open_task(sign_in(office, "operator"), task)
    page.locator(".step.node summary").first.click()
    expect(page.locator(".step.node .step-details").first).to_have_attribute(
        "data-version", re.compile(r"\d")
    )
    page.get_by_label("Next message").fill("Half a thou")

    page.context.set_offline(True)
    expect(page.locator("#disconnected")).to_be_visible()
    hold.set()
    api.decide(api.pending(task)[0], "approve")
    api.until(task, "succeeded")
    expect(page.locator("#task-state")).to_have_text("Running")

    page.context.set_offline(False)
    expect(page.locator("#answer")).to_contain_text("Sent.")
    expect(page.locator("#disconnected")).to_be_hidden()
    expect(page.locator(".step.note").last).to_contain_text("Succeeded")
    expect(page.get_by_label("Next message")).to_have_value("Half a thou")
    expect(page.locator(".step.node").first.get_by_text("Changed keys")).to_be_visible()
    caught_up = page.locator(".step").evaluate_all("steps => steps.map(step => step.id)")
    page.reload()
    expect(page.locator(".step")).to_have_count(len(caught_up))
    assert page.locator(".step").evaluate_all("steps => steps.map(step => step.id)") == caught_up


@pytest.mark.slow
def test_a_half_typed_edit_outlives_a_restart_of_the_server(office, model, sign_in):
    task = office.api().submit("mailer", model.script(call("send_mail", to="a", body="Hi"), "Sent."))
    page = open_task(sign_in(office, "operator"), task)
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("body").fill("After the restart")
    office.stop()
    expect(page.locator("#disconnected")).to_be_visible()
    page.get_by_role("button", name="Approve with these changes").click()
    expect(page.get_by_role("article").get_by_role("alert")).to_contain_text("did not answer")

    office.start()
    expect(page.locator("#disconnected")).to_be_hidden()
    page.get_by_role("button", name="Approve with these changes").click()
    expect(page.locator("#task-state")).to_have_text("Succeeded")
    assert office.effects()[-1]["body"] == "After the restart"


@pytest.mark.slow
def test_hostile_text_stays_text_on_every_page(office, model, sign_in):
    api, page, loaded = office.api(), sign_in(office, "admin"), []
    page.on(
        "request", lambda request: request.url.endswith(("/x", "/loaded", ".png")) and loaded.append(request)
    )

    def stays_text(path):
        page.goto(path)
        expect(page.locator("#content")).to_contain_text("<img src=x")
        page.locator("#content details").evaluate_all("all => all.forEach(one => one.open = true)")
        page.wait_for_load_state("networkidle")
        assert page.locator("#main :is(img, [hx-get], [x-init*=ran], [href^=javascript])").count() == 0
        assert (page.evaluate("window.ran"), loaded) == (None, [])

    prompt = model.script(
        Reply(text=HOSTILE_TEXT, calls=[call("send_mail", to=HOSTILE_TEXT, body=HOSTILE_TEXT)]), HOSTILE_TEXT
    )
    task = api.submit("mailer", f"{HOSTILE_TEXT} {prompt}")
    [approval] = api.pending(task)
    api.put("level/", json={"level": "L2", "reason": HOSTILE_TEXT})
    for path in ("", "tasks/", "approvals/", "console/levelchange/"):
        stays_text(f"/admin/{path}")
    api.decide(approval, "approve", message=HOSTILE_TEXT)
    api.until(task, "succeeded")
    api.set_level("L1")
    api.submit("mailer", HOSTILE_TEXT)
    for path in (f"tasks/{task['id']}/", f"approvals/{approval['id']}/", "manual/", "console/auditentry/"):
        stays_text(f"/admin/{path}")


@pytest.mark.slow
def test_an_operator_pauses_resumes_and_cancels(office, sign_in):
    page = open_task(sign_in(office, "operator"), office.api().submit("asker", {"topic": "tea", "pages": 1}))
    expect(page.locator("#task-state")).to_have_text("Waiting")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#task-status")).to_contain_text("Paused by operator.")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#task-state")).to_have_text("Waiting")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel task").click()
    expect(page.locator("#task-status")).to_contain_text("Cancelled by operator.")
    expect(page.get_by_role("article")).to_have_count(0)


@pytest.mark.slow
def test_only_the_requester_continues_a_thread(office, model, sign_in):
    task = office.api("requester").submit("mailer", model.script("First answer.", "Second answer."))
    other = open_task(sign_in(office, "operator"), task)
    expect(other.locator("#thread")).to_contain_text("Only requester can continue this thread.")
    page = open_task(sign_in(office, "requester"), task)
    page.get_by_label("Next message").fill("And then?")
    page.get_by_label("Next message").press("Control+Enter")
    expect(page.locator("#answer")).to_contain_text("Second answer.")
    expect(page.locator("#earlier")).to_contain_text("First answer.")
    expect(other.get_by_role("link", name="Next in this thread: And then?")).to_be_visible()


@pytest.mark.slow
def test_a_graph_without_messages_is_started_with_json(office, sign_in):
    page = sign_in(office, "requester")
    page.get_by_label("Agent", exact=True).select_option("asker")
    page.get_by_label("Send as JSON").check()
    expect(page.get_by_text("takes a JSON object").locator("visible=true")).to_contain_text("pages (integer")
    page.get_by_label("Request").fill('{"topic": "tea", "pages": "two"}')
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#start").get_by_role("alert")).to_contain_text("“pages” must be a whole number")
    expect(page.get_by_label("Request")).to_have_value('{"topic": "tea", "pages": "two"}')
    page.get_by_text("More settings").click()
    page.set_viewport_size({"width": 1280, "height": 400})
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#start").get_by_role("alert")).to_be_in_viewport()
    page.get_by_label("Request").fill('{"topic": "tea", "pages": 2}')
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("article")).to_contain_text("An operator decides this.")


@pytest.mark.slow
def test_times_are_in_the_viewers_zone(office, sign_in):
    office.api().set_level("L3")
    page = sign_in(office, "viewer", timezone_id="Asia/Kathmandu")
    page.goto("/admin/console/levelchange/")
    time = page.locator("#result_list time").first
    minute = (int(time.get_attribute("datetime")[14:16]) + 45) % 60
    expect(time).to_contain_text(f":{minute:02}:")


@pytest.mark.slow
def test_a_manual_task_stops_blaming_the_level_once_that_is_raised(office, sign_in):
    office.api().set_level("L1")
    task = office.api().submit("mailer", "By hand")
    pages = open_task(sign_in(office, "operator"), task), sign_in(office, "admin")
    pages[1].goto("/admin/manual/")
    for page in pages:
        page.get_by_label("Your answer").fill("Half a thou")
        page.get_by_role("button", name="Hand back to the agent").click()
        expect(page.get_by_text("Raise the level first")).to_be_visible()
    office.api().set_level("L3")
    for page in pages:
        expect(page.locator("#content")).to_contain_text("The level has been raised since")
        expect(page.get_by_text("is L1")).to_have_count(0)
        expect(page.get_by_label("Your answer")).to_have_value("Half a thou")
