"""A form that is sent twice takes effect once."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from console.models import ApiToken, AuditEntry, LevelChange, SentForm
from tests.harness import PASSWORD, wait_for
from tests.harness.model import call
from tests.harness.scene import Scene, class_tools


@pytest.fixture
def refunds(embedded, model):
    """Refunds are paid unasked, so each task shows as one."""
    scene = Scene(class_tools(embedded), model)
    with scene.setting("toolrule", "refund", risk="write"):
        yield scene


def tasks_asking(stack, text):
    return stack.query("SELECT status FROM console_task WHERE title = %s", [text])


def paid(scene, text):
    wait_for(lambda: set(tasks_asking(scene.stack, text)) == {("succeeded",)}, what="the tasks to end")
    return scene.amounts()


def wait_to_leave(page, url):
    """The answer to a second press may restart the navigation, which `wait_for_url` takes for an error."""
    expect(page).not_to_have_url(url)
    page.wait_for_load_state()


def press_twice(page, field, text):
    """The second press comes after the server has answered the first, while the next page is loading."""
    page.fill(field, text)
    before = page.url
    page.evaluate(
        """field => navigation.addEventListener("navigate", () => setTimeout(() => {
            const press = new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true });
            document.querySelector(field).dispatchEvent(press);
        }), { once: true })""",
        field,
    )
    page.press(field, "Control+Enter")
    wait_to_leave(page, before)


@pytest.mark.slow
def test_ctrl_enter_twice_pays_one_refund_and_the_same_text_can_be_sent_again(refunds, model, sign_in):
    text = model.script(*[call("refund", key=refunds.key, amount=5), "Refunded."] * 4)
    page = sign_in(refunds.stack, "operator")
    page.goto("/admin/start/?agent=agent")
    press_twice(page, "#start-input", text)
    assert paid(refunds, text) == [5]

    press_twice(page, "#next-message textarea", text)
    assert paid(refunds, text) == [5, 5]

    page.goto("/admin/start/?agent=agent")
    page.fill("#start-input", text)
    before = page.url
    for _ in range(2):
        page.keyboard.press("Control+Enter")
    wait_to_leave(page, before)
    assert "/tasks/" in page.url
    assert paid(refunds, text) == [5, 5, 5]


@pytest.mark.slow
def test_a_retry_after_a_lost_answer_opens_the_first_task(refunds, model, sign_in):
    text = model.script(call("refund", key=refunds.key, amount=5), "Refunded.")
    page = sign_in(refunds.stack, "operator")
    page.route("**/start/submit/", lambda route: (route.fetch(), route.abort()), times=1)
    page.goto("/admin/start/?agent=agent")
    page.fill("#start-input", text)
    page.press("#start-input", "Control+Enter")
    expect(page.locator("#start [data-error]")).to_contain_text("did not answer")
    page.press("#start-input", "Control+Enter")
    page.wait_for_url("**/tasks/**")
    assert paid(refunds, text) == [5]
    expect(page.get_by_text("not done again")).to_be_visible()


def test_a_form_that_stays_open_takes_no_second_press_but_can_be_used_again(embedded, sign_in):
    page, name = sign_in(embedded, "requester"), uuid.uuid4().hex
    page.goto("/admin/tokens/")
    ((last,),) = embedded.query("SELECT max(id) FROM console_apitoken")
    for _ in range(2):
        page.fill("#token-name", name)
        page.press("#token-name", "Enter")
        page.wait_for_function("!document.getElementById('token-name').value")
        page.keyboard.press("Enter")
        expect(page.locator("[aria-busy]")).to_have_count(0)
    assert embedded.query("SELECT name FROM console_apitoken WHERE id > %s", [last]) == [(name,)] * 2


def test_requests_that_arrive_together_start_one_task(stack, model):
    text, csrf = model.script("Hello."), {"csrfmiddlewaretoken": "a" * 32}
    form = {"agent": "agent", "input": text, "idempotency_key": uuid.uuid4().hex, **csrf}
    with httpx.Client(base_url=stack.url, trust_env=False, cookies={"csrftoken": "a" * 32}) as browser:
        session = browser.post("/admin/login/", data={"username": "operator", "password": PASSWORD, **csrf})
        browser.cookies = {"csrftoken": "a" * 32, "sessionid": session.cookies["sessionid"]}
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda _: browser.post("/admin/start/submit/", data=form), range(8)))
    assert len({answer.json()["go_to"] for answer in answers}) == 1
    assert len(tasks_asking(stack, text)) == 1


def sent_twice(client, path, **fields):
    form = {**fields, "idempotency_key": uuid.uuid4().hex}
    return client.post(path, form), client.post(path, form), form


def test_a_token_is_issued_once_and_its_text_is_not_kept(client, requester):
    client.force_login(requester)
    first, second, _ = sent_twice(client, "/admin/tokens/create/", name="cron")
    assert (ApiToken.objects.count(), second.json()["reveal"]) == (1, "")
    assert "not done again" in second.json()["notice"]
    assert first.json()["reveal"] not in str([*SentForm.objects.values()])


def test_a_refusal_leaves_the_key_unused_and_a_used_key_takes_no_other_content(client, operator, agent):
    client.force_login(operator)
    refused, _, form = sent_twice(client, "/admin/level/", level="L2", reason="")
    assert refused.status_code == 400
    assert client.post("/admin/level/", form | {"reason": "A drill"}).status_code == 200
    changed = client.post("/admin/level/", form | {"reason": "A drill", "level": "L1"})
    assert (changed.status_code, changed.json()["field"]) == (400, "idempotency_key")
    assert [change.level for change in LevelChange.objects.all()] == ["L2"]


def test_a_key_is_its_senders_own(client, operator, requester):
    for user in (operator, requester):
        client.force_login(user)
        client.post("/admin/tokens/create/", {"idempotency_key": "the same"})
    assert ApiToken.objects.count() == 2


def test_a_form_of_settings_adds_one_row(client, admin):
    client.force_login(admin)
    path = "/admin/auth/group/add/"
    refused, _, form = sent_twice(client, path, name="")
    assert refused.status_code == 200
    first, second = (client.post(path, form | {"name": "night"}, follow=True) for _ in range(2))
    assert first.redirect_chain == second.redirect_chain != []
    assert "not done again" in second.text
    assert "before you changed it" in client.post(path, form | {"name": "day"}).text
    assert [entry.subject for entry in AuditEntry.objects.filter(action="group.added")] == ["night"]
