"""Three worker hosts under load, cut off in turn. `make chaos ARGS='--mode hosts'` is the long run."""

import pytest

from tests.chaos.partitions import PARTITIONS
from tests.chaos.run import run

pytestmark = pytest.mark.slow


@pytest.mark.timeout(420)
def test_a_partition_repeats_no_action_and_loses_no_task(tmp_path):
    report = run(tmp_path, "hosts", PARTITIONS, tasks=0, seed=1, lease=2)
    assert report.violations == []
    assert report.tasks["succeeded"] > 0
    assert report.doubts > 0
    assert report.actions.keys() == {"note", "refund", "note by request", "refund by request"}
