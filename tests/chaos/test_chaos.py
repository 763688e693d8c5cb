"""A short run in each mode. `make chaos` is the long one, and also judges the recovery times."""

import pytest

from tests.chaos import faults
from tests.chaos.run import run

pytestmark = pytest.mark.slow

SLOW = ("stall_worker", "drain_worker", "kill_everything")


@pytest.mark.parametrize(
    ("mode", "kinds"),
    [("production", [kind for kind in faults.PRODUCTION if kind not in SLOW]), ("embedded", faults.EMBEDDED)],
)
def test_no_action_runs_twice_or_without_authority_and_no_task_is_lost(tmp_path, mode, kinds):
    report = run(tmp_path, mode, kinds, tasks=0, seed=1, lease=2)
    assert report.violations == []
    assert report.tasks["succeeded"] > 0
    assert report.actions.keys() == {"note", "refund"}
