"""An SQL write or a change to a file has no result that the ledger could give in its place."""

from console.models import Call
from console.policy.lifecycle import Reason, Stop, failure

FAILED_PARTWAY = "It failed after it had begun to write. Running it again repeats what it had written."


def describe(call: Call) -> str:
    if "file" in call.args:
        return f"a change to the file {call.args['file']}"
    return f"an SQL write ({' '.join(call.args.get('sql', '').split())[:200]})"


def stop_in_shadow(call: Call) -> Stop:
    return failure(
        Reason.ERROR,
        f"The node “{call.node}” was stopped before {describe(call)}, since this task must perform nothing. "
        "To have it skipped here, class it on the agent's page: as risky to be asked in live tasks, or as write "
        "to let it run there. Class it as read if its writes are harmless.",
    )
