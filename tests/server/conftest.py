import pytest

from tests.harness.servers import Redis
from tests.harness.stack import LET_GO
from tests.server import servers

MODES = ["in_embedded", pytest.param("in_production", marks=pytest.mark.slow)]


@pytest.fixture(scope="package")
def in_embedded(tmp_path_factory, model_server):
    with servers.console(tmp_path_factory.mktemp("embedded"), "embedded", model_server.env) as running:
        yield running


@pytest.fixture(scope="package")
def in_production(tmp_path_factory, model_server):
    """It lets go of every waiting run, so that a test on both also covers both ways to resume."""
    env = model_server.env | LET_GO
    with (
        Redis() as redis,  # Its own, which a test may stop.
        servers.console(tmp_path_factory.mktemp("production"), "production", env, redis=redis) as running,
    ):
        yield running


@pytest.fixture(scope="package")
def langgraph_dev(tmp_path_factory, model_server):
    with servers.reference(tmp_path_factory.mktemp("reference"), model_server.env) as running:
        yield running


def _use(request):
    running = request.getfixturevalue(request.param)
    yield running
    if running.stack:
        running.stack.start().api().reset_levels()


@pytest.fixture(params=[*MODES, *(["langgraph_dev"] if servers.LANGGRAPH_DEV else [])])
def server(request):
    """Any server. A test that takes it states what LangGraph's own does too."""
    yield from _use(request)


@pytest.fixture(params=MODES)
def console(request):
    yield from _use(request)


@pytest.fixture
def client(server):
    with server.client() as connected:
        yield connected
