"""The tree of steps, of real graphs, in Chromium."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.harness.browser import assert_accessible
from tests.harness.model import Failure, Reply, call

pytestmark = pytest.mark.slow

SHAPE = """rows => rows.map(row => [
    row.id, row.parentElement.parentElement.id, row.querySelector("summary, p").textContent
])"""


def open_task(page, task):
    page.goto(f"/admin/tasks/{task['id']}/")
    return page


def line(row):
    return row.locator("> details > summary")


def assert_same_after_reload(page):
    expect(page.locator(".step.note").last).to_contain_text("Succeeded")
    live = page.locator(".step").evaluate_all(SHAPE)
    page.reload()
    expect(page.locator(".step")).to_have_count(len(live))
    assert page.locator(".step").evaluate_all(SHAPE) == live


def test_each_sub_agent_folds_with_its_own_steps_and_keeps_what_the_reader_chose(scene, sign_in):
    hold = threading.Event()
    jobs = [
        scene.model.script(
            call("lookup", key=f"{scene.key}-tea"), Reply("Tea.", usage=(1000, 200), hold=hold)
        ),
        scene.model.script(call("refund", key=scene.key, amount=5), "Paid."),
    ]
    task = scene.start("supervisor", [call("delegate", job=job) for job in jobs], "Done.")
    page = open_task(sign_in(scene.stack, "operator"), task)
    reads, pays = (page.locator(".step.tool.folds").filter(has_text=job) for job in jobs)
    expect(pays.get_by_text("classed as risky")).to_be_visible()
    expect(line(pays)).to_contain_text("Waiting")
    expect(reads.locator(".step.tool")).to_contain_text("lookup")
    expect(line(reads)).to_contain_text("Running")
    expect(reads.locator(".step.tool")).to_be_visible()
    assert_accessible(page)

    line(reads.locator(".step.tool")).click()
    line(pays).click()
    hold.set()
    scene.decide(task)
    expect(line(reads)).to_contain_text("2 model calls · 1 tool call · 1,215 tokens")
    expect(line(pays)).to_contain_text("2 model calls · 1 tool call · 30 tokens")
    expect(reads.get_by_text(f"found {scene.key}-tea")).to_be_visible()
    expect(pays.locator(".step.tool")).to_be_hidden()
    page.get_by_role("button", name="Unfold all").click()
    expect(pays.locator(".step.tool")).to_be_visible()
    expect(pays.get_by_text("classed as risky")).to_be_hidden()
    assert "›" not in page.locator("#steps").inner_text()
    assert_same_after_reload(page)


def test_subgraphs_that_one_node_runs_together_say_what_each_was_asked(either, sign_in):
    page = sign_in(either.stack, "operator")
    task = either.start("researchers_side_by_side", reply_to)
    branches = open_task(page, task).locator(".step.branch")
    expect(branches).to_have_count(3)
    assert_same_after_reload(page)
    expect(line(branches).locator("b")).to_have_text([f"Branch {number}" for number in (1, 2, 3)])
    assert sorted(branches.locator(".asked").all_text_contents()) == [
        f"{n} {either.prompt}" for n in range(3)
    ]
    for branch in branches.all():
        number = branch.locator(".asked").text_content()[0]
        expect(branch.locator("> ol > .step > details b")).to_have_text(["model", "tools", "model"])
        expect(branch.locator(".step.model").last).to_contain_text(f"Report {number}")

    page.get_by_role("link", name="Step through", exact=True).click()
    expect(page.locator("#waterfall")).to_contain_text(re.compile(r"model Branch 1 · \d script"))


def reply_to(body):
    asked, *since = body["messages"]
    return f"Report {asked['content'][0]}" if since else call("ResearchComplete")


def test_subgraphs_that_ran_one_after_another_are_not_called_branches(scene, sign_in):
    task = scene.api.until(scene.start("researchers_as_agents", "Nothing."))
    page = open_task(sign_in(scene.stack, "operator"), task)
    expect(line(page.locator(".step.branch"))).to_contain_text([f"Run {n + 1}" for n in range(5)])


def test_a_failure_inside_a_sub_agent_is_open(scene, sign_in):
    task = scene.api.until(scene.start("subgraph", Failure(401, message="The key is wrong.")), "failed")
    page = open_task(sign_in(scene.stack, "operator"), task)
    expect(page.locator("#steps .step-details:visible")).to_have_count(1)
    expect(page.locator(".folds .step.model .step-details")).to_contain_text("The key is wrong.")


@pytest.mark.parametrize("agent", ["batched", "per_call", "inbox"])
def test_a_call_that_the_graph_asked_about_is_one_step(scene, sign_in, agent):
    task = scene.start(agent, call("refund", key=scene.key, amount=5), "Done.")
    page = open_task(sign_in(scene.stack, "operator"), task)
    expect(page.locator(".step.tool")).to_contain_text("Asks a person")
    scene.decide(task, "edit", args={"key": scene.key, "amount": 3})
    expect(page.locator(".step.note").last).to_contain_text("Succeeded")
    expect(line(page.locator(".step.tool"))).to_have_text(
        re.compile("refund.*amount: 3.*operator Edited and")
    )
    line(page.locator(".step.tool")).click()
    expect(page.locator(".step.tool .facts > dt")).to_have_text(
        ["Asked", "Decision", "Verdict", "Result", "Duration"]
    )
    assert "Middleware" not in page.locator("#steps").inner_text()
    assert_same_after_reload(page)

    asked = next(event["seq"] for event in scene.api.events(task) if event["kind"] == "approval.requested")
    page.goto(f"/admin/tasks/{task['id']}/play/?step={asked}")
    expect(page.locator("#step")).to_contain_text(re.compile("Decision.*refunded 3", re.DOTALL))
    expect(page.locator("#waterfall .tool")).to_have_count(1)


def test_one_question_about_two_calls_is_a_step_for_each(scene, sign_in):
    task = scene.start("batched", [call("refund", key=scene.key, amount=n) for n in (1, 2)], "Done.")
    page = open_task(sign_in(scene.stack, "operator"), task)
    expect(line(page.locator(".step.tool"))).to_contain_text(["amount: 1", "amount: 2"])
    for approval, decision in zip(scene.api.pending(task, 2), ("reject", "approve"), strict=True):
        scene.api.decide(approval, decision)
    assert_same_after_reload(page)
    expect(line(page.locator(".step.tool"))).to_have_text(
        [re.compile("amount: 1.*Rejected"), re.compile("amount: 2.*Approved")]
    )
    expect(page.locator("#steps")).to_contain_text("Approval check, after the model")


def test_the_steps_of_a_cancelled_task_stop_with_it(scene, sign_in):
    task = scene.start("subgraph", call("refund", key=scene.key, amount=5))
    scene.api.pending(task)
    page = open_task(sign_in(scene.stack, "operator"), task)
    expect(line(page.locator(".step.folds"))).to_contain_text("Waiting")
    scene.api.post(f"tasks/{task['id']}/cancel/")
    expect(line(page.locator(".step.folds"))).to_contain_text("Stopped")
    expect(page.locator("#steps")).not_to_contain_text(re.compile("Paused|Waiting|Running"))
