"""Ledger rows as a runner sees them, and the other way round."""

import json
from base64 import b64decode, b64encode

from console import vault
from console.models import Call
from console.policy.levels import Risk
from console.protocol.records import CallKind, CallRecord, CallStatus, Draft, RecordedOutcome, Via
from console.protocol.values import mask_secrets, to_masked_json


def call_of(draft: Draft, *, trusted: bool) -> Call:
    """Only the console's own graphs have members, whose rules are another agent's."""
    return Call(
        kind=draft.kind.value,
        name=mask_secrets(draft.name),
        args=to_masked_json(draft.args),  # The runner does not know the console's secrets.
        digest=draft.digest,
        tool_call_id=draft.tool_call_id,
        key=draft.key,
        place=draft.place,
        node=draft.node,
        superstep=draft.superstep,
        member=draft.member if trusted else "",
        code=draft.code,
        branch=draft.branch[:12],
        session=draft.session[:12],
        via=draft.via.value,
        state_keys=to_masked_json(draft.state_keys),
    )


def record_of(call: Call) -> CallRecord:
    to_run_again = call.status in (Call.Status.ASKED, Call.Status.APPROVED)
    return CallRecord(
        id=call.pk,
        key=call.key,
        place=call.place,
        kind=CallKind(call.kind),
        name=call.name,
        status=CallStatus(call.status),
        digest=call.digest,
        tool_call_id=call.tool_call_id,
        position=call.position,
        code=call.code,
        is_action=call.is_action,
        acted=call.acted,
        repeatable=call.repeatable,
        tries=call.tries,
        begun=call.settled or (call.tries > 0 and not to_run_again),
        forbidden=call.risk == Risk.FORBIDDEN,
        unmatched=call.unmatched,
        covered=call.covered,
        via=Via(call.via),
    )


def outcome_of(call: Call) -> RecordedOutcome | None:
    if not call.settled:
        return None
    answer = call.value if call.status == Call.Status.ANSWERED else None
    result = None if call.result is None else bytes(call.result)
    if call.sealed_result:
        result = b64decode(vault.decrypt(call.sealed_result))
    return RecordedOutcome(result, call.error_type, call.message, answer)


def sealed(result: bytes | None) -> str:
    return vault.seal(b64encode(result).decode()) if result else ""


def notes_on(call: Call) -> tuple[str, str]:
    """What the model is told before the call's result, and after it."""
    if call.edited_args is None:
        return "", call.warning
    edited = json.dumps(call.edited_args, ensure_ascii=False)
    return f"Note: a person changed this call's arguments to {edited}.", call.warning
