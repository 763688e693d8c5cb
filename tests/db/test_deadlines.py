import pytest

from tests.db.deadline_checks import CHECKS
from tests.harness import wait_for
from tests.harness.black_hole import BlackHole
from tests.harness.stack import Stack, answers

pytestmark = pytest.mark.slow


def test_a_call_that_gets_no_answer_fails_and_its_connection_is_replaced(tmp_path):
    stack = Stack(tmp_path, "production")
    done = stack.manage("shell", "-v0", "-c", "from tests.db.deadline_checks import main; main()")
    assert done.stdout.splitlines() == [f"{check.__name__} passed" for check in CHECKS], done.stderr


def test_readyz_recovers_from_a_check_that_got_no_answer(tmp_path, postgres):
    stack = Stack(tmp_path, "production")
    with BlackHole(postgres.port) as hole:
        stack.web._options["env"]["DATABASE_URL"] = hole.in_front_of(stack.env["DATABASE_URL"])
        with stack:
            hole.swallow_next(b"django_migrations")
            assert stack.api().get(f"{stack.url}/readyz").json()["problems"] == ["database"]
            wait_for(lambda: answers(f"{stack.url}/readyz"), what="/readyz to pass")
