"""Applies a file's channels and webhook hosts."""

from console import vault
from console.config.apply.applied import ApplyResult, get_or_build
from console.config.schema.config_file import ConfigFile
from console.errors import Invalid
from console.models import Channel, WebhookHost
from console.notifications.actions.webhook_hosts import check_secret
from console.notifications.senders import channels
from console.policy.origins import BadAddress, parse_allowed_origin


def apply_notifications(config: ConfigFile, result: ApplyResult) -> None:
    for name, wanted in config.channels.items():
        path, given = f"channels.{name}", wanted.given()
        channel = get_or_build(Channel, name=name)
        if wanted.url:
            given["url"] = vault.env_reference(wanted.url)
            service = result.check_variable(f"{path}.url", wanted.url, channels.service_name)
            given["service"] = service or (channel.service if given["url"] == channel.url else "")
        result.set_or_remove(path, channel, wanted, given)

    for name, host_config in config.webhook_hosts.items():
        path, given = f"webhook_hosts.{name}", {}
        try:
            origin = parse_allowed_origin(name)
        except BadAddress as error:
            raise Invalid(f"{path}: {error}") from error
        if host_config.secret:
            given["secret"] = vault.env_reference(host_config.secret)
            result.check_variable(f"{path}.secret", host_config.secret, check_secret)
        host = get_or_build(WebhookHost, origin=origin)
        result.set_or_remove(path, host, host_config, given)
