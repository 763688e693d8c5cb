"""What the holder of a lease knows without asking the database, since nobody else adds to its task's ledger."""

from dataclasses import dataclass, field

from console.db.prepared import Prepared
from console.models import Call, Task

_ledger = Prepared(lambda *, task: Call.objects.filter(task=task).values_list("key", "digest").order_by())


@dataclass
class Known:
    """The defaults know nothing, which is always safe. A transaction that fails goes back to them."""

    task: Task | None = None  # As it was last committed.
    names: set[str] | None = None  # At least the keys and digests of the ledger's rows.
    messages: dict[str, int] | None = None  # The numbers of the thread's newest messages, by digest.
    model_calls: dict[int, Call] = field(default_factory=dict)  # Those that are started, by id.
    only_reads: bool = False  # No action was started and no card opened, so none can be left over.

    @classmethod
    def at_claim(cls, task: Task) -> "Known":
        if task.has_history:
            return cls(task)
        return cls(task, set(), {} if task.number == 1 else None, only_reads=True)

    def forget(self) -> None:
        vars(self).update(vars(Known()))


def known(task: Task) -> Known:
    return vars(task).get("known") or vars(task).setdefault("known", Known())


def may_hold(task: Task, name: str) -> bool:
    """False if no row of the ledger has this key or digest. From now on, one may."""
    facts = known(task)
    if facts.names is None:
        facts.names = {each for row in _ledger.rows(task=task.pk) for each in row}
    held = name in facts.names
    facts.names.add(name)
    return held
