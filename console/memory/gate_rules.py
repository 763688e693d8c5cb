"""Memory calls of defined agents. A memory failure never loses the answer, and is always recorded.

Each function takes a locked task.
"""

from console.actions.tasks.submissions import enqueue_new_task
from console.actions.tasks.transactions import record_limit
from console.db import clock
from console.models import Call, Task, Thread
from console.policy.lifecycle import Status, Stop
from console.protocol.causes import because, verbatim

MEMORY_SAVING_NODES = ("remember", "Remembering.after_agent")  # The nodes that save memories.
_FAILURES = {"recall_memories": because("recall_failed"), "save_memories": because("saving_failed")}
SUCCEED_WITH_ANSWER = Stop(Status.SUCCEEDED)


def record_not_saved(task: Task, stop: Stop) -> None:
    record_limit(task, "memory", because("nothing_remembered") + stop.cause)


def record_failure(task: Task, call: Call) -> None:
    """Record a failed memory call. The agent continues without it, so nobody would otherwise notice."""
    if (cause := _FAILURES.get(call.name)) and task.version and not task.version.graph:
        record_limit(task, "memory", cause + verbatim(call.message))


def defer_to_separate_task(task: Task, call: Call) -> bool:
    """If the call saves memories, move it and its approval to a separate task, and return True."""
    if call.pk or call.node not in MEMORY_SAVING_NODES or not task.version or task.version.graph:
        return False
    key = f"remember:{task.pk}"
    if not Task.objects.filter(requester=task.requester_id, idempotency_key=key).exists():
        owner = {"agent": task.agent, "requester": task.requester, "user": task.user}
        save_task = Task(
            thread=Thread.objects.create(**owner, created_at=clock.now()),
            number=1,
            version=task.version,
            graph=Task.REMEMBER,
            input=call.args,
            title=f"Remember: {' '.join(call.args['facts'])}"[:200],
            idempotency_key=key,
            **owner,
        )
        enqueue_new_task(save_task, by=task.requester.username)
        record_limit(task, "memory", because("saving_asks", task=save_task.short_id))
    return True
