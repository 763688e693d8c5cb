import pytest

from tests.harness.model import ScriptedModel
from tests.harness.patched_worker import patched
from tests.harness.receiver import Receiver
from tests.harness.stack import Stack
from tests.providers.helpers import PROJECT, Calls


@pytest.fixture(scope="package")
def traces():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="package")
def second():
    """The server of the provider “second”."""
    with ScriptedModel() as server:
        yield server


@pytest.fixture(scope="package")
def clients_stack(tmp_path_factory, stack_env, traces, second):
    env = stack_env | {"AGENTOPS_GRAPHS": str(PROJECT), "OTEL_EXPORTER_OTLP_ENDPOINT": traces.url}
    with Stack(tmp_path_factory.mktemp("providers"), env=env | patched("never_a_batch")) as stack:
        stack.apply({"providers": {"second": {"base_url": second.url, "api_key": "env:PROVIDER_KEY"}}})
        yield stack


@pytest.fixture
def calls(clients_stack, model):
    return Calls(clients_stack, model)
