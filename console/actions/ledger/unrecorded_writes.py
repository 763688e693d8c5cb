"""An SQL write or a change to a file has no result that the ledger could give in its place."""

from console.models import Call
from console.policy.lifecycle import Reason, Stop, failure
from console.protocol.causes import Cause, because


def describe(call: Call) -> Cause:
    if "file" in call.args:
        return because("file_write", file=call.args["file"])
    return because("sql_write", sql=" ".join(call.args.get("sql", "").split())[:200])


def stop_in_shadow(call: Call) -> Stop:
    return failure(Reason.ERROR, because("write_in_shadow", node=call.node, write=describe(call)))
