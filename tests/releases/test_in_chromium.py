import pytest
from playwright.sync_api import expect

from tests.harness.browser import assert_accessible

pytestmark = pytest.mark.slow


def test_a_worse_version_is_blocked_overridden_and_rolled_back_and_a_good_one_is_promoted(
    counter, sign_in, tmp_path
):
    scene, slowly = counter.scene, {"timeout": 90_000}
    page = sign_in(scene.stack, "admin")

    def press(name):
        page.locator("button", has_text=name).click()

    def draft_and_evaluate(configuration, note):
        page.get_by_role("link", name="New version").click()
        page.get_by_label("Configuration").fill(configuration)
        page.get_by_label("What changes, and why").fill(note)
        press("Save as a draft")
        expect(page.locator("#obstacles")).to_contain_text("has not been run", **slowly)
        press("Run the evaluation")
        return counter.api.all("versions/", agent="counter")[0]["number"]

    page.get_by_role("link", name="Releases").click()
    page.get_by_role("link", name="counter", exact=True).click()
    page.get_by_label("Name of a new set").fill("Basics")
    press("Add the set")
    for text, shown in (
        ("look a,look\n,note", "Row 3: input: is empty"),
        ("look a,look\nnote b,note", "2 cases"),
    ):
        (tmp_path / "cases.csv").write_text(f"input,intent\n{text}")
        page.get_by_label("Import a CSV").set_input_files(tmp_path / "cases.csv")
        press("Import")
        expect(page.locator("#content")).to_contain_text(shown, **slowly)
    page.get_by_role("link", name="Its agent's releases").click()

    worse = draft_and_evaluate('{"fails": true}', "Deliberately worse")
    expect(page.locator("#obstacles")).to_contain_text("Success rate fell from 100% to 0%", **slowly)
    page.locator("#evaluation").get_by_role("link", name="Report").click()
    expect(page.locator("#flips tr", has_text="Broke")).to_have_count(2)
    assert_accessible(page)
    page.get_by_role("link", name="Compare").first.click()
    expect(page.locator("#totals")).to_contain_text("This version is broken")
    page.go_back()
    page.get_by_role("link", name="Back to the version").click()

    page.get_by_label("Percent to send").fill("50")
    page.locator("#canary").get_by_label("Reason to override").fill("The cases may be wrong")
    press("Override and start the canary")
    expect(page.locator("#in-service")).to_contain_text("takes 50%", **slowly)
    versions = []
    while min(versions.count(1), versions.count(worse)) < 20:
        versions.append(scene.api.submit("counter", "look x")["version"])
    expect(page.locator("#canary")).to_contain_text("Rolled back automatically", **slowly)
    assert {scene.api.submit("counter", "look x")["version"] for _ in range(6)} == {1}
    assert_accessible(page)

    story = [
        entry for entry in counter.api.all("audit/", limit=1000) if entry["subject"] == f"counter v{worse}"
    ][::-1]
    assert [(entry["actor"], entry["action"]) for entry in story] == [
        ("admin", "version.added"),
        ("admin", "evaluation.started"),
        ("(system)", "evaluation.finished"),
        ("admin", "version.overridden"),
        ("admin", "canary.started"),
        ("(system)", "canary.rolled_back"),
    ]
    assert story[3]["data"]["reason"] == "The cases may be wrong"
    assert "tasks failed, against 0 of" in story[5]["data"]["reason"]

    good = draft_and_evaluate('{"greeting": "Good day"}', "Warmer")
    page.get_by_role("button", name=f"Promote version {good}").click(**slowly)
    expect(page.locator("#in-service")).to_contain_text(f"Version {good} is in service", **slowly)
    assert scene.answer(scene.api.submit("counter", "look x")).startswith("Good day")
    press("Roll back to version 1")
    expect(page.locator("#in-service")).to_contain_text("Version 1 is in service", **slowly)
