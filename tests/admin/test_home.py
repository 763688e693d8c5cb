import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.harness.caller import csv_rows
from tests.harness.model import call

pytestmark = pytest.mark.slow


def serious(page):
    violations = Axe().run(page).response["violations"]
    return [
        (one["id"], one["nodes"][0]["html"]) for one in violations if one["impact"] in ("serious", "critical")
    ]


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.path().read_bytes()


def test_an_operator_watches_the_dashboard_finds_a_task_and_exports_it(scene, sign_in):
    page = sign_in(scene.stack, "operator", timezone_id="Asia/Shanghai")
    page.get_by_text("Every period, as a table").click()

    task = scene.start("agent", call("refund", key=scene.key, amount=5), f"已退款 {scene.key}")
    expect(page.locator("#now-waiting dd")).not_to_have_text("0")
    expect(page.locator("#needs-a-person .todo")).to_be_visible()
    scene.decide(task)
    task = scene.api.until(task, "succeeded")
    scene.api.put("level/", json={"level": "L2", "reason": scene.key})

    expect(page.locator("#level-changes")).to_contain_text(scene.key)
    expect(page.locator("#chart-latency .mark").last).to_have_text("L2")
    expect(page.locator("#chart-success .headline")).to_contain_text("%")
    expect(page.locator("#chart-decision path.fill-main")).to_have_attribute("d", re.compile("^M"))
    expect(page.locator("#periods tbody tr:visible")).to_have_count(24)
    page.locator("#chart-tokens .plot").hover(position={"x": 1, "y": 50})
    expect(page.locator("#readout")).to_contain_text(re.compile(r"^0 · .*:00:00"))
    assert serious(page) == []
    page.locator("[data-theme]").click()
    expect(page.locator("html")).to_have_class(re.compile("dark"))
    assert serious(page) == []

    page.get_by_role("link", name="Tasks", exact=True).click()
    page.get_by_role("searchbox").fill(f"退款 {scene.key}")
    page.get_by_text("More filters").click()
    page.get_by_label("From").fill("2020-03-01T08:00")
    page.get_by_role("button", name="Filter").click()
    expect(page).to_have_url(re.compile("&since=2020-03-01T00%3A00%3A00.000Z$"))
    expect(page.get_by_label("From")).to_have_value("2020-03-01T08:00")
    assert serious(page) == []
    page.locator("#tasks td.main a").click()
    assert json.loads(downloaded(page, "Export as JSON"))["task"]["id"] == task["id"]

    page.goto("/admin/console/auditentry/?action=level.changed")
    assert scene.key in csv_rows(downloaded(page, "Export as CSV"))[0]["data"]


def test_an_operator_goes_from_home_to_a_cause_retries_some_of_it_and_exports_the_rest(scene, sign_in):
    tasks = [scene.api.submit("two_branches", f"{scene.key} {number}") for number in range(4)]
    for task in tasks:
        scene.api.until(task, "failed")
    page = sign_in(scene.stack, "operator")

    page.locator("#now-failed").click()
    page.locator(".cause", has_text=scene.key).get_by_role("link", name="Show all").click()
    expect(page.locator(".cause h2")).to_contain_text("Error · two_branches · at node charge")
    assert serious(page) == []
    page.get_by_label("Select all").uncheck()
    for task in tasks[1:]:
        page.get_by_label(task["id"][:8]).check()
    scene.release()
    assert scene.api.post(f"tasks/{tasks[1]['id']}/retry/").status_code == 200
    page.get_by_role("button", name="Retry the selected 3").click()

    expect(page.get_by_text("2 tasks are being retried.")).to_be_visible()
    expect(page.get_by_text(f"1 task was not retried: {tasks[1]['id'][:8]}.")).to_be_visible()
    assert [scene.answer(task) for task in tasks[1:]] == ["Charged."] * 3
    assert serious(page) == []
    page.goto(f"/admin/tasks/?q=lookuperror+{scene.key}")
    assert [row["id"] for row in csv_rows(downloaded(page, "Export as CSV"))] == [tasks[0]["id"]]
