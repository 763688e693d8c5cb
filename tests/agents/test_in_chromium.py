import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.harness import wait_for
from tests.harness.browser import go_to
from tests.harness.model import call

pytestmark = pytest.mark.slow


def test_an_admin_defines_an_agent_gives_it_mcp_tools_and_approves_its_action(scene, sign_in):
    page = sign_in(scene.stack, "admin")
    page.set_default_timeout(30_000)
    go_to(page, "MCP servers")
    page.get_by_label("Name", exact=True).fill("ledger")
    page.get_by_label("Address", exact=True).fill(scene.stack.archive_url)
    page.get_by_role("button", name="Add the server").click()
    expect(page.locator("tr", has_text="ledger")).to_contain_text("Connected", timeout=30_000)

    go_to(page, "Define an agent")
    page.get_by_label("Name", exact=True).fill("bookkeeper")
    page.get_by_label("ledger").check()
    assert not (found := Axe().run(page)).violations_count, found.generate_report()
    page.get_by_role("button", name="Create the agent").click()
    expect(page.locator("form [data-error]:visible")).to_contain_text("needs a role")
    page.get_by_label("Role and goal").fill("You keep the books.")
    page.get_by_role("button", name="Create the agent").click()
    page.wait_for_url("**/change/")
    find = "FROM console_toolrule r JOIN console_agent a ON a.id = agent_id WHERE a.name = 'bookkeeper'"
    ((rule,),) = wait_for(lambda: scene.stack.query(f"SELECT r.id {find} AND r.name = 'find'"))
    page.locator(f"[name=risk-{rule}][value=read]").check(force=True)
    scene.stack.api().set_level("L2")  # The page is redrawn, and must keep the choice.
    expect(page.locator("#agent-level")).to_contain_text("L2")
    page.locator("[name=_continue]").click()
    expect(page.locator(f"[name=was-risk-{rule}]")).to_have_value("read")

    page.locator("#content").get_by_role("link", name="Start a task").click()
    calls = [call("find", key=scene.key), call("confirm", key=scene.key)]
    page.locator("textarea[name=input]").fill(scene.model.script(*calls, "It is booked."))
    page.locator("textarea[name=input]").press("Control+Enter")
    page.get_by_role("button", name=re.compile("Approve$")).click()
    page.get_by_label("colour").fill("green")
    expect(page.locator("[data-settling]")).to_have_count(0)  # A new card's buttons are dimmed at first.
    assert not (found := Axe().run(page)).violations_count, found.generate_report()
    page.get_by_role("button", name="Send the answer").click()
    expect(page.locator("#answer")).to_contain_text("It is booked.", timeout=30_000)
    assert scene.done() == ["find", "confirm"]

    go_to(page, "MCP servers")
    page.get_by_role("link", name="ledger").click()
    page.get_by_role("link", name="Try it").click()
    page.get_by_label("key").fill("seven")
    page.get_by_role("button", name="Call it").click()
    expect(page.locator("[data-reveal]:visible")).to_have_text("find seven on archive", timeout=30_000)
