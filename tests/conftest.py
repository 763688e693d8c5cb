import gc
import json
import sqlite3
from contextlib import closing, nullcontext

import pytest
from xdist.scheduler import LoadScopeScheduling

from tests.harness import GRAPHS, PASSWORD, processes, templates
from tests.harness.browser import Visitors, chromium, playwright_loop
from tests.harness.model import ScriptedModel
from tests.harness.receiver import Receiver
from tests.harness.servers import Postgres, Redis, shared
from tests.harness.stack import LET_GO, Stack

pytest_plugins = [
    f"tests.harness.{name}" for name in ("caller", "desk", "equipped", "limits", "rows", "scene")
]

# The folders that take longest go first, while there is other work to fill the time.
FIRST = [
    "worker",
    "runner",
    "contract",
    "server",
    "admin",
    "faults",
    "chaos",
    "live",
    "install",
    "management",
]
SHARED = ("embedded", "production")
_SHARING = pytest.StashKey[bool]()
_shared_stacks = []


def _top_folder(nodeid):
    return nodeid.partition("::")[0].split("/")[1]


class _ByFolder(LoadScopeScheduling):
    """A folder's tests share their servers, so they go to one worker, with those of its sub-folders."""

    def _split_scope(self, nodeid):
        return _top_folder(nodeid)


def pytest_addoption(parser):
    parser.addoption("--let-go", action="store_true", help="The shared stacks keep no waiting run alive.")


def pytest_configure():
    templates.folder()  # Before the workers start.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()  # The modules and tests are never freed, and each full collection would walk them all again.


def pytest_xdist_make_scheduler(config, log):
    return _ByFolder(config, log)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    folders = [*FIRST, *sorted({_top_folder(item.nodeid) for item in items})]
    # An idle stack costs CPU too. So the folders that use the shared ones go before the rest, which stop them.
    sharing = {_top_folder(item.nodeid) for item in items if _uses_a_shared_stack(item)}
    folders.sort(key=lambda folder: folder not in sharing)
    items.sort(key=lambda item: folders.index(_top_folder(item.nodeid)))
    for item in items:
        item.stash[_SHARING] = _top_folder(item.nodeid) in sharing


def _uses_a_shared_stack(item):
    chosen = item.callspec.params.get("stack") if hasattr(item, "callspec") else None
    return any(name in (chosen, *item.fixturenames) for name in SHARED)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for running in _shared_stacks:
        if not item.stash[_SHARING]:
            running.stop()
        elif _uses_a_shared_stack(item):
            running.start()  # xdist keeps the order only with --no-loadscope-reorder.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    processes.watched[:] = [process for process in processes.watched if process.running]
    for process in processes.watched:
        process.mark_reported()
    with playwright_loop() if "browser" in item.fixturenames else nullcontext():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for process in processes.watched:
            if log := process.unreported_log():
                report.sections.append((f"Log of {process.log_path}", log[-12_000:]))
    return report


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings):
    """Fills Django's test database, which lives in memory while it has a connection, before it is migrated."""
    from django.db import connection

    # Immutable, so that no journal comes and goes in a folder that another worker is copying.
    file = f"{(templates.migrated_home() / 'db.sqlite3').as_uri()}?immutable=1"
    with closing(sqlite3.connect(connection.creation._get_test_db_name(), uri=True)) as memory:
        with closing(sqlite3.connect(file, uri=True)) as migrated:
            migrated.backup(memory)
        yield


def _user_fixture(role):
    @pytest.fixture(name=role)
    def user(db):
        from django.contrib.auth.models import Group

        from console.actions.accounts.users import ensure_user
        from console.queries.access import SYSTEM

        Group.objects.get_or_create(name=role)  # A transactional test empties what the migrations made.
        made = ensure_user(role, role, actor=SYSTEM)
        made.set_password(PASSWORD)
        made.save()
        return made

    return user


viewer = _user_fixture("viewer")
requester = _user_fixture("requester")
operator = _user_fixture("operator")
admin = _user_fixture("admin")


@pytest.fixture(scope="session")
def model_server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def model(model_server):
    yield model_server
    model_server.release_holds()


@pytest.fixture(scope="session")
def postgres():
    return shared(Postgres)


@pytest.fixture(scope="session")
def redis():
    return shared(Redis)


@pytest.fixture(scope="session")
def stack_env(model_server):
    """The test graphs and the scripted model, for a `Stack` of a test's own."""
    keys = {"PROVIDER_KEY": "sk-of-the-provider", "AGENT_KEY": "sk-of-the-agent"}
    return {"AGENTOPS_GRAPHS": str(GRAPHS), **model_server.env, **keys}


@pytest.fixture(scope="session")
def env_with_graphs(tmp_path_factory, stack_env):
    """Like `stack_env`, with only the named graphs. Loading them all takes seconds at each worker's start."""

    def env(*names):
        paths = json.loads(GRAPHS.read_text())["graphs"]
        graphs = {name: str(GRAPHS.parent / paths[name]) for name in names}
        config = tmp_path_factory.mktemp("graphs") / GRAPHS.name
        config.write_text(json.dumps({"dependencies": [str(GRAPHS.parent)], "graphs": graphs}))
        return stack_env | {"AGENTOPS_GRAPHS": str(config)}

    return env


@pytest.fixture(scope="session")
def embedded(request, tmp_path_factory, stack_env):
    env = stack_env | (LET_GO if request.config.getoption("--let-go") else {})
    with Stack(tmp_path_factory.mktemp("embedded"), env=env) as running:
        _shared_stacks.append(running)
        yield running


@pytest.fixture(scope="session")
def production(tmp_path_factory, stack_env):
    """It lets go of every waiting run, so that a test on both stacks also covers both ways to resume."""
    with Stack(tmp_path_factory.mktemp("production"), "production", env=stack_env | LET_GO) as running:
        _shared_stacks.append(running)
        yield running


@pytest.fixture(params=SHARED)
def stack(request):
    running = request.getfixturevalue(request.param)
    yield running
    _restore(running)


@pytest.fixture(autouse=True)
def _restore_shared_stacks(request):
    used = [request.getfixturevalue(name) for name in SHARED if name in request.fixturenames]
    yield
    for running in used:
        _restore(running)


def _restore(running):
    running.start()
    running.api().reset_levels()


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def sign_in(browser):
    visitors = Visitors(browser)
    yield visitors.sign_in
    visitors.close()
    assert not visitors.faults


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
