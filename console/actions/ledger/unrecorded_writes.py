"""An SQL write or a change to a file has no result that the ledger could give in its place."""

from console.actions.tasks.transactions import record_call_event
from console.models import Call, Task
from console.policy.lifecycle import Reason, Stop, failure
from console.protocol.causes import Cause, because


def describe(call: Call) -> Cause:
    if "file" in call.args:
        return because("file_write", file=call.args["file"])
    return because("sql_write", sql=" ".join(call.args.get("sql", "").split())[:200])


def stop_in_shadow(task: Task, call: Call) -> Stop:
    stop = failure(Reason.ERROR, because("write_in_shadow", node=call.node, write=describe(call)))
    call.save()  # Not as refused: once the node has a class, a retry gets past it.
    why = {"reason": stop.detail, "cause": stop.cause.sentences}
    record_call_event(task, "tool.refused", call, args=call.args, verdict="shadow", shadow=True, **why)
    return stop
