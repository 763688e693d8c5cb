"""A model call that offers functions or provider-side tools: their classes decide what is sent, and what comes back."""

from dataclasses import replace

from langchain_core.outputs import ChatResult

from ...protocol.messages import OfferTools
from ...protocol.records import Via
from ..frames import Frame
from . import functions, offers, provider_tools
from .gate import call_once
from .reply_checks import check_reply
from .request import ModelRequest


async def call_model(frame: Frame, request: ModelRequest) -> ChatResult:
    result = ChatResult(generations=[])
    try:
        return (result := await _call_with_offers(frame, request))
    finally:
        if frame.run.stream and request.caller:
            frame.run.stream.settle(request.caller, [each.message for each in result.generations])


async def _call_with_offers(frame: Frame, request: ModelRequest) -> ChatResult:
    body = request.body
    if not (offered := {offer.name: offer for offer in offers.in_body(body)}):
        return await call_once(frame, request)
    frame.check_open()
    listing = OfferTools({name: offer.definition for name, offer in offered.items()})
    risks = (await frame.run.request(listing)).risks
    of_provider = [offer for offer in offered.values() if offer.definition.via == Via.PROVIDER]
    # One that this step has been asked about stays gated, whatever its class is now.
    risks |= {row.name: "" for row in frame.expected if row.via == Via.PROVIDER}
    acting = [offer for offer in of_provider if risks.get(offer.name) != "read"]
    classed = {
        name: offer.definition
        for name, offer in offered.items()
        if offer not in of_provider and (risks.get(name) or name in frame.run.classed_functions)
    }
    for name in classed:
        functions.intercept(frame.run, name, getattr(body.get("tools"), "functions", {}).get(name))
    # A replay sends nothing. A reply that is not LangChain's cannot be changed, so it must not ask for these.
    is_shadow = not (frame.run.about.live or frame.run.original)
    withheld = [offer.name for offer in acting if is_shadow or risks.get(offer.name) == "forbidden"]
    withheld += [name for name in classed if risks.get(name) == "forbidden" and not request.has_messages]
    if withheld:
        request = request.with_body(offers.without(body, withheld))
    if acting := [offer for offer in acting if offer.name not in withheld or frame.run.original]:
        result = await provider_tools.call_model(frame, replace(request, may_act=True), acting)
    else:
        result = await call_once(frame, request)
    return await check_reply(frame, request, result, classed)
