"""Stepping through, running again, forking and comparing, in Chromium."""

import json
import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.harness.browser import HOSTILE_TEXT, assert_accessible
from tests.harness.model import call
from tests.harness.scene import node_start, paid_claim

pytestmark = pytest.mark.slow


def opened_task(page, other_than):
    page.wait_for_url(lambda url: other_than["id"] not in url)
    return page.url.split("/")[-2]


def lit(page, selector, name):
    return page.locator(f"#graph {selector}").evaluate_all(f"all => all.map(one => one.dataset.{name})")


def test_a_task_is_stepped_through_by_keys_scrubber_link_and_play(scene, sign_in):
    task = paid_claim(scene)
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/")
    page.locator(".step.tool summary").first.click()
    assert_accessible(page)
    page.get_by_role("link", name="Step through", exact=True).click()
    current, panel = page.locator("#waterfall [aria-current] b"), page.locator("#step")
    expect(current).to_have_text("check")
    expect(panel.locator(".changes")).to_have_text(re.compile(r"^\s*trail\[0\]\s*noted\s*$"))

    for _ in range(4):
        page.keyboard.press("ArrowRight")
    expect(current).to_have_text("refund")
    expect(panel).to_contain_text(re.compile(r"Approved\s+by operator"))
    expect(panel.locator(".changes ins")).to_have_text("refunded 10")
    assert lit(page, ".current", "node") == ["pay"]
    assert sorted(lit(page, ".taken", "edge")) == [
        '["__start__","check"]',
        '["check","prepare"]',
        '["prepare","pay"]',
    ]
    assert "decline" in lit(page, ".vertex:not(.visited)", "node")
    assert_accessible(page)

    page.wait_for_url(f"**?step={panel.locator('[data-shows-step]').get_attribute('data-shows-step')}")
    page.reload()
    expect(current).to_have_text("refund")
    page.get_by_role("slider").fill("4")
    expect(current).to_have_text("prepare")
    assert len(lit(page, ".taken", "edge")) == 2
    page.get_by_role("slider").fill("6")
    page.keyboard.press("Space")
    expect(current).to_have_text("Succeeded")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    assert lit(page, ".current", "node") == ["__end__"]


def test_the_player_follows_a_task_and_shows_its_prompts_as_text(scene, sign_in):
    task = scene.start("agent", call("refund", key=scene.key, amount=5), HOSTILE_TEXT)
    scene.api.pending(task)
    page = sign_in(scene.stack, "viewer")
    page.goto(f"/admin/tasks/{task['id']}/play/")
    expect(page.locator("#step .prompt-messages")).to_contain_text(scene.prompt)
    scene.decide(task)
    expect(page.locator("#waterfall a").last).to_contain_text("Succeeded")
    expect(page.locator("#position")).to_contain_text("Step 2 of")
    page.locator("#waterfall .model").last.click()
    expect(page.locator("#step .changes")).to_contain_text("<img src=x")
    page.get_by_text("The whole state").click()
    expect(page.locator("#step .raw").last).to_contain_text("refunded 5")
    assert (page.evaluate("window.ran"), page.locator("#content img").count()) == (None, 0)
    expect(page.get_by_text(re.compile("Fork from here|Replay"))).to_have_count(0)


def test_a_long_task_keeps_few_rows_in_the_page_and_reaches_them_all(scene, sign_in):
    with scene.setting("agent", "endless", budget_steps=100):
        task = scene.api.until(scene.start("endless"))
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/play/")
    rows = page.locator("#waterfall a")
    rows.nth(2).click()
    page.keyboard.press("End")
    expect(page.locator("#position")).to_have_text("Step 102 of 102")
    expect(page.locator("#waterfall [aria-current]")).to_be_in_viewport()
    assert rows.count() < 50
    page.locator("#waterfall").evaluate("list => list.scrollTop = 0")
    expect(rows.first).to_contain_text("Queued")


def test_a_replay_says_that_it_matches_or_where_it_first_differs(scene, sign_in):
    task = scene.start("changing")
    scene.answer(task)
    page = sign_in(scene.stack, "operator")
    for change, said in [(None, "It matches the original."), ("route", "goes to the step “other”")]:
        if change:
            scene.release(f"{scene.key}-{change}")
        page.goto(f"/admin/tasks/{task['id']}/")
        page.get_by_role("button", name="Replay").click()
        expect(page.locator("#first-difference")).to_contain_text(said)
        expect(page.locator(".step.tool")).to_contain_text("Replayed")
    assert_accessible(page)
    page.get_by_role("link", name="Compare with it").click()
    expect(page.locator("#first")).to_contain_text("usual")
    assert scene.done() == ["lookup"]


def test_a_fork_takes_an_edit_and_is_compared_with_its_original(scene, sign_in):
    task = paid_claim(scene)
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/play/?step={node_start(scene, task, 'pay')}")
    page.get_by_role("link", name="Fork from here").click()
    expect(page.locator("#performed")).to_be_hidden()
    page.get_by_label("amount").fill("three")
    page.get_by_role("button", name="Fork in shadow").click()
    expect(page.locator("#fork").get_by_role("alert")).to_contain_text("amount is not valid JSON")
    page.get_by_label("amount").fill("3")
    page.get_by_role("button", name="Fork in shadow").click()
    expect(page.locator("#rerun")).to_contain_text(re.compile(r"Edited state:\s*amount\s*3\s"))
    expect(page.locator("#first-difference")).to_contain_text("“refund” differs in its arguments")
    expect(page.locator(".step.tool")).to_contain_text("Not performed")
    page.get_by_role("link", name="Compare with it").click()
    expect(page.locator("#first .changes li").first).to_have_text(re.compile(r"arguments.amount\s+10\s+3"))
    expect(page.locator("#aligned").get_by_text("Before the fork")).to_have_count(2)
    differing, same = (page.locator(rows).first.bounding_box() for rows in ("#first", "#aligned .same"))
    assert differing["width"] == same["width"]
    assert_accessible(page)
    assert scene.amounts() == [10]


def test_a_live_fork_warns_of_what_was_performed_and_takes_an_edited_message(scene, sign_in):
    task = scene.start("agent", call("note", key=scene.key), "Noted.")
    scene.answer(task)
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/fork/")
    reworded = scene.model.script(call("note", key=scene.key), "Again.")
    page.get_by_label("1. user").fill(reworded)
    page.get_by_role("radio", name="Live").check()
    expect(page.locator("#performed")).to_contain_text(f'note(key="{scene.key}")')
    assert_accessible(page)
    page.get_by_role("button", name="Fork live").click()
    fork = opened_task(page, other_than=task)
    expect(page.locator("#rerun")).to_contain_text("Live fork.")
    assert "already performed this very action" in scene.api.pending(fork)[0]["reason"]
    sent = scene.model.requests(reworded)[0]["messages"]
    assert [message["content"] for message in sent if message["role"] == "user"] == [reworded]
    expect(page.locator("#thread")).to_contain_text(reworded)
    expect(page.locator("#thread")).not_to_contain_text(scene.prompt)
    (approval,) = scene.api.pending(fork)
    for other in scene.api.all("approvals/", status="pending"):  # Home lists only the first few.
        if other["id"] != approval["id"]:
            scene.api.post(f"tasks/{other['task']}/cancel/")
    page.goto("/admin/")
    expect(page.locator(f"#todo-{approval['id']}")).to_contain_text("Live fork")
    page.locator(f"#todo-{approval['id']} a").click()
    expect(page.get_by_text("This is a live fork.")).to_be_visible()
    expect(page.locator("body")).to_contain_text(reworded)
    expect(page.locator("body")).not_to_contain_text(scene.prompt)
    scene.api.post(f"tasks/{fork}/cancel/")


def test_a_task_is_started_in_shadow_and_its_thread_stays_there(scene, sign_in):
    page = sign_in(scene.stack, "requester")
    page.goto("/admin/start/?agent=agent")
    note = call("note", key=scene.key)
    page.get_by_label("Request").fill(scene.model.script(note, "First.", note, "Second."))
    page.get_by_label("Shadow").check()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#answer")).to_contain_text("First.")
    page.get_by_label("Next message").fill("Once more")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#answer")).to_contain_text("Second.")
    expect(page.locator("#rerun")).to_contain_text("Shadow task.")
    assert scene.done() == []

    first_turn = page.get_by_role("link", name="See its steps").get_attribute("href")
    page.get_by_role("link", name="Compare").click()
    for pasted, said in [("nonsense", "names no task"), (first_turn, "First difference")]:
        page.get_by_label("id or link").fill(pasted)
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#content")).to_contain_text(said)


@pytest.mark.parametrize(("width", "more_nodes"), [(1280, 0), (1280, 4), (1280, 30), (390, 4)])
def test_the_whole_graph_shows(scene, sign_in, width, more_nodes):
    task = paid_claim(scene)
    outline = json.loads(scene.stack.query("SELECT outline FROM console_agent WHERE name = 'claim'")[0][0])
    chain = ["pay", *(f"write_the_report_{n}" for n in range(more_nodes))]
    outline["edges"] += [[*pair, True] for pair in pairwise(chain)]
    page = sign_in(scene.stack, "operator", viewport={"width": width, "height": 800})
    with scene.setting("agent", "claim", outline=json.dumps(outline)):
        page.goto(f"/admin/tasks/{task['id']}/play/")
    expect(page.locator(".vertex.current")).to_be_visible()
    overflow = "box => [box.scrollWidth - box.clientWidth, box.scrollHeight - box.clientHeight]"
    assert page.locator("#graph").evaluate(overflow) == [0, 0]
    expect(page.locator("#graph")).to_be_in_viewport(ratio=1)
    expect(page.locator("#zoom")).to_be_visible(visible=more_nodes == 30)
    if more_nodes == 30:
        page.get_by_role("button", name="Enlarge the graph").click()
        assert page.locator(".vertex.current").bounding_box()["height"] >= 28
        expect(page.locator(".vertex.current")).to_be_in_viewport()
