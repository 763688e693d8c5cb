import json

import pytest
import yaml

from tests.harness import ROOT
from tests.harness.stack import Stack


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """`up --demo`, with the stand-in as its model."""
    with Stack(tmp_path_factory.mktemp("demo"), demo=True) as stack:
        yield stack


@pytest.fixture(scope="package")
def configured(tmp_path_factory, model_server):
    """`up --demo`, with the scripted model."""
    env = model_server.env | {"OPENAI_SMALL_MODEL": "small"}
    with Stack(tmp_path_factory.mktemp("configured"), env=env, demo=True) as stack:
        yield stack


@pytest.fixture(scope="package")
def applied(demo):
    """The example's clerk, and a schedule of the watch. One `apply` serves both, since each takes seconds."""
    example = yaml.safe_load((ROOT / "examples/shop_clerk.yaml").read_text())
    example["mcp_servers"]["shop"]["cwd"] = str(ROOT)
    watch = {"agent": "competitor_watch", "input": "Watch", "cron": "0 0 1 1 *", "user": "operator"}
    demo.apply(example | {"schedules": {"watch": watch}})


@pytest.fixture
def api(demo):
    yield demo.api()
    demo.api().reset_levels()


@pytest.fixture
def own_web(demo, receiver):
    """The receiver, as the only web and search server that an admin allows."""
    demo.query(
        "INSERT INTO console_webaccess (id, search_url, domains, private_networks, page_kilobytes) "
        "VALUES (1, %s, %s, %s, 2000)",
        [receiver.url, json.dumps(["127.0.0.1"]), json.dumps(["127.0.0.1/32"])],
    )
    yield receiver
    demo.query("DELETE FROM console_webaccess")
