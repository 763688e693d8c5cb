import hashlib

import pytest

from tests.harness import ROOT

# The start of each file's SHA-256. Add a release's migrations when it is recorded.
RELEASED = {
    "0001_initial.py": "be934918365e360b",
    "0002_roles_and_audit_guard.py": "d891572e22bc5abb",
    "0003_cards_by_requester.py": "fb9b86149b8c194e",
    "0004_side_threads_and_marks.py": "d550b451f283ddd9",
}


@pytest.mark.parametrize(("name", "digest"), RELEASED.items())
def test_a_released_migration_is_never_edited(name, digest):
    text = (ROOT / "console/migrations" / name).read_text()
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == digest
