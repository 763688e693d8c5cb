"""The path that a replay must follow. Its calls are compared at the gates, in `console.actions.ledger.replays`."""

from console.actions.ledger.replays import divergence_stop, should_rerun, stop_past_recording
from console.models import Call, Task
from console.policy.lifecycle import Stop


class ReplayPath:
    def __init__(self, replay: Task, origin: Task) -> None:
        """Call it on a database thread."""
        self.task = origin
        self.calls = list(origin.calls.defer("result", "prompt"))
        closed = {call.key for call in self.calls if not should_rerun(call)}
        self._steps: dict[str, str] = {}  # Names by place, in order.
        for data in origin.events.filter(kind="node.started").values_list("data", flat=True):
            if data["inside"] in closed:
                closed.add(data["place"])
            else:
                self._steps[data["place"]] = " › ".join(data["path"])
        started = replay.events.filter(kind="node.started").values_list("data", flat=True)
        self._visited = {data["place"] for data in started}

    def visit(self, place: str, path: tuple[str, ...]) -> Stop | None:
        if place in self._steps:
            self._visited.add(place)
            return None
        now = f"Today's code goes to the step “{' › '.join(path)}”"
        if instead := self._next_step():
            return divergence_stop(f"{now}, where the original went to “{instead}”.")
        return stop_past_recording(self.task, f"{now}, where the original ended.")

    def unused(self, keys: list[str], node: str) -> Stop | None:
        """`keys` name the recorded calls that a finished step has not made."""
        for call in self.calls if keys else ():
            if call.key in keys and call.kind != Call.Kind.QUESTION:
                return divergence_stop(f"In the step “{node}”, today's code does not call {call.signature}.")
        return None

    def unanswered(self, node: str) -> Stop:
        return stop_past_recording(self.task, f"The step “{node}” asks what the original did not answer.")

    def unvisited(self) -> Stop | None:
        instead = self._next_step()
        return (
            divergence_stop(f"Today's code ends where the original went to “{instead}”.") if instead else None
        )

    def _next_step(self) -> str:
        return next((name for place, name in self._steps.items() if place not in self._visited), "")
