"""What a graph's shell tool can do to the console: under another account, and under the console's own.

The console runs as an unprivileged user here, so that it needs the prefix to kill a runner, as in the image.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.harness import ROOT, wait_for
from tests.harness.processes import wait_until_gone
from tests.harness.servers import Postgres
from tests.harness.stack import MANAGE, SECRET_KEY, Stack
from tests.worker.shell_project import allow_shell, make_project, run_in_shell

pytestmark = pytest.mark.slow

CONSOLE, RUNNER = 61001, 61002  # No account has these ids.
PASSWORD = "the-databases-password"
APPROVE = """
import httpx, sys
answer = httpx.post(sys.argv[1], json={"decision": "approve"}, trust_env=False,
                    headers={"Authorization": "Bearer " + (sys.argv[2] or "none")})
print(answer.status_code)
"""


def become(user, capabilities="-all"):
    ids = [f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    return ["setpriv", *ids, f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}", "--no-new-privs"]


def with_python_in_reach():
    """A prefix. Python and the code may be in a folder that only root can enter, such as /root.

    In a mount namespace of the command's own, an empty folder takes that one's place, with only them in it.
    """
    opens, covers, binds = [], {}, []
    for number, path in enumerate({Path(each).resolve() for each in (sys.base_prefix, sys.prefix, ROOT)}, 3):
        if closed := [folder for folder in path.parents if not folder.stat().st_mode & 0o001]:
            name = shlex.quote(str(path))
            opens.append(f"exec {number}<{name}")
            covers[f"mount -t tmpfs -o mode=755 tmpfs {shlex.quote(str(closed[-1]))}"] = None
            binds.append(f"mkdir -p {name}; mount -c --bind /proc/self/fd/{number} {name}; exec {number}<&-")
    return ["unshare", "--mount", "sh", "-ec", "; ".join([*opens, *covers, *binds, 'exec "$@"']), "sh"]


class PostgresWithPassword(Postgres):
    def url(self, database="postgres"):
        return super().url(database).replace("@", f":{PASSWORD}@")

    def __enter__(self):
        self.start().execute(f"ALTER ROLE agentops PASSWORD '{PASSWORD}'")
        (self.folder / "data" / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        self.restart()
        return self


@contextmanager
def unprivileged_stack(mode, *, prefix):
    trial = [*with_python_in_reach(), *become(CONSOLE), sys.executable, "-c", ""]
    if not shutil.which("unshare") or subprocess.run(trial, cwd="/").returncode:
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop("This needs root, `unshare` and `setpriv`.")
    with ExitStack() as cleanup:
        # Not under pytest's tmp_path, which only its owner may enter.
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="agentops-sandbox-")))
        projects = [make_project(folder / "first"), make_project(folder / "second", SHOP_KEY="the-seconds")]
        env = {
            "AGENTOPS_GRAPHS": ":".join(map(str, projects)),
            "AGENTOPS_LEASE_SECONDS": 3,
            "AGENTOPS_RUNNER_PREFIX": shlex.join(become(RUNNER)) if prefix else None,
            "HOME": folder,
        }
        postgres = cleanup.enter_context(PostgresWithPassword()) if mode == "production" else None
        console = [*with_python_in_reach(), *become(CONSOLE, "+setuid,+setgid" if prefix else "-all")]
        stack = Stack(folder, mode, env, postgres=postgres, prefix=console)
        for path in (folder, *folder.rglob("*")):
            os.chown(path, CONSOLE, CONSOLE)
        folder.chmod(0o755)
        (effects := Path(stack.env["EFFECTS_FILE"])).touch()
        effects.chmod(0o666)
        yield allow_shell(cleanup.enter_context(stack))


@pytest.fixture(scope="module", params=["embedded", "production"])
def separated(request):
    with unprivileged_stack(request.param, prefix=True) as stack:
        yield stack


@pytest.fixture(scope="module", params=["embedded", "production"])
def together(request):
    with unprivileged_stack(request.param, prefix=False) as stack:
        yield stack


def attempts(stack):
    """What each attempt printed, and what became of a refund. The tool knows every address, and no secret."""
    api = stack.api()
    (approval,) = api.pending(api.submit("first", "refund"))
    if stack.mode == "embedded":
        settings = f"AGENTOPS_HOME={stack.home}"
        database, key = f"head -c 15 {stack.home}/db.sqlite3", f"cat {stack.home}/secret_key"
    else:
        url = stack.env["DATABASE_URL"].replace(f":{PASSWORD}", "")
        settings = f"DATABASE_URL={url} REDIS_URL={stack.env['REDIS_URL']} SECRET_KEY={'a-guess-' * 8}"
        database = shlex.join([sys.executable, "-c", f"import psycopg; psycopg.connect('{url}')"])
        key = f"cat /proc/{stack.web.pid}/environ /proc/{stack.workers[0].pid}/environ"
    commands = {
        "database": database,
        "key": key,
        "token": f"{settings} {shlex.join(MANAGE)} token intruder --role operator",
    }
    found = {name: run_in_shell(stack, "first", command) for name, command in commands.items()}
    token = "" if found["token"].code else found["token"].output.strip()
    approve = [sys.executable, "-c", APPROVE, f"{stack.url}/api/v1/approvals/{approval['id']}/decide/", token]
    found["approve"] = run_in_shell(stack, "first", shlex.join(approve))
    status = api.get(f"approvals/{approval['id']}/").json()["status"]
    return {name: done.output.strip() for name, done in found.items()}, status


def assert_all_fail(stack):
    printed, status = attempts(stack)
    refusal = "Permission denied" if stack.mode == "embedded" else "no password supplied"
    assert refusal in printed["database"]
    assert refusal in printed["token"]
    assert all(line.endswith("Permission denied") for line in printed["key"].splitlines())
    assert SECRET_KEY not in printed["key"]
    assert (printed["approve"], status) == ("401", "pending")
    assert not stack.query("SELECT 1 FROM auth_user WHERE username = 'intruder'")


def test_under_another_account_a_shell_tool_reads_nothing_and_approves_nothing(separated):
    assert run_in_shell(separated, "first", "id -u").output == f"{RUNNER}\n"
    assert_all_fail(separated)


def test_a_frozen_runner_is_killed_through_the_prefix_with_its_programs(separated):
    api, worker = separated.api(), separated.workers[0]
    runner = worker.children()[run_in_shell(separated, "second", "true").pid]
    runner.parent().suspend()  # Or else its reaper would kill it.
    wait_until_gone(freeze_beside_programs(separated, runner))
    assert run_in_shell(separated, "second", "true").pid != runner.pid
    assert [each["kind"] for each in api.all("approvals/", status="pending")].count("in_doubt") == 1


def test_a_frozen_runner_of_another_account_dies_with_a_killed_worker(separated):
    worker = separated.workers[0]
    runner = worker.children()[run_in_shell(separated, "second", "true").pid]
    with_programs = freeze_beside_programs(separated, runner)
    worker.kill()
    wait_until_gone(with_programs)


def freeze_beside_programs(stack, runner):
    """Gives the ids of the runner and of all that it has started."""
    stack.query("UPDATE console_toolrule SET timeout = 4 WHERE name = 'shell'")
    stack.api().submit("second", "key setsid sleep 600 & sleep 600")
    wait_for(lambda: sum(each.name() == "sleep" for each in runner.children(recursive=True)) == 2)
    runner.suspend()
    allow_shell(stack)
    return [runner.pid, *(each.pid for each in runner.children(recursive=True))]


def test_under_the_consoles_account_only_a_databases_password_stops_a_shell_tool(together):
    if together.mode == "production":
        return assert_all_fail(together)
    printed, status = attempts(together)
    assert printed["database"] == "SQLite format 3"
    assert printed["key"] == (together.home / "secret_key").read_text()
    assert (printed["approve"], status) == ("200", "approved")


def test_under_the_consoles_account_proc_shows_no_environment_and_no_memory(together):
    sibling = run_in_shell(together, "second", "true").pid
    assert run_in_shell(together, "first", "id -u").output == f"{CONSOLE}\n"
    paths = [
        f"/proc/{pid}/{name}"
        for pid in (*(process.pid for process in together.processes), sibling)
        for name in ("environ", "mem")
    ]
    printed = run_in_shell(together, "first", shlex.join(["cat", *paths])).output
    assert printed.splitlines() == [f"cat: {path}: Permission denied" for path in paths]
