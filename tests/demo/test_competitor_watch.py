import uuid
from contextlib import contextmanager

import httpx
import pytest

from agentops.environment import stored_secret_key
from console import vault
from tests.demo.helpers import answer, sample_web, why_it_gave_up
from tests.harness import wait_for
from tests.harness.receiver import Reply

pytestmark = pytest.mark.slow

AGENT = "competitor_watch"


@pytest.fixture
def publish(own_web):
    """Sets a feed's titles, and gives its address."""
    path = f"/{uuid.uuid4().hex}"

    def publish(*titles, text=""):
        items = "".join(
            f"<item><title>{one}</title><description>{text}</description></item>" for one in titles
        )
        body = f'<?xml version="1.0"?><rss version="2.0"><channel>{items}</channel></rss>'
        return own_web.answer(path, Reply(body=body, headers={"Content-Type": "application/rss+xml"}))

    return publish


@pytest.fixture
def channel_that(demo, receiver, settings):
    """An admin's own channel, `team`, which answers as it is told."""
    settings.SECRET_KEY = stored_secret_key(demo.home)

    @contextmanager
    def channel_that(reply):
        demo.query(
            "INSERT INTO console_channel (name, url, service, approvals, escalations, in_doubt, failures, "
            "levels, agents_may_send) VALUES ('team', %s, '', 0, 0, 0, 0, 0, 1)",
            [vault.encrypt(receiver.answer("/hook", reply).replace("http", "json"))],
        )
        try:
            yield
        finally:
            demo.query("DELETE FROM console_channel")

    return channel_that


def run(api, request, decision="approve", **body):
    """The digest that was offered, and the task once it has ended."""
    task = api.submit(AGENT, request)
    [approval] = api.pending(task)
    assert approval["tool"] == "send_message"
    api.decide(approval, decision, **body)
    return approval["args"]["text"], api.until(task)


def chat(demo):
    return httpx.get(f"{sample_web(demo)}/chat", trust_env=False).text


def test_it_reports_only_what_is_new_and_otherwise_asks_nobody(demo, api, publish):
    feed = publish("Alpha launch")
    digest, first = run(api, f"Watch {feed}.")
    assert "Alpha launch" in digest
    assert "posted to sample-chat" in first["answer"]
    quiet = api.until(api.submit(AGENT, "Again", thread=first["thread"]), "succeeded")
    assert (quiet["answer"], quiet["usage"]["model_calls"]) == ("Nothing is new, so no digest was posted.", 0)

    digest, _ = run(api, publish("Beta launch", "Alpha launch"))
    assert "Beta" in digest
    assert "Alpha" not in digest
    assert answer(api, api.replay(first)) == first["answer"]
    assert chat(demo).count("\nAlpha launch") == 1
    assert "Alpha" in api.pending(demo.api("requester").submit(AGENT, feed))[0]["args"]["text"]


def test_a_digest_that_was_not_sent_leaves_its_items_new(demo, api, publish, channel_that):
    feed = publish("Gamma launch")
    assert "not posted" in answer(api, api.submit(AGENT, feed, mode="shadow"))
    assert "Too early" in run(api, feed, "reject", message="Too early")[1]["answer"]
    assert "not posted" in run(api, feed, "respond", message="I will tell them")[1]["answer"]
    with channel_that(Reply(400)):
        assert "team did not take the message" in why_it_gave_up(api, run(api, feed)[1])
    assert "Gamma" not in chat(demo)
    assert "Gamma" in run(api, feed)[0]


def test_a_page_is_reported_by_its_changed_lines_and_a_failed_site_is_noted(api, own_web):
    gone = own_web.answer("/gone", Reply(500))

    def with_price(price):
        page = Reply(body=f"Our prices\nThe kettle costs {price}", headers={"Content-Type": "text/plain"})
        return run(api, f"关注{own_web.answer('/prices', page)}，{gone}")[0]

    assert "Our prices" in with_price(10)
    for price in (12, 10):
        digest = with_price(price)
        assert f"costs {price}" in digest
        assert "Our prices" not in digest
        assert f"Not read: {gone}" in digest
    assert "No site could be read" in why_it_gave_up(api, api.submit(AGENT, gone))


def test_what_does_not_fit_waits_for_the_next_digest(api, publish):
    titles = [f"Item {letter} {'long ' * 30}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    feed = publish(*titles, text="word " * 90)
    first, second = run(api, feed)[0], run(api, feed)[0]
    assert "Left for the next digest" in first
    assert [f"{first}{second}".count(f"\n{title[:7]}") for title in titles] == [1] * 20


@pytest.mark.parametrize("text", ["Watch our rivals", " ".join(f"http://127.0.0.1/{n}" for n in range(11))])
def test_it_needs_one_to_ten_addresses(api, text):
    assert "Name 1 to 10" in why_it_gave_up(api, api.submit(AGENT, text))


def test_an_overview_with_a_made_up_figure_is_left_out(configured, model):
    api, prompt = configured.api(), model.script("Prices fell by 77%.")
    [approval] = api.pending(api.submit(AGENT, f"{sample_web(configured)}/amperlark/prices {prompt}"))
    assert approval["args"]["text"].startswith("Amperlark prices (sample)")


def test_a_schedule_runs_it(demo, applied, api, publish):
    due = "UPDATE console_schedule SET input = %s, next_at = datetime('now', '-400 days')"
    demo.query(due, [publish("Delta launch")])

    def digests():
        return [
            approval
            for approval in api.all("approvals/", status="pending")
            if "Delta" in str(approval["args"])
        ]

    api.decide(wait_for(digests)[0], "approve")
    wait_for(lambda: "Delta launch" in chat(demo))


def test_a_digest_in_doubt_is_marked_once_a_person_says_that_it_arrived(api, publish, channel_that):
    request = {"messages": publish("Epsilon launch"), "channel": "team"}
    with channel_that(Reply(hang_up=True)):
        task = api.submit(AGENT, request)
        api.decide(api.pending(task)[0], "approve")
        [doubt] = api.pending(task)
        assert doubt["kind"] == "in_doubt"
        api.decide(doubt, "respond")
        assert "posted to team" in answer(api, task)
    assert "Nothing is new" in answer(api, api.submit(AGENT, request))
