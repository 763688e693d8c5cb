"""A short run in each mode, of which one keeps no run alive. `make chaos` also judges the recovery times."""

import pytest

from tests.chaos import faults
from tests.chaos.run import run

pytestmark = pytest.mark.slow

SLOW = ("stall_worker", "drain_worker", "kill_everything")


@pytest.mark.timeout(420)
@pytest.mark.parametrize(
    ("mode", "keep", "kinds"),
    [
        ("production", 1800, [kind for kind in faults.PRODUCTION if kind not in SLOW]),
        ("embedded", 0, faults.EMBEDDED),
    ],
)
def test_no_action_runs_twice_or_without_authority_and_no_task_is_lost(tmp_path, mode, keep, kinds):
    report = run(tmp_path, mode, kinds, tasks=0, seed=1, lease=2, keep=keep)
    assert report.violations == []
    assert report.tasks["succeeded"] > 0
    assert report.actions.keys() == {"note", "refund", "note by request", "refund by request"}
