"""Channels and webhook hosts in the file that `apply` reads."""

from console.actions import vault
from console.actions.apply.applied import Applied, stored_or_new
from console.actions.errors import Invalid
from console.actions.notifications import channels, webhooks
from console.models import Channel, WebhookHost
from console.policy.config_file import ConfigFile
from console.policy.origins import BadAddress, allowed_origin


def apply_notifications(config: ConfigFile, applied: Applied) -> None:
    for name, wanted in config.channels.items():
        path, given = f"channels.{name}", wanted.given()
        channel = stored_or_new(Channel, name=name)
        if wanted.url:
            given["url"] = vault.refer_to(wanted.url)
            found = applied.check_variable(f"{path}.url", wanted.url, channels.service_name)
            given["service"] = found or (channel.service if given["url"] == channel.url else "")
        applied.set_or_remove(path, channel, wanted, given)

    for name, its in config.webhook_hosts.items():
        path, given = f"webhook_hosts.{name}", {}
        try:
            origin = allowed_origin(name)
        except BadAddress as error:
            raise Invalid(f"{path}: {error}") from error
        if its.secret:
            given["secret"] = vault.refer_to(its.secret)
            applied.check_variable(f"{path}.secret", its.secret, webhooks.check_secret)
        host = stored_or_new(WebhookHost, origin=origin)
        applied.set_or_remove(path, host, its, given)
