"""A request that lets a provider run a tool which can act is made inside an action, so it is made once."""

from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.outputs import ChatResult

from ...protocol.doubt import leaves_doubt
from ...protocol.messages import ActionAdmission
from ...protocol.providers import Fault
from ...protocol.records import CallKind, CallStatus, Draft
from ...protocol.values import digest, to_masked_json
from ..action_gate import Request, pass_gate
from ..frames import Frame, require_frame
from ..loops import in_thread, wait_in_thread
from . import mcp_approvals, offers, replies
from .gate import as_record, call_once, from_record, provider_failure
from .offers import Offer
from .request import ModelRequest

_MAY_HAVE_RUN = (Fault.SERVER, Fault.CONNECTION, Fault.TIMEOUT, Fault.MALFORMED, Fault.OTHER)
_SHOWN_CHARACTERS = 10_000


@dataclass(frozen=True)
class _Use:
    """What a request would let the provider do."""

    offer: Offer
    args: dict[str, Any]
    approval_id: str = ""  # The provider's, if it has asked.


async def call_model(frame: Frame, request: ModelRequest, acting: list[Offer]) -> ChatResult:
    asking = {offer.name: offer for offer in acting if offer.has_approval_step}
    tools = request.body.get("tools", [])
    if asking:
        request = request.with_body({"tools": mcp_approvals.requiring_approval(tools, asking)})
    results: list[ChatResult] = []
    while True:
        uses = [
            _Use(offer, {"request": _last_words(request)}) for offer in acting if offer.name not in asking
        ]
        uses += [
            _Use(offer, {"tool": asked.tool, "arguments": asked.arguments}, asked.id)
            for asked in mcp_approvals.granted_in(request.messages)
            for offer in asking.values()
            if asked.server in (offer.name, "")
        ]
        if frame.run.original:  # A tool may have had another class then.
            uses = [use for use in uses if any(row.name == use.offer.name for row in frame.expected)]
        request, result = await _send(frame, request, uses)
        results.append(result)
        reply = result.generations[0].message
        asked_for = mcp_approvals.asked_in(reply)
        if not asked_for or not all(
            each.server in asking and each.is_unexpected(tools) for each in asked_for
        ):
            return request.merged(results) if len(results) > 1 else result
        answers = HumanMessage([mcp_approvals.answer(each.id) for each in asked_for])
        request = replace(request, messages=[*request.messages, reply, answers])


async def _send(frame: Frame, request: ModelRequest, uses: list[_Use]) -> tuple[ModelRequest, ChatResult]:
    """Each use is an action around the others, and the innermost sends. Also return the request as it went."""
    if not uses:
        return request, await _call_or_doubt(frame, request)
    use, *others = uses

    def perform(admission: ActionAdmission) -> Any:
        inner = require_frame()
        inner.container = bool(others)  # Nothing has happened while it waits for those.
        sent, result = wait_in_thread(frame.run.launch(_send(inner, request, others)))
        return as_record(result) | {"last": sent.messages[-1:]}

    name = use.offer.name
    draft = Draft(
        CallKind.TOOL, digest(name, use.args), name, to_masked_json(use.args), via=use.offer.definition.via
    )
    gated = Request(draft, use.offer.definition, None, perform, _display_value, in_thread, request.context)
    admission, outcome = await pass_gate(frame, gated)
    if admission.outcome and admission.call.status == CallStatus.ANSWERED:
        return request, request.answered(admission.outcome.text)
    if admission.outcome and admission.call.status == CallStatus.REFUSED:
        if use.approval_id:
            denied = mcp_approvals.denied(request.messages, use.approval_id, admission.outcome.message)
            return await _send(frame, replace(request, messages=denied), others)
        return await _send(frame, request.with_body(offers.without(request.body, [name])), others)
    stored = outcome.unwrap()
    return replace(request, messages=[*request.messages[:-1], *stored["last"]]), from_record(stored)


async def _call_or_doubt(frame: Frame, request: ModelRequest) -> ChatResult:
    try:
        return await call_once(frame, request)
    except Exception as error:
        failure, is_action = provider_failure(error), frame.call and frame.target is None
        doubt = ConnectionError(f"{failure} The provider may have run the tool.")
        doubt.__cause__ = error
        if is_action and failure and failure.fault in _MAY_HAVE_RUN and leaves_doubt(doubt):
            raise doubt from error
        raise


def _last_words(request: ModelRequest) -> str:
    return request.messages[-1].text[:_SHOWN_CHARACTERS] if request.messages else ""


def _display_value(stored: dict[str, Any]) -> Any:
    return replies.readable(stored["generations"][0][0])["content"]
