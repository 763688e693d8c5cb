from pathlib import Path

import pytest

from tests.harness.scene import Scene
from tests.harness.small_project import write_project
from tests.harness.stack import LET_GO, Stack
from tests.large.secrets import OTHER_SECRET, PROJECT_SECRET


@pytest.fixture(scope="package", params=["embedded", pytest.param("production", marks=pytest.mark.slow)])
def bulky(request, tmp_path_factory, model_server):
    """It lets go of every waiting run, so that what follows an approval has been read from the database."""
    folder = tmp_path_factory.mktemp("bulky")
    # The runner does not know another project's secret. The graph comes by it in two halves.
    other = write_project(folder / "other", "hello", env=f"OTHER_KEY={OTHER_SECRET}")
    env = model_server.env | LET_GO | {"AGENTOPS_GRAPHS": f"{Path(__file__).with_name('project')}:{other}"}
    env |= {"SHOP_KEY": PROJECT_SECRET, "FIRST": OTHER_SECRET[:9], "SECOND": OTHER_SECRET[9:]}
    with Stack(folder, request.param, env=env) as stack:
        agent = {"tools": {"fetch": "write", "upload": "risky"}, "budget": {"tokens": 10**7}}
        stack.apply({"agents": dict.fromkeys(("fetches", "reads", "looks"), agent)}, load=False)
        yield stack


@pytest.fixture
def scene(bulky, model):
    return Scene(bulky, model)
