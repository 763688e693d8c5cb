"""The pages of real requests, commands, writes and functions. tests/admin/agents/test_touches.py has the details."""

from playwright.sync_api import expect

from tests.effects.kinds import POST, WRITES
from tests.harness.browser import assert_accessible, go_to


def test_an_admin_reads_a_request_answers_it_and_lets_small_ones_through(trial, sign_in):
    task = trial.submit("by_requests", path="/refunds")
    (approval,) = trial.api.pending(task)
    page = sign_in(trial.stack, "admin")
    page.goto(f"/admin/tasks/{task['id']}/")
    expect(page.locator(".step.tool summary").first).to_contain_text(
        f"{POST} /{trial.key}/refunds · amount: 5"
    )
    page.goto(f"/admin/approvals/{approval['id']}/")
    expect(page.locator(".card h2")).to_have_text(f"acts wants to send {POST}")
    expect(page.locator(".subject dt")).to_have_text(["Address", "Body", "amount"])
    page.get_by_role("button", name="Respond").click()
    page.get_by_label("The body of the response").fill('{"refund": 7}')
    page.get_by_role("button", name="Send the response").click()
    assert (trial.said(task), trial.count(task)) == ('{"refund": 7}', 0)

    go_to(page, "Agents")
    page.get_by_role("link", name="acts", exact=True).click()
    expect(page.locator("#touched")).to_contain_text(POST)
    assert_accessible(page)
    page.get_by_role("radiogroup", name=f"acts: {POST}").get_by_label("Risky").check()
    page.locator("[name=_continue]").click()
    page.locator("#rules-direct").get_by_role("link", name=POST).click()
    page.get_by_role("link", name="Rules on arguments").click()
    page.get_by_role("button", name="Add a rule").click()
    page.get_by_label("When").fill('endswith(path, "/refunds") and body["amount"] <= 50')
    page.get_by_label("The call").select_option("run")
    page.get_by_role("button", name="Preview, then save").click()
    expect(page.locator("#preview")).to_contain_text("/refunds · amount: 5")
    page.get_by_role("button", name="Save these rules").click()
    expect(page.get_by_text("The rules are saved")).to_be_visible()
    assert trial.said(trial.submit("by_requests", path="/refunds")) == "done"
    large = trial.submit("by_requests", path="/refunds", send={"json": {"amount": 51}})
    assert trial.decide(large, "reject")["via"] == "http"


def test_a_replay_of_a_node_that_writes_compares_as_the_same(trial):
    task, _ = trial.approve_all(trial.submit("posts_then_writes"))
    replay = trial.api.until(trial.api.replay(task), "succeeded")
    assert trial.api.get(f"tasks/{task['id']}/compare/{replay['id']}/").json()["first_difference"] is None


def test_a_write_that_stops_a_shadow_task_is_a_step(trial, sign_in):
    task = trial.api.until(trial.submit(next(iter(WRITES)), mode="shadow"), "failed")
    page = sign_in(trial.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/")
    expect(page.locator(".step.tool > details > summary")).to_contain_text("Writes of act")
    expect(page.locator(".step.tool")).to_contain_text("Not performed")
    assert trial.api.post(f"tasks/{task['id']}/retry/").status_code == 200
    assert "must perform nothing" in trial.api.until(task, "failed")["stop_detail"]
    assert trial.count(task) == 0
