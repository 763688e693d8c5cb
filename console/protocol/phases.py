from enum import IntEnum


class Phase(IntEnum):
    """The state machine of a run. It only moves down this list, and may skip steps.

    The worker owns it, and the runner has a copy. docs/explanation/architecture.md#the-phases-of-a-run says what
    causes each move.
    """

    RUNNING = 0  # Calls may start.
    YIELDING = 1  # Only the calls inside an action that is under way may start, so that it can finish.
    HALTED = 2  # No call may start. Those in flight finish.
    ABORTED = 3  # The graph, its model calls and its reads are given up. Actions in flight finish.
    UNRECORDED = 4  # A write failed, and later ones would refer to it. Only the release may be written.
    CLOSED = 5  # The lease is released, or left to the sweep. Nothing may be written.

    def allows_call(self, *, inside_action: bool) -> bool:
        return self <= (Phase.YIELDING if inside_action else Phase.RUNNING)
