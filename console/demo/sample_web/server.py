"""Serves the sample web: SearXNG's JSON, a feed, pages, and a chat that takes Apprise's JSON."""

import json
import time
from collections import deque
from urllib.parse import parse_qs, urlsplit

from django.utils.feedgenerator import Rss201rev2Feed
from django.utils.html import format_html, format_html_join

from console.demo.loopback import LoopbackServer, QuietHandler
from console.demo.sample_web import content

DEFAULT_PORT = 8731  # So that links and schedules still work after a restart.
_MAX_MESSAGE_BYTES = 200_000
_PAGE = """<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{0} (sample)</title>
<meta name="viewport" content="width=device-width"><style>:root {{ color-scheme: light dark }}
body {{ font: 1rem/1.5 system-ui; max-width: 42rem; margin: 2rem auto; padding: 0 1rem }}
p {{ white-space: pre-wrap; overflow-wrap: anywhere }}</style></head><body>
<nav><a href="/">Sample web</a> of the AgentOps Console demo. All its companies and figures are made up.</nav>
<main><article><h1>{0}</h1>{1}</article></main></body></html>"""


def start_sample_web(port: int = DEFAULT_PORT) -> str:
    """Serve until the process ends. Returns the address."""
    try:
        server = _Server(port)
    except OSError:
        server = _Server(0)
    return server.start("sample-web")


class _Server(LoopbackServer):
    def __init__(self, port: int) -> None:
        super().__init__(_Handler, port)
        self.messages: deque[tuple[str, str]] = deque(maxlen=50)


class _Handler(QuietHandler):
    server: _Server

    def do_GET(self) -> None:
        url, now = urlsplit(self.path), time.time()
        if url.path == "/":
            self._index()
        elif url.path == "/chat":
            posted = format_html_join("", "<h2>{}</h2><p>{}</p>", list(self.server.messages))
            self._page(
                "Chat", posted or format_html("<p>{}</p>", "No agent has posted since the demo started.")
            )
        elif url.path == "/search":
            self._search(parse_qs(url.query).get("q", [""])[0])
        elif url.path == "/voltquill/feed.xml":
            self._feed(now)
        elif url.path == content.BROKEN_PATH:
            self.send_error(503, explain=content.ARTICLES[url.path].text)
        elif page := content.page_at(url.path, now):
            self._page(page.title, format_html_join("", "<p>{}</p>", zip(page.text.splitlines())))
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        # A page in the user's browser cannot send JSON to another origin without a CORS preflight.
        if self.path != "/chat" or self.headers.get_content_type() != "application/json":
            return self.send_error(404, explain="Only /chat takes a POST, as JSON.")
        try:
            if not 0 <= (length := int(self.headers.get("Content-Length", 0))) <= _MAX_MESSAGE_BYTES:
                return self.send_error(413)
            posted = json.loads(self.rfile.read(length))
            self.server.messages.appendleft((str(posted.get("title") or "Message"), str(posted["message"])))
        except (ValueError, KeyError, AttributeError):
            return self.send_error(400, explain="Send an object with a message.")
        self._send("application/json", "{}")

    def _index(self) -> None:
        pages = [
            ("/chat", "Chat, where agents' messages arrive"),
            ("/voltquill/feed.xml", "Voltquill's feed, with a new post every 2 minutes"),
            ("/amperlark/prices", "Amperlark's prices, which change every 10 minutes"),
            *((path, article.title) for path, article in content.ARTICLES.items()),
        ]
        self._page("Home batteries", format_html_join("", '<p><a href="{}">{}</a></p>', pages))

    def _search(self, query: str) -> None:
        results = [
            {
                "url": self.server.url + path,
                "title": f"{article.title} (sample)",
                "content": article.text[:120],
            }
            for path, article in content.search(query).items()
        ]
        if results:
            return self._send("application/json", json.dumps({"results": results}))
        why = "The demo's sample web knows only about home batteries. Set a search server under Web access."
        self._send("application/json", json.dumps({"results": [], "unresponsive_engines": why}))

    def _feed(self, now: float) -> None:
        feed = Rss201rev2Feed("Voltquill news (sample)", self.server.url, "News of a made-up company.")
        for path, post in content.newest_posts(now).items():
            feed.add_item(f"{post.title} (sample)", self.server.url + path, post.text, pubdate=post.published)
        self._send("application/xml", feed.writeString("utf-8"))

    def _page(self, title: str, body: str) -> None:
        self._send("text/html", format_html(_PAGE, title, body))

    def _send(self, content_type: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode(errors="replace"))
