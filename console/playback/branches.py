"""Tells apart what would look alike: several subgraphs that one node ran, and one node started several times."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from console.models import Message, Task
from console.playback.steps import Step
from console.policy.histories import in_ranges
from console.policy.variations import common_prefix_length
from console.protocol.values import as_list

_MAX_SHARED_CHARACTERS = 30
_MAX_CHARACTERS = 300


@dataclass(eq=False)
class Branch:
    number: int
    nodes: list[Step]
    position: int  # Among the steps around it, as an event's `seq`.
    is_subgraph: bool  # Or else it is one node.
    parallel: bool = True
    first_model_call: Step | None = None
    asked: str = ""  # Set by `describe_branches`.


def find_forks(nodes: list[Step], place: str) -> list[list[Branch]]:
    """Return the sets of branches among the nodes that ran at one place. Those of subgraphs come first."""
    forks = []
    if place and len(runs := _subgraph_runs(nodes)) > 1:
        by_start = sorted(runs, key=lambda run: run[0].seq)
        parallel = any(
            one[-1].unfinished or one[-1].last_seq > following[0].seq for one, following in pairwise(by_start)
        )
        starts = (run[0].seq for run in by_start)
        forks.append(
            [
                Branch(n, run, next(starts), True, parallel)
                for n, run in enumerate(runs if parallel else by_start, 1)
            ]
        )
    alike = defaultdict(list)
    for node in nodes:
        alike[node.facts.get("superstep") or node.id, node.facts.get("node")].append(node)
    for twins in alike.values():
        if len(twins) > 1:
            forks.append([Branch(number, [node], node.seq, False) for number, node in enumerate(twins, 1)])
    return forks


def _subgraph_runs(nodes: list[Step]) -> list[list[Step]]:
    """Group the nodes by the run of a graph that they belong to, in the order of the runs' numbers."""
    if not all("subgraph" in node.facts for node in nodes):  # Older events do not say.
        return [nodes]
    runs = defaultdict(list)
    for node in nodes:
        runs[node.facts["subgraph"]].append(node)
    return [runs[number] for number in sorted(runs, key=lambda number: (len(number), number))]


def describe_branches(task: Task, forks: list[list[Branch]]) -> None:
    """Give each branch the newest message of its first prompt that not all of the others have too."""
    ids = [each.first_model_call.facts["call"] for fork in forks for each in fork if each.first_model_call]
    ranges = dict(task.calls.filter(pk__in=ids).values_list("pk", "prompt"))
    chosen: dict[Branch, int] = {}
    for fork in forks if ids else ():
        prompts = {
            branch: in_ranges(ranges.get(call.facts["call"], []))
            for branch in fork
            if (call := branch.first_model_call)
        }
        shared = set.intersection(*map(set, prompts.values())) if prompts else set()
        for branch, numbers in prompts.items():
            if own := [number for number in numbers if number not in shared] or numbers:
                chosen[branch] = own[-1]
    messages = Message.objects.filter(thread=task.thread_id, number__in=chosen.values())
    texts = {message.number: " ".join(" ".join(_texts_in(message.data)).split()) for message in messages}
    for fork in forks:
        asked = {branch: texts[chosen[branch]] for branch in fork if chosen.get(branch) in texts}
        start = _shared_start({*asked.values()})
        for branch, text in asked.items():
            branch.asked = ("…" if start else "") + text[start : start + _MAX_CHARACTERS]


def _texts_in(message: dict[str, Any]) -> Iterator[str]:
    for block in as_list(message.get("content")):
        if isinstance(text := block.get("text") if isinstance(block, dict) else block, str):
            yield text


def _shared_start(texts: set[str]) -> int:
    """Return how much to leave out of texts that were made from one template."""
    shared = min(texts)[: common_prefix_length(min(texts), max(texts))] if len(texts) > 1 else ""
    if len(shared) <= _MAX_SHARED_CHARACTERS:
        return 0
    lead_in = len(shared) - _MAX_SHARED_CHARACTERS // 2
    return shared.find(" ", lead_in) + 1 or lead_in
