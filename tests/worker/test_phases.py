"""The rules of a run's state machine. What causes each move is tested with that cause."""

from unittest.mock import Mock

from hypothesis import given, settings
from hypothesis import strategies as st

from console.policy.lifecycle import ENDED, LEVEL_OFF, REQUEUE, Reason, failure
from console.protocol.causes import verbatim
from console.protocol.phases import Phase
from console.worker.run import Run

STOPS = [
    None,
    REQUEUE,
    LEVEL_OFF,
    failure(Reason.ERROR, verbatim("first")),
    failure(Reason.TIMEOUT, verbatim("second")),
]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(Phase), st.sampled_from(STOPS)), min_size=1))
def test_a_phase_never_goes_back_and_the_first_end_or_else_the_first_stop_is_kept(moves):
    run = Run(Mock(running_seconds=0, client=None, counters={}, nodes=[], input=None))
    for move in moves:
        run.advance(*move)
    stops = [stop for _, stop in moves if stop]
    assert run.phase == max(phase for phase, _ in moves)
    assert run.stop == next(iter([stop for stop in stops if stop.status in ENDED] + stops), None)


def test_which_phases_let_a_call_start():
    assert [phase for phase in Phase if phase.allows_call(inside_action=False)] == [Phase.RUNNING]
    assert [phase for phase in Phase if phase.allows_call(inside_action=True)] == [
        Phase.RUNNING,
        Phase.YIELDING,
    ]
