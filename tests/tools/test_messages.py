import socket

import pytest
from langchain_core.tools import ToolException

from console import vault
from console.models import Channel
from console.notifications.senders import channels
from console.protocol.doubt import leaves_doubt
from console.tools.send_message import send_message
from tests.harness.receiver import Reply


@pytest.fixture(autouse=True)
def channel(db, receiver):
    Channel.objects.create(name="on-call", url=vault.encrypt(f"json://{receiver.host}/on-call"))
    url = vault.encrypt(f"json://{receiver.host}/?retry=3&optional=yes&rto=2")
    return Channel.objects.create(name="digest", url=url, agents_may_send=True)


def test_it_goes_only_to_a_channel_that_is_open_to_agents(receiver):
    with pytest.raises(ToolException, match=r"must be one of: digest\."):
        send_message.invoke({"text": "Hello", "channel": "on-call"})
    sent = send_message.invoke(
        {"title": "News", "text": "@everyone [Read](https://a.test)\n电话 13812345678"}
    )
    (message,) = [each.json for each in receiver.received]
    assert (sent, message["title"]) == ({"sent_to": "digest"}, "News")
    assert message["message"] == "＠everyone [Read] (https://a.test)\n电话 13812345678"


@pytest.mark.parametrize(
    ("reply", "in_doubt"),
    [(Reply(400), False), (Reply(504), True), (Reply(hang_up=True), True), (Reply(held=True), True)],
)
def test_a_failed_send_is_made_once_and_is_in_doubt_if_it_may_have_arrived(
    reply, in_doubt, receiver, monkeypatch
):
    monkeypatch.setattr(channels, "TIMEOUT_SECONDS", 0.5 if reply.held else 20)
    receiver.answer("/", reply)
    with pytest.raises(ConnectionError if in_doubt else ToolException) as raised:
        send_message.invoke({"text": "Hello"})
    assert (leaves_doubt(raised.value), len(receiver.wait())) == (in_doubt, 1)


def test_a_refused_connection_leaves_no_doubt():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        Channel.objects.update(url=vault.encrypt(f"json://127.0.0.1:{deaf.getsockname()[1]}/"))
        with pytest.raises(ToolException, match="did not take the message") as raised:
            send_message.invoke({"text": "Hello"})
    assert not leaves_doubt(raised.value)
