"""LangChain's Agent Chat UI and Agent Inbox, unmodified, in Chromium.

Opt-in: AGENT_CHAT_UI and AGENT_INBOX each name a checkout in which `next build` has run.
If SCREENSHOTS names a folder, each test leaves a picture of its page there.
"""

import json
import os
import socket
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness import free_port, program, wait_for
from tests.harness.model import Raw, Reply, call, chunk
from tests.harness.processes import Process, clean_env
from tests.harness.stack import answers

pytestmark = pytest.mark.slow


@contextmanager
def next_app(variable, tmp_path_factory):
    if not (checkout := os.environ.get(variable)):
        pytest.skip(f"{variable} does not name a built checkout.")
    checkout, port = Path(checkout).resolve(), free_port()
    url = f"http://127.0.0.1:{port}"
    script = checkout / "node_modules/next/dist/bin/next"
    with Process(
        [program("node", install="nodejs"), script, "start", "--hostname", "127.0.0.1", "--port", port],
        tmp_path_factory.mktemp("next") / f"{variable.lower()}.log",
        ready=lambda process: answers(url),
        cwd=checkout,
        env=clean_env(NEXT_TELEMETRY_DISABLED=1),
    ):
        yield url


@pytest.fixture(scope="module")
def chat_url(tmp_path_factory):
    with next_app("AGENT_CHAT_UI", tmp_path_factory) as url:
        yield url


@pytest.fixture(scope="module")
def inbox_url(tmp_path_factory):
    with next_app("AGENT_INBOX", tmp_path_factory) as url:
        yield url


@pytest.fixture
def page(browser, request):
    """It reaches only 127.0.0.1: other requests go to a proxy that never listens.

    With `context.route`, Playwright would answer every CORS preflight in the server's place.
    """
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        # Without `<-loopback>`, Chromium would also let localhost through.
        proxy = {"server": f"http://127.0.0.1:{closed.getsockname()[1]}", "bypass": "<-loopback>,127.0.0.1"}
        with browser.new_context(viewport={"width": 1280, "height": 900}, proxy=proxy) as context:
            yield (page := context.new_page())
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder) / f"{request.node.name}.png", animations="disabled")


@pytest.fixture
def new_gate():
    """Makes events for a scripted reply to wait on. A failing test leaves none of them closed."""
    gates = []

    def make():
        gates.append(threading.Event())
        return gates[-1]

    yield make
    for gate in gates:
        gate.set()


class Chat:
    """Agent Chat UI's page."""

    def __init__(self, page, url):
        self.page, self.url = page, url
        # Only what is in the conversation: the thread history repeats each first message.
        self.messages = page.locator("div.group.ml-auto, div.group.mr-auto")

    def connect(self, server, graph):
        self.page.goto(
            self.url, wait_until="networkidle"
        )  # The form works only once React has taken it over.
        self.page.get_by_label("Deployment URL").fill(server.url)
        self.page.get_by_label("Assistant / Graph ID").fill(graph)
        self.page.get_by_label("LangSmith API Key").fill(server.key or "")
        with self.page.expect_response(f"{server.url}/info") as info:
            self.button("Continue").click()
        assert info.value.ok

    def send(self, text):
        self.page.get_by_placeholder("Type your message...").fill(text)
        self.button("Send").click()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def message(self, text):
        return self.messages.filter(has_text=text)

    def press(self, text, name):
        """Press one of the buttons that appear under a message."""
        self.message(text).hover()
        self.message(text).get_by_role("button", name=name, exact=True).click()

    def expect_running(self):
        expect(self.button("Cancel")).to_be_visible()

    def expect_reply(self, text):
        """The run has ended without an error, and the conversation ends with the only copy of `text`."""
        expect(self.messages.last).to_contain_text(text, timeout=60_000)
        expect(self.button("Send")).to_be_visible()
        expect(self.messages.last).to_contain_text(text)  # By now it is drawn from the thread's history.
        expect(self.message(text)).to_have_count(1)
        assert self.page.locator("[data-sonner-toast][data-type=error]").all_inner_texts() == []


@pytest.fixture
def chat(chat_url, page):
    return Chat(page, chat_url)


def test_a_reply_is_shown_while_it_streams(chat, server, model, new_gate):
    seen = new_gate()

    def reply():
        yield chunk({"role": "assistant", "content": "Your parcel"})
        seen.wait()
        yield chunk({"content": " has shipped."})
        yield chunk({}, finish_reason="stop")
        yield chunk(usage={"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15})
        yield "data: [DONE]\n\n"

    chat.connect(server, "chat")
    chat.send(model.script(Raw(reply())))
    expect(chat.message("Your parcel")).to_be_visible()
    chat.expect_running()

    seen.set()
    chat.expect_reply("Your parcel has shipped.")


def test_the_history_reopens_a_thread_after_a_reload(chat, server, model):
    prompt = model.script(call("lookup", order="7"), "It is on its way.")
    chat.connect(server, "chat")
    chat.send(prompt)
    chat.expect_reply("It is on its way.")

    chat.button("New thread").click()
    chat.page.wait_for_url(lambda url: "threadId" not in url)
    chat.page.reload()
    expect(chat.button(prompt)).to_be_attached()
    expect(chat.messages).to_have_count(0)
    chat.page.locator("button:has(.lucide-panel-right-close)").last.click()
    chat.button(prompt).click()

    chat.expect_reply("It is on its way.")
    expect(chat.message("Order 7 has shipped.")).to_be_visible()


def test_editing_a_message_starts_a_branch(chat, server, model):
    original, edited = model.script("The first answer."), model.script("The second answer.")
    chat.connect(server, "chat")
    chat.send(original)
    chat.expect_reply("The first answer.")

    chat.press(original, "Edit")
    chat.messages.get_by_role("textbox").fill(edited)
    chat.button("Submit").click()
    chat.expect_reply("The second answer.")
    expect(chat.messages).to_have_count(2)
    assert original not in json.dumps(model.requests(edited))

    expect(chat.message(edited)).to_contain_text("2 / 2")
    chat.message(edited).hover()
    chat.message(edited).locator("button:has(.lucide-chevron-left)").click()
    chat.expect_reply("The first answer.")
    expect(chat.message(original)).to_contain_text("1 / 2")


def test_regenerating_replaces_the_reply(chat, server, model):
    prompt = model.script("The first answer.", "The second answer.")
    chat.connect(server, "chat")
    chat.send(prompt)
    chat.expect_reply("The first answer.")

    chat.press("The first answer.", "Refresh")
    chat.expect_reply("The second answer.")
    expect(chat.messages).to_have_count(2)
    expect(chat.message("2 / 2")).to_have_count(1)
    assert len(model.requests(prompt)) == 2


def test_approving_the_graphs_own_interrupt_refunds_once(chat, server, model):
    order = uuid.uuid4().hex
    chat.connect(server, "careful")
    chat.send(model.script(call("refund", order=order), "It is refunded."))
    expect(chat.button("Approve")).to_be_visible()
    expect(chat.button("Send")).to_be_visible()
    assert server.refunds(order) == 0

    chat.button("Approve").click()
    chat.expect_reply("It is refunded.")
    assert server.refunds(order) == 1


def test_the_chat_carries_on_when_an_operator_approves(chat, console, model):
    api, order = console.stack.api(), uuid.uuid4().hex
    api.set_level("L2", "chat")
    chat.connect(console, "chat")
    chat.send(model.script(call("refund", order=order), "It is refunded."))

    def pending():
        return [each for each in api.all("approvals/", status="pending") if order in json.dumps(each)]

    (approval,) = wait_for(pending, what="the refund's approval")
    expect(chat.message(order)).to_be_visible()
    chat.expect_running()
    expect(chat.button("Approve")).to_have_count(0)  # The decision is not the end user's.
    assert console.refunds(order) == 0

    api.decide(approval, "approve").raise_for_status()
    chat.expect_reply("It is refunded.")
    assert console.refunds(order) == 1


def test_the_words_of_a_cut_reply_are_taken_back(chat, console, model, new_gate):
    seen, retry = new_gate(), new_gate()

    def cut_reply():
        yield chunk({"role": "assistant", "content": "Your parcel is lost"})
        seen.wait()

    prompt = model.script(Raw(cut_reply()), Reply(text="It is on its way.", hold=retry))
    chat.connect(console, "chat")
    chat.send(prompt)
    expect(chat.message("Your parcel is lost")).to_be_visible()

    seen.set()
    wait_for(lambda: len(model.requests(prompt)) == 2, what="the second request")
    expect(chat.message("Your parcel is lost")).to_have_count(0)
    expect(chat.message(prompt)).to_be_visible()
    chat.expect_running()

    retry.set()
    chat.expect_reply("It is on its way.")
    expect(chat.message("Your parcel is lost")).to_have_count(0)
    expect(chat.messages).to_have_count(2)


def test_a_persons_answer_at_l1_is_the_reply(chat, console, model):
    api, prompt = console.stack.api(), model.script("The model must not answer.")
    api.set_level("L1", "chat")
    chat.connect(console, "chat")
    chat.send(prompt)

    def manual():
        return [each for each in api.all("tasks/", status="manual") if prompt in json.dumps(api.task(each))]

    (task,) = wait_for(manual, what="the task to wait for a person")
    chat.expect_running()

    api.post(f"tasks/{task['id']}/complete/", json={"answer": "I sent it myself."}).raise_for_status()
    chat.expect_reply("I sent it myself.")
    chat.page.reload()
    chat.expect_reply("I sent it myself.")
    expect(chat.message(prompt)).to_be_visible()
    assert model.requests(prompt) == []


def test_the_inbox_accepts_an_interrupt(inbox_url, page, server, client):
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "inbox", input={"messages": [{"type": "human", "content": "Write to Ada."}]})

    inbox = {"id": str(uuid.uuid4()), "graphId": "inbox", "deploymentUrl": server.url, "selected": True}
    # What its settings save. The form that adds an inbox asks for a key only if the address is https.
    saved = {"inbox:agent_inboxes": json.dumps([inbox]), "inbox:langchain_api_key": server.key or ""}
    page.add_init_script(f"Object.assign(localStorage, {json.dumps(saved)})")
    # Or else it reloads itself on the day's first visit.
    page.add_init_script("localStorage[`inbox-refreshed-${new Date().toDateString()}`] = 'true'")
    listing = f"{inbox_url}/?agent_inbox={inbox['id']}&inbox=interrupted&offset=0&limit=10"
    page.goto(listing)
    expect(page.get_by_text("May this go out?").first).to_be_visible()

    # Where a click on the row should lead. In a production build, Next's prefetching makes that click do nothing.
    # The page finds the thread in the list, so this also shows that it is listed.
    page.goto(f"{listing}&view_state_thread_id={thread_id}")
    expect(page.get_by_role("textbox").first).to_have_value("ada@example.com")
    # It fetches the list again only if the run ended without an error or another interrupt.
    with page.expect_response(f"{server.url}/threads/search") as listed:
        page.get_by_role("button", name="Accept", exact=True).click()

    assert thread_id not in [each["thread_id"] for each in listed.value.json()]
    thread = client.threads.get(thread_id)
    assert thread["status"] == "idle"
    assert thread["values"]["messages"][-1]["content"] == "The answer was accept."
