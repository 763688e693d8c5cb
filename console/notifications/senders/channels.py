"""Sends one message through Apprise."""

import logging
import re
import sys
from contextvars import ContextVar
from html import escape
from typing import Any

from django.utils.translation import gettext as _

from console import vault
from console.actions.audit import audit
from console.errors import Invalid
from console.models import Channel
from console.notifications.actions.outcome import Outcome, link_to
from console.notifications.senders import chat_limits
from console.policy.chat_text import neutralize_markup
from console.policy.roles import Verb
from console.protocol.doubt import leaves_doubt
from console.protocol.values import mask_secrets
from console.queries.access import Actor, require

TIMEOUT_SECONDS = 20

# Apprise plugins that only talk to a server. Others drive the desktop, run programs, or use the machine's
# own credentials, and each release adds more, so this is an allowlist.
_REMOTE_PLUGINS = re.compile(
    "apprise_api|bark|brevo|custom_(json|form|xml)|dingtalk|discord|email|feishu|google_chat|gotify|ilert"
    "|incidentio|lark|line|mailgun|matrix|mattermost|nextcloudtalk|ntfy|office365|opsgenie|pagerduty|postmark"
    "|pushdeer|pushover|pushplus|resend|rocketchat|sendgrid|serverchan|signal_api|slack|smtp2go|splunk"
    "|telegram|twilio|vonage|webexteams|wecombot|whatsapp|workflows|wxpusher|zoom|zulip"
)
_FILE_OPTION = re.compile("templ|file|attach|pgp|pem|cert")
_GATEWAY_ERROR = re.compile(r"error=50[24]\b")

LoggedError = tuple[str, BaseException | None]
_logged_errors: ContextVar[list[LoggedError]] = ContextVar("logged_errors")


def _capture_log_record(record: logging.LogRecord) -> bool:
    """Capture Apprise's warnings, and keep its records out of the log, since they may contain the URL.

    Apprise reports why a send failed only by logging, from inside its `except` block.
    """
    if (logged := _logged_errors.get(None)) is None:
        return True
    if record.levelno >= logging.WARNING:
        logged.append((record.getMessage(), sys.exception()))
    return False


logging.getLogger("apprise").addFilter(_capture_log_record)


def build_service(url: str, *, from_browser: bool) -> Any:
    """Return the Apprise service for the URL. Error messages never include the URL."""
    from apprise import Apprise, AppriseAsset
    from apprise.plugins import N_MGR, url_to_dict

    asset = AppriseAsset(app_id="AgentOps Console", app_desc="AgentOps Console", allow_templates=False)
    token = _logged_errors.set([])
    try:
        parts = url_to_dict(url)
        if parts and from_browser:
            _require_remote_plugin(N_MGR[parts["schema"]], parts)
        service = Apprise.instantiate(parts, asset=asset) if parts else None
    finally:
        _logged_errors.reset(token)
    if service is None:
        raise Invalid(_("Apprise cannot use this address. Check it against the form that its service takes."))
    service.retry, service.optional = 0, False  # We do the retries, and need to see every failure.
    return service


def service_name(url: str, *, from_browser: bool = False) -> str:
    return str(build_service(url, from_browser=from_browser).service_name)


def _require_remote_plugin(plugin: Any, parts: dict[str, Any]) -> None:
    if not _REMOTE_PLUGINS.fullmatch(plugin.__module__.split(".")[2]):
        raise Invalid(
            _("A channel for %(service_name)s can be set only by the command “apply”.")
            % {"service_name": plugin.service_name}
        )
    if option := next(filter(_FILE_OPTION.search, parts.get("qsd", ())), None):
        raise Invalid(
            _("The option “%(option)s” can name a file, so only the command “apply” can set it.")
            % {"option": option}
        )


def send(channel: Channel, title: str, text: str, *, path: str = "", tone: str = "info") -> Outcome:
    """`path` is the page to link to."""
    from apprise import Apprise, AppriseResultStatus, NotifyFormat
    from apprise.conversion import convert_between

    try:
        service = build_service(vault.reveal(channel.url), from_browser=not vault.is_reference(channel.url))
    except (vault.UnreadableSecret, Invalid) as error:
        return Outcome(False, str(error))
    # Converted here, not by Apprise, which would escape the link with the rest.
    body_format = service.resolve_format(NotifyFormat.TEXT)
    title, body = (
        neutralize_markup(title),
        convert_between(NotifyFormat.TEXT, body_format, neutralize_markup(text)),
    )
    if service.title_maxlen <= 0:  # The service has no title, so it becomes the body's first line.
        title = convert_between(NotifyFormat.TEXT, body_format, title)
    if path:
        link = link_to(path)
        links = {
            "html": f'<br><a href="{escape(link)}">{escape(link)}</a>',
            "markdown": f"\n\n[{link}]({link})",
        }
        body += links.get(body_format.value, f"\n{link}")

    chat_limits.configure_service(service, title + body)
    logged: list[LoggedError] = []
    token = _logged_errors.set(logged)
    try:
        with Apprise(service).notify(
            body, title, tone, body_format=body_format, timeout=TIMEOUT_SECONDS
        ) as result:
            status = result.status
    finally:
        _logged_errors.reset(token)
    if status == AppriseResultStatus.SUCCESS:
        return Outcome(True, f"{service.service_name} took the message.")
    if status == AppriseResultStatus.TIMEOUT:
        return Outcome(False, f"No answer within {TIMEOUT_SECONDS} s.", unknown=True)
    detail, exception = logged[0] if logged else ("The service did not take the message.", None)
    unknown = any(_GATEWAY_ERROR.search(line) or (raised and leaves_doubt(raised)) for line, raised in logged)
    cause = f" ({type(exception).__name__})" if exception else ""
    return Outcome(False, _mask_url_parts(detail, service)[:300] + cause, unknown=unknown)


def _mask_url_parts(detail: str, service: Any) -> str:
    """Mask the URL's long parts: some errors quote a bare token, which `mask_secrets` cannot recognise."""
    for part in re.findall(r"[\w.~+-]{12,}", service.url(privacy=False)):
        detail = detail.replace(part, "…")
    return mask_secrets(detail)


def send_test(channel: Channel, *, actor: Actor) -> str:
    require(actor, Verb.CONFIGURE)
    audit("channel.tested", channel, actor=actor)
    text = f"{actor.username} is testing the channel “{channel}”. Nothing needs doing."
    outcome = send(channel, "A test from AgentOps Console", text, path="/admin/")
    if not outcome.ok:
        raise Invalid(outcome.detail)
    return outcome.detail
