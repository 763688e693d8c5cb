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
    this_process.sample_web_url, this_process.fallback_channel = "", None


def test_the_demo_opens_one_port_and_stores_no_allowance(web, receiver):
    assert len(read_feed.invoke({"url": f"{web}/voltquill/feed.xml"})["entries"]) == 3
    with pytest.raises(ToolException, match="not among the allowed"):
        fetch_page.invoke({"url": receiver.answer("/", Reply(body="Private"))})
    assert not receiver.received
    this_process.sample_web_url = ""
    with pytest.raises(ToolException, match="not among the allowed"):
        fetch_page.invoke({"url": web})


def test_the_samples_outlast_saving_web_access_and_adding_a_channel_for_people(web, client, admin):
    client.force_login(admin)
    assert "In the demo, the sample sites" in client.get("/admin/console/webaccess/add/").text
    client.post("/admin/console/webaccess/add/", {"domains": "example.com", "page_kilobytes": 2000})
    Channel.objects.create(name="alerts", url="env:UNSET")
    assert list(WebAccess.objects.values_list("domains", "search_url")) == [(["example.com"], "")]
    found = web_search.invoke({"query": "battery"})["results"]
    assert found[0]["url"].startswith(web)
    assert len(read_feed.invoke({"url": f"{web}/voltquill/feed.xml"})["entries"]) == 3
    assert send_message.invoke({"text": "Hello"}) == {"sent_to": "sample-chat"}


def test_an_admins_own_search_server_and_channel_win(web, receiver):
    receiver.answer("/search", Reply(body='{"results": []}'))
    WebAccess.objects.create(search_url=receiver.url)
    Channel.objects.create(name="team", url="env:UNSET", agents_may_send=True)
    assert web_search.invoke({"query": "battery"}) == {"results": []}
    with pytest.raises(ToolException, match="must be one of: team"):
        send_message.invoke({"text": "Hello", "channel": "sample-chat"})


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
