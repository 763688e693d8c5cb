"""An image in a tool's result that is too small to become a preview."""

import json
import re
from base64 import b64encode

import pytest
from django.contrib.auth.models import Group

from console.models import Call
from console.templatetags.payloads import draw, prompt_messages
from tests.harness.browser import HOSTILE_TEXT
from tests.harness.large_rows import add_event

PNG = b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 200).decode()
SVG = b64encode(b'<svg xmlns="http://www.w3.org/2000/svg"></svg>').decode()
PAGES = ["steps/details/", "play/step/"]


@pytest.fixture
def result_page(client, make_task):
    def read(user, result, page=PAGES[0], **fields):
        task = make_task(**fields)
        call = Call.objects.create(task=task, key="k", place="p", kind="tool", name="plot", status="done")
        add_event(task, "tool.finished", call=call.pk, tool="plot", result=result, duration_ms=5)
        client.force_login(user)
        response = client.get(f"/admin/tasks/{task.pk}/{page}?step=1")
        assert response.status_code == 200
        return response.text

    return read


def images_in(html):
    return re.findall(r'<img src="(.*?)"', html)


@pytest.mark.parametrize(
    "result",
    [
        PNG,
        [{"type": "image", "base64": PNG, "mime_type": "image/png"}],
        [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}],
        json.dumps({"chart": PNG}),
        f'data:text/html" onload="x;base64,{PNG}',
    ],
    ids=["bare", "block", "url", "json", "mislabelled"],
)
def test_an_image_is_drawn_with_the_type_of_its_bytes(result_page, operator, result):
    html = result_page(operator, result)
    assert images_in(html) == [f"data:image/png;base64,{PNG}"]
    assert "An image of 50.0\xa0KB." in html


def test_an_image_does_not_crowd_out_the_text_after_it(result_page, operator):
    result = [{"type": "image", "base64": PNG}, {"type": "text", "text": "The chart of March."}]
    assert "The chart of March." in result_page(operator, result)


@pytest.mark.parametrize(
    "text",
    [
        f"data:image/svg+xml;base64,{SVG}",
        f"data:image/png;base64,{SVG}",
        f"{PNG[:40]} and then words",
        f'data:image/png;base64,{PNG[:40]}" onerror="x',
        HOSTILE_TEXT,
    ],
    ids=["svg", "mislabelled", "words", "attribute", "markup"],
)
def test_anything_else_stays_text(result_page, operator, text):
    html = result_page(operator, text)
    assert ("<img" in html, "An image of" in html) == (False, False)


@pytest.mark.parametrize("page", PAGES)
def test_a_viewer_sees_an_image_only_in_their_own_task(result_page, viewer, page):
    viewer.groups.add(Group.objects.get(name="requester"))
    html = result_page(viewer, PNG, page)
    assert (images_in(html), PNG[:16] in html, "[image]" in html) == ([], False, True)
    assert images_in(result_page(viewer, PNG, page, by=viewer))


@pytest.mark.parametrize(
    "result", [PNG, [{"url": f"data:image/png;base64,{PNG}"}], json.dumps({"chart": PNG})]
)
@pytest.mark.parametrize("path", ["events/", "export/"])
def test_a_viewer_cannot_get_its_base64_from_the_api(client, make_task, viewer, result, path):
    add_event(task := make_task(), "tool.finished", tool="plot", result=result)
    client.force_login(viewer)
    text = client.get(f"/api/v1/tasks/{task.pk}/{path}").getvalue().decode()
    assert ("[image]" in text, PNG[:16] in text) == (True, False)


@pytest.mark.parametrize("content", [PNG, [{"type": "image", "base64": PNG}], json.dumps({"chart": PNG})])
def test_a_conversation_draws_a_tools_image_and_a_prompt_shows_it_as_it_was_sent(content):
    messages = [{"role": "tool", "content": content}]
    assert images_in(draw(messages)) == [f"data:image/png;base64,{PNG}"]
    assert images_in(prompt_messages(messages)) == []
