import pytest

from console.actions.agents.levels import set_level
from console.errors import Invalid
from console.formats.yaml_tree import BadFile
from console.models import Channel, WebhookHost
from console.queries.access import COMMAND_LINE
from tests.harness.config_files import apply_yaml
from tests.notifications.helpers import SECRET, deliver

pytestmark = pytest.mark.django_db

FILE = """
channels:
  ops: {url: env:OPS_URL, failures: false}
webhook_hosts:
  Hooks.test: {secret: env:HOOK_SECRET}
"""


def test_channels_and_hosts_are_added_once_and_removed(monkeypatch, receiver):
    monkeypatch.setenv("OPS_URL", f"json://{receiver.host}/")
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    assert apply_yaml(FILE).changes
    assert not apply_yaml(FILE).changes
    assert (Channel.objects.get().failures, WebhookHost.objects.get().origin) == (False, "https://hooks.test")
    set_level("L1", "A drill", actor=COMMAND_LINE)
    deliver()
    assert "Why: A drill" in receiver.received[0].json["message"]
    apply_yaml("{channels: {ops: remove}, webhook_hosts: {'https://hooks.test/': remove}}")
    assert not Channel.objects.exists()
    assert not WebhookHost.objects.exists()


def test_a_variable_that_is_not_set_here_is_noted():
    assert [note.split(":")[0] for note in apply_yaml(FILE).notes] == [
        "channels.ops.url",
        "webhook_hosts.Hooks.test.secret",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("channels: {ops: {url: 'slack://hunter2'}}", "should name a variable"),
        ("channels: {ops: 'slack://hunter2'}", "should be a mapping"),
        ("channels: {ops: {levels: true}}", "channels.ops.url: is needed"),
        ("channels: {ops: {url: env:WRONG}}", "WRONG: Apprise cannot use"),
        ("webhook_hosts: {a.test: {secret: env:WRONG}}", "WRONG: A signing secret is"),
        ("webhook_hosts: {a.test: {}}", "webhook_hosts.a.test.secret: is needed"),
        ("webhook_hosts: {a.test/hook: {secret: env:UNSET}}", "Give only the host"),
    ],
)
def test_a_fault_is_named_without_the_secret(text, cause, monkeypatch):
    monkeypatch.setenv("WRONG", "hunter2")
    with pytest.raises((BadFile, Invalid), match=cause) as raised:
        apply_yaml(text)
    assert "hunter2" not in str(raised.value)
