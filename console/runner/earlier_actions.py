"""Which of the actions that a task performed in earlier runs the present code has come back to.

The ledger knows a call by its place. Changed code can reach the same action at another place, where it looks
new. So an earlier action counts as matched only once this run meets it again, or goes on from a result that
holds it: a checkpoint, a finished node's writes, or a recorded call around it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ..protocol.records import CallRecord, Draft, StepRecord


@dataclass(eq=False)
class _Action:
    call: CallRecord
    chain: list[str]  # The places around it, outermost first, and then its own key.


class EarlierActions:
    def __init__(self, calls: Collection[CallRecord] = (), steps: Iterable[StepRecord] = ()) -> None:
        around = {call.key: call.place for call in calls}
        self._supersteps: dict[str, str] = {}  # By the node's place.
        self._names: dict[str, str] = {}  # Likewise.
        for step in steps:
            self._names[step.place] = step.node
            around[step.place], self._supersteps[step.place] = step.inside, step.superstep
        self._finished = [call for call in calls if _is_finished(call)]
        self._begun = {call.key for call in calls if call.begun}
        self._within: dict[str, list[_Action]] = defaultdict(list)  # By place, superstep or own key.
        self._open: dict[str, _Action] = {}
        self._entered: set[str] = set()
        for call in self._finished:
            chain = [call.key]
            while place := around.get(chain[0]):
                chain.insert(0, place)
            if chain[0] in around:  # Or else it is inside a hidden node, which leaves no event.
                self._open[call.key] = action = _Action(call, chain)
                for name in (*chain, *filter(None, map(self._supersteps.get, chain))):
                    self._within[name].append(action)

    def __bool__(self) -> bool:
        """Whether any action is still unmatched."""
        return bool(self._open)

    def enter(self, name: str) -> None:
        """This run has reached the call, node or superstep, so what is inside it may still be matched."""
        self._entered.add(name)
        if (action := self._open.get(name)) and not action.call.unmatched:
            self._open.pop(name, None)

    def match(self, name: str) -> list[CallRecord]:
        """This run goes on from the recorded result of the call, node or superstep. Return the actions in it."""
        calls = [action.call for action in self._within.get(name, ())]
        for call in calls:
            if not call.unmatched:
                self._open.pop(call.key, None)
        return calls

    def leave(self, name: str) -> list[CallRecord]:
        """The call, node or superstep ran again to its end. Returns the actions that it never came back to."""
        missed = [
            action.call
            for action in self._within.get(name, ())
            if action.call.key in self._open and action.call.key != name and not action.call.unmatched
        ]
        for call in missed:
            call.unmatched = True
        return missed

    def unmatched(self, draft: Draft, places: Collection[str]) -> list[CallRecord]:
        """Return the unmatched actions that a call inside `places` might repeat.

        Code that has not changed is trusted to match an action in a branch that runs beside the call.
        """
        if draft.key in self._begun:
            return []
        return [
            action.call
            for action in list(self._open.values())
            if action.call.unmatched
            or action.call.code != draft.code
            or not self._in_parallel_branch(action, places)
        ]

    def of_other_code(self, draft: Draft) -> list[CallRecord]:
        """Return the finished calls of the same tool that another version of the code made."""
        if draft.key in self._begun:
            return []
        return [call for call in self._finished if call.name == draft.name and call.code != draft.code]

    def from_another_run_of(self, node: str, superstep: str, draft: Draft) -> list[CallRecord]:
        """Return the calls from `of_other_code` that the top-level node made in another superstep."""
        if not (alike := self.of_other_code(draft)):
            return []
        places = [
            place
            for place, name in self._names.items()
            if name == node and self._supersteps[place] != superstep
        ]
        made = {
            action.call.key
            for place in places
            for action in self._within.get(place, ())
            if action.chain[0] == place
        }
        return [call for call in alike if call.key in made]

    def _in_parallel_branch(self, action: _Action, places: Collection[str]) -> bool:
        branch = next((place for place in action.chain if place not in places), "")
        return branch in self._entered or self._supersteps.get(branch) in self._entered


def _is_finished(call: CallRecord) -> bool:
    """Include a failed action, which may have done part of its work, and a refused one, which must stay refused."""
    return call.is_action and not call.forbidden and call.begun
