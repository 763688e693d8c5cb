"""A page shows a large value's beginning, says how large it is, and links to it."""

import re
from base64 import b64encode
from pathlib import Path

import pytest
from playwright.sync_api import expect

from console.playback.differences import Change
from console.policy.histories import EARLIER
from console.protocol.large_values import PREFIX, read_preview
from console.templatetags.console import json_block, markdown, render_description
from console.templatetags.payloads import draw, draw_output, prompt_messages
from console.templatetags.playback import changed_part
from console.templatetags.values import render_value
from tests.harness.browser import assert_accessible
from tests.harness.caller import page_text
from tests.harness.large_rows import TEXT, stored
from tests.harness.model import call

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 600
SVG = b"<svg>" + b" " * 150_000
DRAWINGS = {
    "value": lambda preview: render_value({"text": preview}, 600),
    "deep value": lambda preview: render_value([[[[[[[preview]]]]]]]),
    "replacement": lambda preview: render_value({"old": preview, "new": "Short."}),
    "output": lambda preview: draw_output({"messages": [{"role": "assistant", "content": preview}]}),
    "prompt": lambda preview: prompt_messages([{"role": "tool", "content": preview}]),
    "change": lambda preview: changed_part(Change(("text",), "changed", "The end.", preview), "after"),
    "raw": lambda preview: json_block({"text": preview}),
    "answer": markdown,
    "description": render_description,
}


@pytest.mark.parametrize("drawing", DRAWINGS)
def test_a_preview_is_drawn_with_its_size_and_a_link(task, drawing):
    html = DRAWINGS[drawing](preview := stored(task, f"<script>{TEXT}"))
    assert ("&lt;script&gt;The report begins." in html, "234.4\xa0KB" in html) == (True, True)
    assert (f'href="/admin/values/{read_preview(preview).digest}/"' in html, PREFIX in html) == (True, False)


@pytest.mark.parametrize("drawing", ["value", "output", "prompt", "answer", "description"])
def test_the_size_and_the_link_come_before_the_beginning(task, drawing):
    html = DRAWINGS[drawing](stored(task, TEXT))
    assert html.index("234.4") < html.index("Download it") < html.index("The report begins.")


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,", "data:text/html;base64,"])
def test_an_image_is_drawn_for_those_who_may_download_it(
    client, task, operator, viewer, requester, prefix, django_assert_num_queries
):
    preview = stored(task, prefix + b64encode(PNG).decode())
    with django_assert_num_queries(0):
        html = render_value([{"type": "image", "base64": preview}])
    assert "iVBOR" not in html
    (link,) = re.findall(r'<img src="(.*?)"', html)
    client.force_login(operator)
    image = client.get(link, follow=True)
    assert (image.content, image["Content-Type"]) == (PNG, "image/png")
    assert image["X-Content-Type-Options"] == "nosniff"
    client.force_login(viewer)
    assert "hidden from viewers" in client.get(link).text
    assert client.get(image.redirect_chain[-1][0]).status_code == 403
    client.force_login(requester)
    assert client.get(link).status_code == 404


@pytest.mark.parametrize(
    "value",
    [
        f"data:image/svg+xml;base64,{b64encode(SVG).decode()}",
        f"data:image/png;base64,{b64encode(SVG).decode()}",
        f"{b64encode(PNG).decode()[:40]}; {TEXT}",
        list(range(100_000)),
    ],
    ids=["svg", "mislabelled", "text", "list"],
)
def test_nothing_else_is_drawn_or_served_as_an_image(client, task, operator, value):
    preview = stored(task, value)
    assert "<img" not in render_value(preview)
    client.force_login(operator)
    link = f"/admin/values/{read_preview(preview).digest}/?as=image"
    assert client.get(link, follow=True).status_code == 404


@pytest.mark.parametrize("kind", ["image", "image_url", "small_image", "small_image_url"])
def test_an_operator_sees_the_image_that_a_tool_returned(scene, sign_in, kind):
    task = scene.start("reads", call("fetch", kind=kind, key=scene.key), "Done.")
    scene.answer(task)
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/")
    page.locator("#steps summary", has_text="fetch").last.click()
    image = page.locator("#steps .preview img:visible").first
    image.scroll_into_view_if_needed()
    expect(image).to_have_js_property("naturalWidth", 400)
    assert "iVBOR" not in page.locator("#steps").inner_text()
    with page.expect_download() as started:
        page.locator("#steps").get_by_role("link", name="Download it").first.click()
    assert started.value.suggested_filename.endswith(".png")
    assert_accessible(page)


def test_a_request_for_more_budget_says_what_the_next_call_needs(scene, sign_in):
    with scene.setting("agent", "reads", budget_tokens=None):
        task = scene.start("reads", call("fetch", kind="text", key=scene.key), "Done.")
        scene.api.pending(task)
        page = sign_in(scene.stack, "operator")
        page.goto(f"/admin/tasks/{task['id']}/")
        why = r"budget of 100,000 tokens\. That call alone is estimated to need 15\d,\d{3} tokens\."
        expect(page.locator(".card .lead").first).to_contain_text(re.compile(why))
        scene.decide(task)
        assert scene.answer(task) == "Done."


def test_the_link_leads_to_the_value_for_those_who_may_have_it(client, task, operator, viewer, requester):
    link = f"/admin/values/{read_preview(stored(task, TEXT)).digest}/"
    client.force_login(operator)
    assert b"".join(client.get(link, follow=True).streaming_content).decode() == TEXT
    client.force_login(viewer)
    assert "hidden from viewers" in client.get(link).text
    client.force_login(requester)
    assert client.get(link).status_code == 404


def test_an_answer_of_readable_size_opens_on_its_page(client, make_task, viewer):
    client.force_login(viewer)
    for text, is_readable in ((TEXT, True), (TEXT * 5, False)):
        task = make_task(status="succeeded")
        task.answer = stored(task, text)
        task.save()
        assert ("Read the whole answer" in client.get(f"/admin/tasks/{task.pk}/").text) == is_readable
        answer = page_text(client.get(f"/admin/tasks/{task.pk}/whole-answer/"))
        assert ("It ends." in answer, "Ask [e-mail]." in answer) == (is_readable, True)


def test_a_historys_marker_reads_as_a_count_of_messages(client, make_task, operator):
    marker = {EARLIER: 498, "characters": 500_000, "numbers": [[1, 498]]}
    output = {"messages": [marker, {"role": "user", "content": "And then?"}]}
    one, other = (make_task(status="succeeded", output=output) for _ in range(2))
    client.force_login(operator)
    for path in (f"{one.pk}/", f"{one.pk}/compare/{other.pk}/"):
        text = page_text(client.get(f"/admin/tasks/{path}"))
        assert ("498 earlier messages" in text, "And then?" in text, EARLIER in text) == (True, True, False)
    assert "drop it" in draw([{EARLIER: 1, "command": "drop it"}])


def test_an_operator_downloads_a_result_and_reads_a_long_answer(scene, sign_in):
    task = scene.start(
        "reads", call("fetch", kind="text", key=scene.key), call("upload", key="k", content=TEXT), TEXT
    )
    scene.api.pending(task)
    page = sign_in(scene.stack, "operator")
    page.goto(f"/admin/tasks/{task['id']}/")
    page.locator("#steps summary", has_text="fetch").last.click()
    with page.expect_download() as started:
        page.locator("#steps").get_by_role("link", name="Download it").first.click()
    assert Path(started.value.path()).read_text().endswith(" It ends.")
    expect(page.locator(".card .subject")).to_contain_text("The whole has 234.4")
    assert_accessible(page)
    scene.decide(task)
    expect(page.locator("#answer .preview")).to_be_visible()
    page.get_by_text("Read the whole answer").click()
    expect(page.locator("#answer")).to_contain_text("It ends.")
    expect(page.locator("#answer .preview")).to_be_hidden()
