import pytest
from playwright.sync_api import expect

from tests.server.scenarios import new_thread, says


@pytest.mark.slow
def test_a_turn_that_an_edit_has_replaced_is_marked(console, model, sign_in):
    prompt = model.script("Yes.")
    with console.client() as client:
        thread, heads = new_thread(client), []
        for text in ("First", "Mistyped"):
            client.runs.wait(thread, "chat", input=says(f"{text} {prompt}"))
            heads.append(client.threads.get_state(thread)["checkpoint"])
        client.runs.wait(thread, "chat", input=says("Edited"), checkpoint=heads[0])
        head = client.threads.get_state(thread)["checkpoint"]
        client.runs.wait(thread, "chat", input=says("Last"), checkpoint=head)
    last, _, mistyped, _ = console.stack.api().all("tasks/", thread=thread)
    page = sign_in(console.stack, "operator")
    for task in (last, mistyped):
        page.goto(f"/admin/tasks/{task['id']}/")
        expect(page.locator(".asked").filter(has_text="Replaced")).to_contain_text(["Mistyped"])
        expect(page.locator(".asked.replaced")).to_have_count(1)
        expect(page.locator("#settings")).not_to_have_attribute("open", "")
