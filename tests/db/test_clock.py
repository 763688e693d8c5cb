import time

import pytest

from console.db import clock


@pytest.fixture(autouse=True)
def unsynced(monkeypatch):
    monkeypatch.setattr(clock, "_offset", None)
    monkeypatch.setattr(clock, "_synced_at", clock._synced_at)
    monkeypatch.setattr(time, "monotonic", lambda: 0)


@pytest.mark.parametrize(
    ("lowest", "highest", "expected"),
    [(990, 1010, 1000), (1090, 1091, 1090), (909, 910, 910)],
    ids=["a slow answer", "set forward", "set back"],
)
def test_the_clock_moves_only_as_far_as_a_reading_proves_it_wrong(lowest, highest, expected):
    clock._correct(lowest=1000, highest=1001)
    assert clock.now().timestamp() == 1000
    clock._correct(lowest=lowest, highest=highest)
    assert clock.now().timestamp() == expected
