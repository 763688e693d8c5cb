import httpx
import pytest
from django.urls import reverse
from langchain_core.tools import ToolException

from console.demo.sample_web import content
from console.demo.sample_web.defaults import use_sample_web
from console.demo.sample_web.server import start_sample_web
from console.models import Agent, Channel, WebAccess
from console.process_state import this_process
from console.tools.fetch_page import fetch_page
from console.tools.read_feed import read_feed
from console.tools.send_message import send_message
from console.tools.web_search import web_search
from tests.harness.receiver import Reply

pytestmark = pytest.mark.django_db


@pytest.fixture(scope="module")
def served():
    return start_sample_web(0)


@pytest.fixture
def web(served):
    use_sample_web(served)
    yield served
    this_process.fallback_web_access = this_process.fallback_channel = None


def test_the_demo_opens_one_port_and_stores_no_allowance(web, receiver):
    assert len(read_feed.invoke({"url": f"{web}/voltquill/feed.xml"})["entries"]) == 3
    with pytest.raises(ToolException, match="not among the allowed"):
        fetch_page.invoke({"url": receiver.answer("/", Reply(body="Private"))})
    assert not receiver.received
    this_process.fallback_web_access = None
    with pytest.raises(ToolException, match="not among the allowed"):
        fetch_page.invoke({"url": web})


def test_whatever_an_admin_has_set_up_wins(web):
    WebAccess.objects.create()
    Channel.objects.create(name="alerts", url="env:UNSET")
    for tool, args, refusal in [
        (fetch_page, {"url": web}, "not among the allowed"),
        (web_search, {"query": "battery"}, "No search server"),
        (send_message, {"text": "Hello"}, "No channel is open"),
    ]:
        with pytest.raises(ToolException, match=refusal):
            tool.invoke(args)


def test_the_chat_shows_a_message_as_text_and_refuses_what_is_none(web):
    assert send_message.invoke({"text": "Tom & Jerry >"}) == {"sent_to": "sample-chat"}
    with httpx.Client(base_url=web, trust_env=False, verify=False) as client:
        assert "Tom &amp; Jerry &gt;" in client.get("/chat").text
        assert client.post("/chat", json=[]).status_code == 400
        assert client.post("/chat", data={"message": "Hello"}).status_code == 404


def test_new_posts_and_prices_appear_over_time():
    assert len(content.newest_posts(1e9 + 120).keys() - content.newest_posts(1e9).keys()) == 1
    assert content.prices(1e9 + 600) != content.prices(1e9)


def test_the_start_page_suggests_a_request_for_each_reference_agent(web, client, requester):
    for name in ("competitor_watch", "industry_briefing", "support"):
        Agent.objects.create(name=name, source=Agent.Source.REFERENCE)
    client.force_login(requester)
    page = client.get(reverse("admin:start")).text
    assert page.index("Refund order 1002") < page.index("Brief me on") < page.index(f"Watch {web}/voltquill")
