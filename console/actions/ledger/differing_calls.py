"""An action whose step has run again, and made it with other arguments. Each function takes a locked task."""

from itertools import islice

from console.actions.tasks.transactions import record_call_event
from console.models import Call, Task
from console.policy.variations import differences
from console.protocol.causes import NO_CAUSE, Cause, because, verbatim
from console.queries.counterparts import real_differences_from

_MAX_LISTED = 5


def decision_stands(task: Task, recorded: Call, draft: Call) -> bool:
    """A refusal or a person's answer performs nothing, so it also holds for a new id or a later time."""
    settled_by_person = recorded.status in (Call.Status.REFUSED, Call.Status.ANSWERED)
    return settled_by_person and not any(real_differences_from(task, recorded, draft.args))


def supersede(task: Task, recorded: Call) -> Call:
    """Free its key for the new call. Return the call to show beside that: one that was performed, if any was."""
    recorded.key, recorded.superseded = str(recorded.pk), True
    if not recorded.settled:
        outcome = "Stopped partway" if recorded.tries else "Not carried out"
        recorded.status, recorded.message = (
            Call.Status.FAILED if recorded.tries else Call.Status.REFUSED,
            f"{outcome}. Its step ran again, and asked for it with other arguments.",
        )
        data = {"args": recorded.args_in_force, "verdict": "replaced", "reason": recorded.message}
        record_call_event(task, "tool.refused", recorded, **data)
    recorded.save(update_fields=["key", "superseded", "status", "message"])
    before = Call.objects.filter(pk__in=recorded.approvals.values("earlier_call"), tries__gt=0)
    return recorded if recorded.tries else before.first() or recorded


def cause_to_ask(recorded: Call, call: Call) -> Cause:
    changes = NO_CAUSE
    for found in islice(differences(recorded.args, call.args), _MAX_LISTED):
        old, new = found.excerpts()
        # In one piece, since redaction goes by the name before a value.
        changes += verbatim(f"{'.'.join(map(str, found.path))}: “{old}” → “{new}”")
    before = because("earlier_arguments_ran" if recorded.tries else "earlier_arguments_unused")
    return because("other_arguments", changes=changes) + before
