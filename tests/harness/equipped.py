"""A stack with the optional integrations switched on. Each test file that uses it gets its own."""

import pytest

from tests.harness import GRAPHS
from tests.harness.identity_provider import IdentityProvider
from tests.harness.receiver import Receiver
from tests.harness.stack import Stack


@pytest.fixture(scope="module")
def ledger_env(model_server):
    return {"AGENTOPS_GRAPHS": str(GRAPHS.parent / "ledger" / "langgraph.json"), **model_server.env}


@pytest.fixture(scope="module")
def collector():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="module")
def identity_provider():
    with IdentityProvider() as server:
        yield server


@pytest.fixture(scope="module")
def equipped(tmp_path_factory, ledger_env, collector, identity_provider):
    """An embedded console with traces, JSON logs and single sign-on."""
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "AGENTOPS_LOG_FORMAT": "json",
        "AGENTOPS_LOG_LEVEL": "INFO",
    }
    with Stack(tmp_path_factory.mktemp("equipped"), env=ledger_env | identity_provider.env | env) as stack:
        yield stack
