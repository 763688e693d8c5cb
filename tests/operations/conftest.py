from pathlib import Path

import pytest

from tests.harness.identity_provider import IdentityProvider
from tests.harness.receiver import Receiver
from tests.harness.stack import Stack
from tests.pages.conftest import agent, make_card, make_task  # noqa: F401
from tests.runtime.conftest import either  # noqa: F401


@pytest.fixture(scope="package")
def ledger_env(model_server):
    return {"AGENTOPS_GRAPHS": str(Path(__file__).parent / "graphs" / "langgraph.json"), **model_server.env}


@pytest.fixture(scope="package")
def collector():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="package")
def identity_provider():
    with IdentityProvider() as server:
        yield server


@pytest.fixture(scope="package")
def equipped(tmp_path_factory, ledger_env, collector, identity_provider):
    """An embedded console with traces, JSON logs and single sign-on."""
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "AGENTOPS_LOG_FORMAT": "json",
        "AGENTOPS_LOG_LEVEL": "INFO",
    }
    with Stack(tmp_path_factory.mktemp("equipped"), env=ledger_env | identity_provider.env | env) as stack:
        yield stack
