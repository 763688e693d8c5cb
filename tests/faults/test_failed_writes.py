"""A write that fails, or whose answer is lost, is neither doubled nor tried for ever."""

import secrets

import pytest

from tests.harness.cutter import Cutter
from tests.harness.model import call
from tests.harness.scene import Scene, class_tools
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cutter():
    with Cutter() as cutter:
        yield cutter


@pytest.fixture(scope="module")
def relayed(tmp_path_factory, fragile_env, cutter):
    stack = Stack(tmp_path_factory.mktemp("relayed"), "production", fragile_env)
    cutter.database_port = stack.postgres.port
    address = stack.env["DATABASE_URL"].replace(f":{stack.postgres.port}/", f":{cutter.server_address[1]}/")
    stack.workers[0]._options["env"]["DATABASE_URL"] = address
    with stack:
        yield class_tools(stack)


@pytest.fixture
def scene(relayed, model, cutter):
    cutter.cuts = 0
    return Scene(relayed, model)


@pytest.mark.parametrize("kind", ["model.started", "tool.finished"])
def test_a_commit_without_an_answer_counts_once(scene, cutter, kind):
    def course():
        task = scene.start("agent", call("note", key=scene.key), "Done.")
        assert scene.answer(task) == "Done."
        return [event["kind"] for event in scene.api.events(task)], scene.api.task(task)["usage"][
            "model_calls"
        ]

    undisturbed = course()
    cutter.after = [f'"{kind}"'.encode()]
    assert (course(), cutter.cuts, scene.done()) == (undisturbed, 1, ["note", "note"])


@pytest.mark.parametrize(("kind", "done"), [("tool.started", []), ("tool.in_doubt", ["broken_note"])])
def test_an_action_whose_start_or_doubt_gets_no_answer_has_one_approval(scene, cutter, kind, done):
    cutter.after = [f'"{kind}"'.encode()]
    (approval,) = scene.api.pending(
        task := scene.start("agent", call("broken_note", key=scene.key, error="reset"))
    )
    scene.api.until(task, "waiting")
    assert (approval["kind"], "approve" in approval["decisions"], cutter.cuts, scene.done()) == (
        "in_doubt",
        True,
        1,
        done,
    )


def test_a_row_past_the_databases_limits_fails_its_task_at_once(scene):
    task = scene.api.until(scene.api.submit("shares_a_thread", secrets.token_hex(2000)), "failed")
    assert "index row size" in task["stop_detail"]


def test_a_write_that_always_looks_like_an_outage_ends_its_task(scene):
    scene.stack.query(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'"
    )
    scene.stack.query("CREATE TRIGGER no_room BEFORE INSERT ON console_storeitem EXECUTE FUNCTION no_room()")
    try:
        task = scene.api.until(scene.api.submit("counts_visits", scene.key), "failed")
    finally:
        scene.stack.query("DROP FUNCTION no_room CASCADE")
    assert task["stop_reason"] == "worker_lost"
