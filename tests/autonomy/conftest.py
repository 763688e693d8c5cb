from pathlib import Path

import pytest

from tests.harness.scene import Scene
from tests.harness.stack import Stack


@pytest.fixture(scope="session")
def teams_stack(tmp_path_factory, stack_env):
    env = stack_env | {"AGENTOPS_GRAPHS": str(Path(__file__).with_name("project"))}
    with Stack(tmp_path_factory.mktemp("teams"), env=env) as running:
        yield running


@pytest.fixture
def teams(teams_stack, model):
    return Scene(teams_stack, model)
