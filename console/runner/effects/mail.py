"""A mail that a node sends through smtplib is a call. Connecting and signing in are not."""

import email
import email.policy
import smtplib
from contextlib import suppress
from typing import Any

from ...protocol.records import ToolDefinition, Via
from ..wrapping import Function, wrap
from .callers import find_actor
from .credentials import Credentials
from .direct_calls import Answer, call_for
from .recording import fields_for, summary

_DEFINITION = ToolDefinition(
    "A mail that a node sends without a tool.",
    {
        "type": "object",
        "properties": {name: {} for name in ("sender", "to", "subject", "body", "attachments")},
    },
    via=Via.MAIL,
)
_STEPS = "_agentops_steps"


def _set_up(original: Function, session: Any, /, *args: Any, **options: Any) -> Any:
    """Remember how the session was opened, since a server closes one that waits for a person."""
    result = original(session, *args, **options)
    earlier = [] if original.__name__ == "connect" else vars(session).get(_STEPS, [])
    vars(session)[_STEPS] = [*earlier, (original, args, options)]
    return result


def _reopen_if_closed(session: Any) -> None:
    with suppress(OSError):
        if session.noop()[0] == 250:
            return
    session.close()
    session.helo_resp = session.ehlo_resp = None
    try:
        for step, args, options in vars(session).get(_STEPS, []):
            step(session, *args, **options)
    except OSError as error:
        raise ConnectionRefusedError(
            f"The mail was not sent, since its session could not be reopened: {error}"
        ) from error


def _send(
    original: Function, session: Any, /, from_addr: str, to_addrs: Any, msg: Any, *args: Any, **options: Any
) -> Any:
    def send() -> Any:
        return original(session, from_addr, to_addrs, msg, *args, **options)

    def perform(admission: Any) -> Any:
        _reopen_if_closed(session)
        return {"refused": send()}

    to_addrs = [to_addrs] if isinstance(to_addrs, str) else list(to_addrs)
    if (caller := find_actor()) is None:
        return send()

    def describe() -> dict[str, Any]:
        return {"sender": from_addr, "to": to_addrs, **_contents(msg, credentials)}

    name, credentials = f"mail {_host_of(session)}", Credentials()
    if (call := call_for(caller, name, describe, _DEFINITION, credentials, smtplib.SMTPException)) is None:
        return send()
    result = call.run(perform)
    return {} if isinstance(result, Answer) else {to: tuple(why) for to, why in result["refused"].items()}


def _host_of(session: Any) -> str:
    for _, args, options in vars(session).get(_STEPS, [])[:1]:
        host = args[0] if args else options.get("host", "localhost")
        return host.partition(":")[0] if host.count(":") == 1 else host
    return "localhost"


def _contents(message: str | bytes, credentials: Credentials) -> dict[str, Any]:
    """Not its date, its id or its parts' boundaries, which differ each time that it is built."""
    data = message.encode(errors="replace") if isinstance(message, str) else message
    parsed: Any = email.message_from_bytes(data, policy=email.policy.default)
    texts, files = [], []
    for part in (each for each in parsed.walk() if not each.is_multipart()):
        content = part.get_payload(decode=True) or b""
        if part.get_content_maintype() == "text" and not part.is_attachment():
            try:
                texts.append(content.decode(part.get_content_charset() or "utf-8", "replace"))
            except LookupError:
                texts.append(content.decode(errors="replace"))
        else:
            files.append(f"{part.get_filename() or part.get_content_type()} ({summary(content)})")
    body = "\n\n".join(texts).replace("\r\n", "\n").strip()
    contents = {"subject": str(parsed["subject"] or ""), **fields_for("body", body, credentials.in_text)}
    return contents | ({"attachments": files} if files else {})


def install() -> None:
    for name in ("connect", "starttls", "login"):
        wrap(smtplib.SMTP, name, _set_up)
    wrap(smtplib.SMTP, "sendmail", _send)
