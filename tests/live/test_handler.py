from contextlib import ExitStack

import pytest

from tests.harness.live_clients import quiet_task, stream

pytestmark = pytest.mark.slow


def test_more_streams_can_be_open_than_the_pool_has_connections(production):
    api, task = production.api(), quiet_task(production)
    with ExitStack() as opened:
        streams = [opened.enter_context(stream(api, task)) for _ in range(40)]
        assert all(next(frames) for frames in streams)
        assert api.task(task)["id"] == task["id"]
