import gzip
import json
import socket

import pytest
from langchain_core.tools import ToolException

from console.models import WebAccess
from console.policy.networks import in_domains, may_reach, normalize_domain
from console.protocol.doubt import leaves_doubt
from console.tools import web
from console.tools.built_in import BUILT_IN
from tests.harness.receiver import Reply

pytestmark = pytest.mark.usefixtures("access")

HTML = {"Content-Type": "text/html"}
STORY = "电池工厂今天开工，产能将在明年翻倍，王喆说。 The battery plant opened today. " * 8
PAGE = f"""<html><head>{{}}<title>Plant opens</title><script>track()</script></head><body>
<nav><a href="/">Home</a></nav><article><p>{STORY}</p><p>See the <a href="/report">full report</a> on it.</p></article>
</body></html>"""
RSS = """<?xml version="1.0" encoding="gb18030"?><rss version="2.0"><channel><title>新闻</title>
<item><title>Old</title><link>/old</link><pubDate>Mon, 02 Mar 2026 08:00:00 +0800</pubDate></item>
<item><title>R&amp;D</title><link>/new</link><description>&lt;p&gt;新的&lt;/p&gt;</description>
<pubDate>Tue, 03 Mar 2026 08:00:00 +0800</pubDate></item></channel></rss>""".encode("gb18030")
ATOM = """\ufeff<feed xmlns="http://www.w3.org/2005/Atom"><title>新闻</title><entry><title>R&amp;D</title>
<link href="/new"/><summary>新的</summary><updated>2026-03-03T00:00:00Z</updated></entry></feed>"""


@pytest.fixture
def access(db, receiver):
    WebAccess.objects.create(
        domains=["127.0.0.1"], private_networks=["127.0.0.1/32"], search_url=receiver.url
    )


def use(tool, **args):
    return BUILT_IN[tool].invoke(args)


def failure(tool="fetch_page", **args):
    with pytest.raises(ToolException) as raised:
        use(tool, **args)
    assert not leaves_doubt(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(body=PAGE.format(""), headers=HTML),
        Reply(body=PAGE.format("").encode("utf-16"), headers=HTML),
        Reply(body=PAGE.format('<meta charset="gbk">').encode("gbk"), headers=HTML),
        Reply(body=PAGE.format("").encode("gbk"), headers={"Content-Type": "Text/HTML; charset=gb2312"}),
        Reply(body=gzip.compress(PAGE.format("").encode()), headers=HTML | {"Content-Encoding": "gzip"}),
    ],
)
def test_a_page_gives_its_main_text_however_it_is_sent(reply, receiver):
    receiver.answer("/story", reply)
    page = use("fetch_page", url=receiver.answer("/", Reply(302, headers={"Location": "story"})))
    assert (page["url"], page["title"]) == (f"{receiver.url}/story", "Plant opens")
    assert page["text"] == f"{STORY.strip()}\n\nSee the [full report]({receiver.url}/report) on it."


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("Refund €20".encode(), "text/plain"),
        ("Refund €20".encode("cp1252"), "text/plain; charset=iso-8859-1"),
        ("Refund €20".encode("utf-8-sig"), "text/plain; charset=iso-8859-1"),
        ("Refund €20".encode() + b"\xff", "text/plain"),
    ],
)
def test_text_is_read_as_it_is_declared_and_never_guessed(receiver, body, kind):
    url = receiver.answer("/", Reply(body=body, headers={"Content-Type": kind}))
    assert use("fetch_page", url=url)["text"].removesuffix("\ufffd") == "Refund €20"


def test_long_text_is_cut_and_says_so(receiver):
    url = receiver.answer("/", Reply(body="word " * 5000, headers={"Content-Type": "text/plain"}))
    page = use("fetch_page", url=url)
    assert (len(page["text"]), page["truncated"]) == (20_000, True)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(404), "answered 404 Not Found"),
        (Reply(hang_up=True), "disconnected"),
        (Reply(drip=True), "within 0.3 s"),
        (Reply(body=b" " * 2_000_001), "larger than 2000 kB"),
        (Reply(body=gzip.compress(b" " * 9_000_000), headers={"Content-Encoding": "gzip"}), "larger than"),
        (Reply(headers={"Content-Encoding": "gzip, gzip"}), "not asked for"),
        (Reply(body=b"%PDF", headers={"Content-Type": "application/pdf"}), "is application/pdf"),
        (Reply(body="<html><body><script>app()</script></body></html>", headers=HTML), "no text"),
        (Reply(302, headers={"Location": "/"}), "redirects more than 5"),
        (Reply(302, headers={"Location": "ftp://127.0.0.1/"}), "whole address"),
    ],
)
def test_a_bad_page_names_the_cause(reply, cause, receiver, monkeypatch):
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 0.3 if reply.drip else 10)
    assert cause in failure(url=receiver.answer("/", reply))


def test_a_redirect_is_held_to_the_allowed_domains(receiver):
    url = receiver.answer(
        "/", Reply(302, headers={"Location": f"http://localhost:{receiver.server_port}/next"})
    )
    assert "localhost is not among the allowed domains: 127.0.0.1." in failure(url=url)
    assert len(receiver.received) == 1


@pytest.mark.parametrize("tool", ["fetch_page", "read_feed"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_under_any_name(tool, host, receiver):
    WebAccess.objects.update(domains=["*"], private_networks=[])
    assert "private address" in failure(tool, url=f"http://{host}:{receiver.server_port}/")
    assert not receiver.received


def test_a_redirect_to_a_private_address_is_refused(receiver):
    WebAccess.objects.update(domains=["*"], private_networks=[])
    receiver.answer("/search", Reply(302, headers={"Location": "/inside"}))
    assert "private address" in failure("web_search", query="batteries")
    assert [each.path for each in receiver.received] == ["/search"]


def test_a_name_is_looked_up_once_and_sent_as_the_host(receiver, monkeypatch):
    asked, look_up = [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *rest: asked.append(host) or look_up("127.0.0.1", *rest)
    )
    WebAccess.objects.update(domains=["news.test"])
    receiver.answer("/", Reply(body="Hello", headers={"Content-Type": "text/plain"}))
    assert use("fetch_page", url=f"http://www.news.test:{receiver.server_port}/")["text"] == "Hello"
    assert (asked, receiver.received[0].headers["Host"]) == (
        ["www.news.test"],
        f"www.news.test:{receiver.server_port}",
    )


def test_only_public_and_allowed_addresses_pass_the_check():
    private = (
        *("10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "192.0.0.192"),
        *("224.0.0.1", "240.0.0.1", "::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:10.1.2.3", "64:ff9b::10.1.2.3", "2002:a01:203::", "::10.1.2.3"),
    )
    assert [address for address in private if may_reach(address, ["10.9.0.0/16"])] == []
    allowed = ("1.2.3.4", "2600::1", "64:ff9b::1.2.3.4", "10.9.8.7")
    assert all(may_reach(address, ["10.9.0.0/16"]) for address in allowed)


@pytest.mark.parametrize("typed", ["news.test", "*.News.test", "https://news.test/", ".news.test."])
def test_a_domain_covers_its_subdomains_and_no_look_alike(typed):
    hosts = ["news.test", "a.b.NEWS.test.", "badnews.test", "news.test.evil.test"]
    assert [in_domains(host, [normalize_domain(typed)]) for host in hosts] == [True, True, False, False]


@pytest.mark.parametrize("body", [RSS, ATOM], ids=["rss", "atom"])
def test_a_feed_gives_its_newest_entries(body, receiver):
    feed = use("read_feed", url=receiver.answer("/feed", Reply(body=body)), limit=1)
    entry = {
        "title": "R&D",
        "url": f"{receiver.url}/new",
        "snippet": "新的",
        "published": "2026-03-03T00:00:00Z",
    }
    assert feed == {"title": "新闻", "entries": [entry]}


def test_what_is_not_a_feed_is_refused_even_if_it_names_one(receiver, tmp_path):
    (file := tmp_path / "feed.xml").write_bytes(RSS)
    for body in (PAGE, "", str(file)):
        assert "not an RSS or Atom feed" in failure("read_feed", url=receiver.answer("/", Reply(body=body)))


def test_a_search_asks_searxng(receiver):
    results = [{"title": "Cells", "url": "https://a.test/", "content": "<b>New</b> cells"}, {}, {"url": "b"}]
    receiver.answer("/search", Reply(body=json.dumps({"results": results})))
    found = use("web_search", query="a&format=csv", limit=1)["results"]
    assert found == [{"title": "Cells", "url": "https://a.test/", "snippet": "New cells", "published": ""}]
    assert receiver.received[0].query == "q=a%26format%3Dcsv&format=json"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<html>", "SearXNG's JSON"),
        ("[]", "SearXNG's JSON"),
        ('{"results": [], "unresponsive_engines": [["bing", "timeout"]]}', "did not answer: [['bing'"),
    ],
)
def test_a_broken_search_is_not_an_empty_one(body, cause, receiver):
    receiver.answer("/search", Reply(body=body))
    assert cause in failure("web_search", query="cells")


def test_nothing_is_allowed_at_first(receiver):
    WebAccess.objects.all().delete()
    assert "No search server is set" in failure("web_search", query="cells")
    assert "none yet" in failure(url=receiver.url)
