"""The keys `channels` and `webhook_hosts` of the file that `apply` reads."""

from console.config.schema.sections import KeyVariable, Removable


class ChannelConfig(Removable):
    url: KeyVariable = ""
    approvals: bool = True
    escalations: bool = True
    in_doubt: bool = True
    failures: bool = True
    levels: bool = True
    agents_may_send: bool = False


class WebhookHostConfig(Removable):
    secret: KeyVariable = ""
