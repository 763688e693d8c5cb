"""A graph and its model get a file whole, and what is stored has only a reference to it."""

import asyncio
import socket
from dataclasses import dataclass

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send
from playwright.sync_api import expect

from console.policy.limits import ATTACHMENT_BYTES, SUBMISSION_BYTES
from console.protocol import messages
from console.protocol.attachments import reference_to
from console.protocol.records import Address, Blob
from console.runner.attachments import Attachments
from tests.harness.browser import assert_accessible
from tests.harness.files import b64, file_block, image_block, message, pdf, png
from tests.harness.model import call
from tests.harness.storage import stored_bytes

DATA = b64(pdf())
REFERENCE = reference_to(DATA)


@dataclass
class Scan:
    pages: dict


def attachments():
    async def ask(request):
        return messages.AttachmentContent(DATA if request.reference == REFERENCE else "")

    return Attachments("own", ask)


def written(value, thread="own"):
    blob = Blob(*JsonPlusSerializer().dumps_typed(value))
    return messages.PutWrites(Address(thread, "", "1"), "task", "", [("channel", blob)])


@pytest.mark.parametrize(
    "value",
    [
        DATA,
        [HumanMessage([image_block(pdf())]), HumanMessage(f"In a sentence: {DATA}1, twice: {DATA}")],
        Send("read", Scan({1: DATA, (2, 3): {DATA}, "rest": [1.5, 2**63, b"\xff", None]})),
    ],
    ids=["text", "messages", "objects"],
)
def test_a_checkpoints_value_comes_back_byte_for_byte_in_another_run(value):
    first = attachments()
    assert asyncio.run(first.with_contents([REFERENCE, unknown := REFERENCE[:-64] + "0" * 64])) == [
        DATA,
        unknown,
    ]

    stored = first.with_references(written(value))

    assert len(stored.writes[0][1].data) < len(DATA)
    assert asyncio.run(attachments().with_contents(stored)) == written(value)
    assert first.with_references(shared := written(value, "a thread of the graph's own")) == shared


def test_a_large_image_reaches_the_model_after_a_pause_in_later_turns_and_in_a_fork(either):
    api, image, key = either.api, png(1000), either.key
    lookups = [call("lookup", key=key, page=page) for page in range(4)]
    either.prompt = either.model.script(lookups, call("refund", key=key, amount=1), "Done.")
    sent = message(either.prompt, image_block(image))

    before = stored_bytes(either.stack)
    task = api.submit("agent", sent)
    either.decide(task)
    done = api.until(task, "succeeded")
    api.until(api.submit("agent", "And again?", thread=task["thread"]), "succeeded")
    last_step = [event["seq"] for event in api.events(task) if event["kind"] == "node.started"][-1]
    api.until(api.fork(task, last_step), "succeeded")
    replay = api.until(api.replay(task), "succeeded")

    firsts = [
        next(one for one in request["messages"] if one["role"] == "user") for request in either.requests()
    ]
    assert [first == sent["messages"][0] for first in firsts] == [True] * 5
    assert done["output"]["messages"][0]["content"] == done["input"]["messages"][0]["content"]
    assert api.get(f"tasks/{task['id']}/compare/{replay['id']}/").json()["first_difference"] is None
    assert "agentops-attachment:" in api.get(f"tasks/{task['id']}/state/?seq={last_step}").text
    assert len(image) * 0.9 < stored_bytes(either.stack) - before < len(image) * 1.3


@pytest.mark.parametrize(("role", "cause"), [("operator", b"50 MB together"), ("viewer", b"2,097,152 bytes")])
def test_a_body_past_the_senders_limit_is_refused_before_it_is_sent(embedded, role, cause):
    size = SUBMISSION_BYTES + 1 if role == "operator" else ATTACHMENT_BYTES
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {embedded.tokens[role]}\r\nContent-Length: {size}"
    with socket.create_connection(("127.0.0.1", embedded.port), timeout=10) as connection:
        connection.sendall(f"POST /api/v1/tasks/ HTTP/1.1\r\n{head}\r\n\r\n".encode())
        with connection.makefile("rb") as response:
            assert response.readline().startswith(b"HTTP/1.1 413")
            while response.readline().strip():
                pass
            assert cause in response.read1()


def test_files_from_the_start_form_reach_the_model_and_are_on_the_page(scene, sign_in):
    page, image, document = sign_in(scene.stack, "requester"), png(1000, seed=1), pdf()
    page.goto("/admin/start/?agent=agent")
    page.get_by_label("Request").fill(prompt := scene.model.script("Noise."))
    files = [("photo.png", "image/png", image), ("报告.pdf", "application/pdf", document)]
    page.locator("#start-files").set_input_files(
        [dict(zip(("name", "mimeType", "buffer"), one, strict=True)) for one in files]
    )
    page.get_by_role("button", name="Start").click()

    expect(page.locator("#answer")).to_contain_text("Noise.")
    expect(page.locator(".files img")).to_have_js_property("naturalWidth", 1000)
    with page.expect_download() as download:
        page.get_by_role("link", name="报告.pdf").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("报告.pdf", document)
    file = {
        "filename": "报告.pdf",
        "file_data": f"data:application/pdf;base64,{file_block(document)['base64']}",
    }
    received = scene.model.requests(prompt)[0]["messages"][-1]["content"]
    assert received[1:] == [image_block(image), {"type": "file", "file": file}]
    assert_accessible(page)
