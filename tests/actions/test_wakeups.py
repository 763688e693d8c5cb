import threading
from queue import SimpleQueue

from console.actions import wakeups
from tests.harness import wait_for


def idle_sender(send):
    sender = wakeups._Sender("test", send, urgent=True)
    sender._thread.start()
    wait_for(lambda: sender._is_idle, what="the sender to wait")
    return sender


def test_an_urgent_wake_up_is_sent_before_its_caller_goes_on(monkeypatch):
    monkeypatch.setattr(wakeups, "_HEAD_START_SECONDS", 3600)
    sent = []
    idle_sender(sent.append)._add("first")
    assert sent == [{"first"}]


def test_a_send_that_hangs_lets_callers_go_on_and_their_wake_ups_gather():
    sent, answered = SimpleQueue(), threading.Event()

    def send(items):
        sent.put(items)
        answered.wait()

    sender = idle_sender(send)
    sender._add("first")
    assert sent.get(timeout=60) == {"first"}
    sender._add("second")
    sender._add("third")
    answered.set()
    assert sent.get(timeout=60) == {"second", "third"}
