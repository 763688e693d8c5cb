from contextlib import nullcontext

import pytest
from xdist.scheduler import LoadScopeScheduling

from tests.harness import GRAPHS, PASSWORD, processes
from tests.harness.browser import Visitors, chromium, playwright_loop
from tests.harness.model import ScriptedModel
from tests.harness.receiver import Receiver
from tests.harness.servers import Postgres, Redis, shared
from tests.harness.stack import Stack

# Folders and files that start, kill or wait for processes of their own, or walk every route.
SLOW = (
    *("agents/", "chaos/", "faults/", "install/", "live/", "operations/", "test_on_a_server"),
    *("access/test_matrix", "access/test_generated_requests", "commands/test_processes"),
    *("upgrade/", "runtime/test_changed_code", "properties/test_deploys"),
    *("defined/test_context", "defined/test_memory", "pages/test_task_page", "pages/test_two_operators"),
    *("releases/test_command", "releases/test_in_chromium", "reruns/test_pages", "runtime/test_own_project"),
)


def pytest_itemcollected(item):
    if any(part in item.nodeid.partition("::")[0] for part in SLOW):
        item.add_marker("slow")


class _ByFolder(LoadScopeScheduling):
    """A folder's tests share their servers, so they go to one worker."""

    def _split_scope(self, nodeid):
        return nodeid.split("/")[1]


def pytest_xdist_make_scheduler(config, log):
    return _ByFolder(config, log)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    # The folders that mostly wait go first, while there is other work to fill the time.
    first = ["faults", "chaos", "live", "install", "pages", "defined", "runtime"]
    folders = [*first, *sorted({item.path.parent.name for item in items})]
    items.sort(key=lambda item: folders.index(item.path.parent.name))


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
    return {"AGENTOPS_GRAPHS": str(GRAPHS), **model_server.env}


@pytest.fixture(scope="session")
def embedded(tmp_path_factory, stack_env):
    with Stack(tmp_path_factory.mktemp("embedded"), env=stack_env) as running:
        yield running


@pytest.fixture(scope="session")
def production(tmp_path_factory, stack_env):
    with Stack(tmp_path_factory.mktemp("production"), "production", env=stack_env) as running:
        yield running


@pytest.fixture(params=["embedded", "production"])
def stack(request):
    running = request.getfixturevalue(request.param)
    yield running
    _restore(running)


@pytest.fixture(autouse=True)
def _restore_shared_stacks(request):
    used = [
        request.getfixturevalue(name) for name in ("embedded", "production") if name in request.fixturenames
    ]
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
