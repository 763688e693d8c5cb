"""The path that a replay must follow. The worker compares its calls, in `console.actions.ledger.replays`."""

from ..protocol.causes import Cause, because
from ..protocol.records import Problem, ProblemKind, ReplayPlan, StepRecord


class ReplayPath:
    def __init__(self, plan: ReplayPlan, taken: list[StepRecord]) -> None:
        self._plan = plan
        self._visited = {step.place for step in taken}

    def visit(self, place: str, path: tuple[str, ...]) -> Problem | None:
        if place in self._plan.steps:
            self._visited.add(place)
            return None
        node = " › ".join(path)
        if instead := self._next_step():
            return _diverged(because("other_step", node=node, original=instead))
        return Problem(ProblemKind.PAST_RECORDING, because("extra_step", node=node))

    def skip_inside(self, path: tuple[str, ...]) -> None:
        """The ledger has given a node's result, so the steps inside it are not missed."""
        inside = " › ".join((*path, ""))
        self._visited |= {place for place, name in self._plan.steps.items() if name.startswith(inside)}

    def unused(self, keys: list[str], node: str) -> Problem | None:
        """`keys` name the recorded calls that a finished step has not made."""
        for key, signature in self._plan.signatures.items() if keys else ():
            if key in keys:
                return _diverged(because("call_left_out", node=node, call=signature))
        return None

    def unanswered(self, node: str) -> Problem:
        return Problem(ProblemKind.PAST_RECORDING, because("extra_question", node=node))

    def unvisited(self) -> Problem | None:
        instead = self._next_step()
        return _diverged(because("ends_early", original=instead)) if instead else None

    def _next_step(self) -> str:
        return next((name for place, name in self._plan.steps.items() if place not in self._visited), "")


def _diverged(cause: Cause) -> Problem:
    return Problem(ProblemKind.REPLAY_DIVERGED, cause)
