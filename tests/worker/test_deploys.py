"""Workers with different code side by side, and new code on a running worker."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from tests.harness import wait_for
from tests.harness.scene import Scene, class_tools
from tests.harness.small_project import write_project
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow

UNCACHED = {
    "PYTHONDONTWRITEBYTECODE": 1
}  # Python's cache misses a change of the same size in the same second.


def answers(scene, agent, count=1):
    return {scene.answer(task) for task in [scene.api.submit(agent, "hi") for _ in range(count)]}


def readiness(stack):
    return httpx.get(f"{stack.url}/readyz", trust_env=False).json()


def test_old_new_and_broken_workers_side_by_side_each_take_only_what_they_can_run(tmp_path, model):
    old = write_project(tmp_path / "old", "old")
    new = write_project(tmp_path / "new", "new", graphs=["greets", "added"])
    broken = write_project(
        tmp_path / "broken", "", graphs=["greets", "added"], imports="import a_missing_package"
    )
    with Stack(tmp_path, "production", {"AGENTOPS_GRAPHS": old}) as stack:
        scene, (first,) = Scene(stack, model), stack.workers
        newer = stack.add_worker(AGENTOPS_GRAPHS=new)
        stack.add_worker(AGENTOPS_GRAPHS=broken)
        first.kill()
        first.start()  # It does not list the new graph, and must not retire it.
        stack.env["AGENTOPS_GRAPHS"] = str(broken)
        assert "a_missing_package" in stack.apply({"agents": {"greets": {"budget": {"steps": 9}}}}).stderr
        assert answers(scene, "added", 16) == {"new"}
        assert answers(scene, "greets", 16) <= {"old", "new"}
        assert readiness(stack)["status"] == "ok"

        newer.terminate()
        newer.wait()
        waiting = scene.api.submit("added", "hi")
        assert readiness(stack)["problems"] == ["graph"]
        stack.query("UPDATE console_worker SET heartbeat_at = now() - interval '2 min' WHERE stopped")
        refused = wait_for(
            lambda: next(one["error"] for one in scene.api.all("agents/") if one["name"] == "added")
        )
        assert "a_missing_package" in refused
        assert scene.api.post("tasks/", json={"agent": "added", "input": "hi"}).status_code == 400
        assert scene.api.task(waiting)["status"] == "queued"
        newer.start()
        assert (scene.answer(waiting), answers(scene, "added")) == ("new", {"new"})


@pytest.mark.parametrize("mode", ["embedded", "production"])
def test_a_reload_takes_new_code_while_old_runners_finish_their_tasks(tmp_path, model, mode, sign_in):
    project = write_project(tmp_path / "project", "first")
    with Stack(tmp_path, mode, {"AGENTOPS_GRAPHS": project, **UNCACHED}) as stack:
        scene = Scene(class_tools(stack), model)
        running, asking = (scene.api.submit("greets", f"{kind}{scene.key}") for kind in ("slow", "refund"))
        scene.wait_for_effect("slow_note")
        (approval,) = scene.api.pending(asking)
        (version,) = scene.api.all("versions/", agent="greets")
        assert (
            approval["fingerprint"]
            == version["fingerprint"]
            == scene.api.task(asking)["fingerprint"]
            is not None
        )
        assert not scene.api.get(f"approvals/{approval['id']}/").json()["code_changed"]

        page = sign_in(stack, "operator")
        page.goto(f"{stack.url}/admin/approvals/{approval['id']}/")
        write_project(project, "second", graphs=["greets", "added"], env="SUFFIX=!")
        assert (done := stack.manage("reload")).returncode == 0, done.stderr
        assert answers(scene, "greets") == answers(scene, "added") == {"second!"}
        scene.release(f"slow{scene.key}")
        assert scene.answer(running) == "first"

        assert scene.api.get(f"approvals/{approval['id']}/").json()["code_changed"]
        expect(page.locator(".code-changed")).to_contain_text("code has changed since it asked")
        scene.decide(asking)
        assert scene.answer(asking) == "second!"
        assert scene.api.task(asking)["fingerprint"] in done.stdout
        assert approval["fingerprint"] not in done.stdout
        assert scene.done() == ["slow_note", "refund"]

        def runners():
            ((listed,),) = stack.query("SELECT CAST(runners AS TEXT) FROM console_worker")
            return [runner["state"] for runner in json.loads(listed)]

        wait_for(lambda: runners() == ["serving"], what="the old runner to stop")

        for breakage, cause in [("import a_missing_package", "a_missing_package"), ("os._exit(7)", "code 7")]:
            write_project(project, "third", imports=breakage)
            done = stack.manage("reload")
            assert (done.returncode, "keeps its old code" in done.stderr, cause in done.stderr) == (
                1,
                True,
                True,
            )
            assert answers(scene, "added") == {"second!"}
            page.goto(f"{stack.url}/admin/workers/")
            expect(page.locator(".reload-error")).to_contain_text(cause)


def test_up_with_reload_follows_the_files_from_broken_code_on(tmp_path, model):
    project = write_project(tmp_path / "project", "first", imports="import a_missing_package")
    other = write_project(tmp_path / "other", "other", graphs=["untouched"])
    stack = Stack(tmp_path, env={"AGENTOPS_GRAPHS": f"{project}:{other}", **UNCACHED})
    stack.web.command.append("--reload")
    with stack:
        scene = Scene(stack, model)
        assert "a_missing_package" in scene.api.all("agents/")[0]["error"]
        write_project(project, "second")
        wait_for(lambda: scene.api.all("agents/")[0]["error"] is None)
        assert answers(scene, "greets") == {"second"}
        write_project(project, "third", graphs=["renamed"])
        wait_for(lambda: [bool(agent["error"]) for agent in scene.api.all("agents/")] == [True, False, False])
        assert answers(scene, "renamed") == {"third"}
        assert [f"Reloading {folder}." in stack.web.log() for folder in (project, other)] == [True, False]


def test_several_projects_share_a_console_and_a_clash_of_names_is_refused(tmp_path, model):
    first = write_project(tmp_path / "first", "one", env="SUFFIX=1")
    second = write_project(tmp_path / "second", "two", graphs=["other"])
    with Stack(tmp_path, env={"AGENTOPS_GRAPHS": f"{first}:{second / 'langgraph.json'}:{first}"}) as stack:
        scene = Scene(stack, model)
        assert (answers(scene, "greets"), answers(scene, "other")) == ({"one1"}, {"two"})
        write_project(second, "two")
        for done in (stack.manage("reload"), stack.manage("up", "--port", "0"), stack.manage("doctor")):
            assert (done.returncode, "Traceback" in done.stderr) == (1, False)
            assert all(str(part) in done.stderr for part in ("“greets”", first, second))
        assert answers(scene, "other") == {"two"}


def test_a_console_without_its_projects_refuses_their_tasks(tmp_path, model):
    with Stack(tmp_path, env={"AGENTOPS_GRAPHS": write_project(tmp_path / "project", "hi")}) as stack:
        stack.stop()
        stack.web._options["env"].pop("AGENTOPS_GRAPHS")
        refusal = stack.start().api().post("tasks/", json={"agent": "greets", "input": "hi"})
        assert (refusal.status_code, "no longer listed" in refusal.text) == (400, True)


def test_a_newly_stored_secret_leaves_a_project_though_its_code_does_not_load_then(tmp_path, model):
    project = write_project(tmp_path / "project", "has:")
    with Stack(tmp_path, env={"AGENTOPS_GRAPHS": project, "SUFFIX": "a-key", **UNCACHED}) as stack:
        scene = Scene(stack, model)
        assert answers(scene, "greets") == {"has:a-key"}
        write_project(project, "has:", imports="import a_missing_package")
        stack.apply({"providers": {"later": {"base_url": model.url, "api_key": "env:SUFFIX"}}})
        wait_for(lambda: scene.api.all("agents/")[0]["error"])
        write_project(project, "has:")
        wait_for(lambda: not scene.api.all("agents/")[0]["error"])
        assert answers(scene, "greets") == {"has:"}
