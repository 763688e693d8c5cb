"""Real Chromium, through Playwright's sync API."""

import asyncio
import os
import re
from contextlib import contextmanager
from unittest import mock
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.harness import PASSWORD, program

HOSTILE_TEXT = (
    '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
    '<b x-data x-init="window.ran=1" hx-get="/loaded" hx-trigger="load">bold</b></textarea>'
    "\n\n![picture](/loaded.png) [link](javascript:window.ran=1)"
)

# Whether an element's middle is on screen, and not behind a sticky bar.
UNCOVERED = """one => {
    const { x, y, width, height } = one.getBoundingClientRect();
    return one.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""

# The sync API leaves its event loop marked as running in the main thread. That would stop `asyncio.run`
# and Django's ORM in every later test, so the mark is set only while a browser test runs.
_loop = None

_left = {}  # Session cookies, by address and role.
# The first is Chromium without its windows and menus, which starts a page in a fraction of the time.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@contextmanager
def playwright_loop():
    asyncio._set_running_loop(_loop)
    try:
        with mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"):
            yield
    finally:
        asyncio._set_running_loop(None)


@contextmanager
def chromium():
    global _loop
    expect.set_options(timeout=20_000)
    path = program(*_PROGRAMS, install="chromium")
    with sync_playwright() as playwright:
        _loop = asyncio.get_running_loop()
        try:
            browser = playwright.chromium.launch(executable_path=path)
            yield browser
            asyncio._set_running_loop(_loop)
            browser.close()
        finally:
            _loop = None


def go_to(page, title):
    """Follow a link of the sidebar, unfolding its section first."""
    link = page.locator("#sidebar li a").filter(has_text=re.compile(f"{title}$"))
    link.wait_for(state="attached")
    for folded in link.locator("xpath=ancestor::details[not(@open)]/summary").all():
        folded.click()
    link.click()


class Visitors:
    """Signed-in pages, and what went wrong on them."""

    def __init__(self, browser):
        self.browser = browser
        self.contexts = []
        self.faults = []
        self._sessions = {}

    def sign_in(self, stack, role, **context_options):
        context = self.browser.new_context(**{"base_url": stack.url} | context_options)
        self.contexts.append(context)
        context.on("weberror", lambda error: self.faults.append(f"JavaScript error: {error.error}"))
        context.on("request", lambda request: self._check_origin(request.url, stack.url))
        context.on("console", self._check_console)
        page = context.new_page()
        # Checking a password takes half a second, so a session that an earlier test left is used again.
        context.add_cookies(_left.pop((stack.url, role), []))
        page.goto(f"{stack.url}/admin/")
        if "/login/" in page.url:
            page.fill("[name=username]", role)
            page.fill("[name=password]", PASSWORD)
            page.press("[name=password]", "Enter")
            page.wait_for_url(lambda url: "/login/" not in url)
        self._sessions[stack.url, role] = [one for one in context.cookies() if one["name"] == "sessionid"]
        return page

    def _check_origin(self, url, own):
        if url.startswith("http") and urlsplit(url).netloc != urlsplit(own).netloc:
            self.faults.append(f"Request to another origin: {url}")

    def _check_console(self, message):
        # A blocked script or request raises nothing; the console is the only place that tells of it.
        if message.type == "error" and "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def close(self):
        _left.update(self._sessions)
        for context in self.contexts:
            context.close()


def assert_accessible(page):
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], [node["html"][:200] for node in each["nodes"]]) for each in serious] == []
