"""What a task's pages keep in view and readable, in Chromium."""

import threading

import pytest
from playwright.sync_api import expect

from tests.harness.browser import assert_accessible
from tests.harness.model import Failure, Reply, call
from tests.harness.scene import node_start, paid_claim

pytestmark = pytest.mark.slow

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
TABLE = "| Chemistry | Price | Cycles |\n| --- | --- | --- |\n| Sodium | 62 | 4000 |\n\n"
REPORT = TABLE + "A paragraph of the report.\n\n" * 200 + "The end."


@pytest.fixture
def second_turn(scene, sign_in):
    """Opens a turn that follows a long answer, and returns the page and a function that makes its card arrive."""
    hold, tasks = threading.Event(), []

    def open_page(viewport):
        first = scene.start(
            "agent", REPORT, Reply(calls=[call("refund", key=scene.key, amount=5)], hold=hold)
        )
        scene.answer(first)
        tasks.append(scene.api.submit("agent", "Refund it", thread=first["thread"]))
        page = sign_in(scene.stack, "operator", viewport=viewport)
        page.goto(f"/admin/tasks/{tasks[0]['id']}/")
        expect(page.locator(".step.model")).to_be_attached()
        return page, hold.set

    yield open_page
    hold.set()
    scene.api.post(f"tasks/{tasks[0]['id']}/cancel/")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_a_card_that_arrives_is_in_view(second_turn, viewport):
    page, ask = second_turn(viewport)
    ask()
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport(ratio=1)
    expect(page.locator(".card .subject")).to_be_in_viewport(ratio=1)
    expect(page.locator("#earlier .turn").first).to_be_hidden()
    expect(page.locator("#to-card")).to_be_hidden()


def test_a_card_does_not_move_the_box_that_someone_types_in(second_turn):
    page, ask = second_turn(DESKTOP)
    box = page.get_by_label("Next message")
    box.fill("And the")
    before = box.bounding_box()["y"]
    ask()
    expect(page.locator(".card")).to_be_attached()
    expect(box).to_be_focused()
    assert box.bounding_box()["y"] == pytest.approx(before, abs=2)
    expect(page.locator("#earlier .turn").first).to_be_visible()


def test_someone_who_has_unfolded_something_is_pointed_to_the_card(second_turn):
    page, ask = second_turn(DESKTOP)
    page.locator(".step.model > details > summary").click()
    ask()
    pointer = page.get_by_role("button", name="Go to the waiting approval")
    expect(pointer).to_be_in_viewport()
    assert page.evaluate("scrollY") == 0
    expect(page.locator("#earlier .turn").first).to_be_visible()
    assert_accessible(page)
    pointer.click()
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport(ratio=1)
    expect(pointer).to_be_hidden()


def test_on_a_phone_the_arguments_of_a_waiting_call_are_above_its_buttons(scene, sign_in):
    task = scene.start("agent", call("refund", key=scene.key, amount=5))
    scene.api.pending(task)
    page = sign_in(scene.stack, "operator", viewport=PHONE)
    page.goto(f"/admin/tasks/{task['id']}/")
    arguments, buttons = (page.locator(part).bounding_box() for part in (".card .subject", ".card > footer"))
    assert arguments["y"] + arguments["height"] <= buttons["y"] < PHONE["height"]
    scene.api.post(f"tasks/{task['id']}/cancel/")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_the_buttons_of_a_failed_task_stand_together(scene, sign_in, viewport):
    task = scene.api.until(scene.start("agent", Failure(401)), "failed")
    page = sign_in(scene.stack, "operator", viewport=viewport)
    page.goto(f"/admin/tasks/{task['id']}/")
    retry, replay = (page.get_by_role("button", name=name).bounding_box() for name in ("Retry", "Replay"))
    assert retry["y"] == replay["y"]
    assert 0 < replay["x"] - retry["x"] - retry["width"] < 20


def test_long_outputs_open_together_and_their_tables_fit_a_phone(scene, sign_in):
    left, right = (scene.api.until(scene.start("subgraph", REPORT)) for _ in range(2))
    page = sign_in(scene.stack, "operator", viewport=PHONE)
    page.goto(f"/admin/tasks/{left['id']}/compare/{right['id']}/")
    page.get_by_label("Show in full").check()
    expect(page.locator("#outputs").get_by_text("The end.")).to_have_count(2)
    cut = "all => all.map(box => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight)"
    assert page.locator(".output, .output table").evaluate_all(cut) == [False] * 4
    assert_accessible(page)


def test_a_subgraph_folds_in_a_comparison(scene, sign_in):
    task = scene.api.until(scene.start("subgraph", "Short."))
    replay = scene.api.until(scene.api.replay(task))
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/compare/{replay['id']}/")
    reply, fold = page.locator("#aligned q").first, page.get_by_role("button", name="Steps inside")
    expect(reply).to_be_hidden()
    fold.click()
    expect(reply).to_be_visible()
    fold.click()
    expect(reply).to_be_hidden()
    expect(page.get_by_label("Show in full")).to_be_hidden()


def test_a_fork_draws_a_merged_value_and_says_that_reads_are_recorded(scene, sign_in):
    task = paid_claim(scene)
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/fork/?step={node_start(scene, task, 'pay')}")
    expect(page.locator(".present li")).to_have_text(["noted", "prepared"])
    expect(page.locator("#fork")).to_contain_text("gets its recorded result")
    page.get_by_role("button", name="Fork in shadow").click()
    expect(page.locator("#rerun")).to_contain_text("gets its recorded result")

    page.goto(f"/admin/tasks/{scene.start('agent', 'Hello.', mode='shadow')['id']}/")
    expect(page.locator("#rerun")).to_contain_text("Models and reads are real.")
