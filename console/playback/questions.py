"""Ties a question about a call to the call that then ran, so that the two are one step.

A graph's own approval middleware or Agent Inbox interrupt asks in one node, and the tool runs in another. So does the
check of a model's request for a function. The ledger has a row for each, and nothing that joins them.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from django.db.models import Q

from console.models import Approval, Call, Task
from console.policy.questions import Shape
from console.protocol.records import Via
from console.protocol.values import DELETED, digest

_ABOUT_A_CALL = (Shape.BATCHED, Shape.PER_CALL, Shape.INBOX)
_LETS_IT_RUN = (Approval.Status.APPROVED, Approval.Status.EDITED)


@dataclass(frozen=True)
class Question:
    call: int  # The ledger's row of the question itself.
    ran_as: int | None


@dataclass(frozen=True)
class Questions:
    """A task's questions about calls, by the id of the step that each is on its own."""

    by_step: dict[str, Question] = field(default_factory=dict)

    def with_related(self, calls: set[int]) -> set[int]:
        """Add the rows of the questions about these calls, and of the calls that these questions were about."""
        pairs = ({each.call, each.ran_as} for each in self.by_step.values() if each.ran_as)
        return calls.union(*(pair for pair in pairs if pair & calls))


def questions_of(task: Task) -> Questions:
    # Not as rows: a viewer's would be redacted, and then differ from the call.
    approvals = task.approvals.filter(shape__in=_ABOUT_A_CALL).values_list(
        "pk", "call", "status", "tool", "args", "edited_args", "reason"
    )
    checks = task.calls.filter(via=Via.REPLY).values_list("pk", "status", "name", "digest", "edited_args")
    asked, checked = [], []
    for pk, call, status, tool, args, edited, reason in approvals:
        wanted = "" if reason == DELETED else digest(tool, args if edited is None else edited)
        asked.append((f"question-{pk}", call, tool if status in _LETS_IT_RUN else "", wanted))
    for call, status, name, given, edited in checks:
        wanted = given if edited is None else digest(name, edited)
        checked.append((f"call-{call}", call, name if status == Call.Status.DONE else "", wanted))

    names = {name for _, _, name, _ in (*asked, *checked) if name}
    made = task.calls.filter(~Q(via=Via.REPLY), kind__in=(Call.Kind.TOOL, Call.Kind.NODE), name__in=names)
    calls = list(made.values_list("pk", "name", "digest"))
    return Questions(_match(asked, calls) | _match(checked, calls))


def _match(asked: list[tuple[str, int, str, str]], calls: list[tuple[int, str, str]]) -> dict[str, Question]:
    """Each question takes the first later call like it, as the gate does. Without a digest, the name must do."""
    alike, taken, found = defaultdict(list), set(), {}
    for pk, name, given in calls:
        alike[name, given].append(pk)
        alike[name, ""].append(pk)
    for step_id, call, name, wanted in asked:
        ran_as = next((pk for pk in alike[name, wanted] if pk > call and pk not in taken), None)
        taken.add(ran_as)
        found[step_id] = Question(call, ran_as)
    return found
