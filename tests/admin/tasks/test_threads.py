import re

import pytest
from playwright.sync_api import expect

from console.models import Task
from tests.harness.browser import assert_accessible, go_to
from tests.harness.caller import page_text
from tests.harness.query_counts import queries_of


def follow(task, title, **fields):
    same = {name: getattr(task, name) for name in ("agent", "thread", "requester", "user")}
    return Task.objects.create(**same, number=task.number + 1, input=title, title=title, **fields)


@pytest.fixture
def listed(client):
    def read(user, /, **query):
        client.force_login(user)
        return re.findall(
            r'<a href="/admin/tasks/[^"]+">(.*?)</a>', client.get("/admin/threads/", query).text
        )

    return read


def test_a_thread_is_one_row_that_leads_to_its_last_turn(client, operator, make_task):
    first = make_task(title="Where is it?", status="succeeded", user="ada")
    make_task(title="Another thread")
    last = follow(first, "Refund it", status="failed")
    client.force_login(operator)
    page = client.get("/admin/threads/")
    assert re.search(
        r"Where is it\? Latest: Refund it 2 Failed clerk ada requester .* Another thread 1 Queued",
        page_text(page),
    )
    assert (str(last.pk) in page.text, str(first.pk) in page.text) == (True, False)
    assert "/admin/threads/?user=ada" in client.get(f"/admin/tasks/{first.pk}/").text


def test_threads_are_filtered_by_their_last_turn(listed, operator, make_task):
    follow(make_task(title="Mended", status="failed", user="ada"), "Again", status="succeeded")
    make_task(title="Broken", status="failed", by=operator)
    assert listed(operator, status="failed") == listed(operator, mine="on") == ["Broken"]
    assert listed(operator, user="ada") == listed(operator, several="on") == ["Mended"]
    assert listed(operator, agent="nobody") == []


def test_each_role_sees_the_threads_of_the_tasks_that_it_sees(listed, requester, operator, viewer, make_task):
    follow(make_task(title="Write to ada@example.com", user="ada@example.com"), "And then?")
    make_task(title="Not theirs", by=operator)
    make_task(title="An evaluation's", background=True)
    assert listed(requester) == ["Write to ada@example.com"]
    assert listed(viewer) == ["Not theirs", "Write to [e-mail]"]
    assert listed(viewer, user="ada@example.com") == []


def test_words_find_a_thread_once_by_any_of_its_turns(listed, operator, make_task):
    first = make_task(title="Where is my parcel?", status="succeeded", answer="In Leeds.")
    follow(follow(first, "Refund the parcel", status="succeeded"), "Thanks", status="failed")
    make_task(title="Something else")
    for words in ("PARCEL", "leeds", "refund parcel", "thanks", first.short_id):
        assert listed(operator, q=words) == [first.title], words
    assert listed(operator, q="leeds", status="failed") == [first.title]
    assert listed(operator, q="leeds", status="succeeded") == listed(operator, q="York") == []


def test_words_find_nothing_that_is_hidden(listed, requester, operator, viewer, make_task):
    follow(make_task(title="Write to ada@example.com"), "And then?")
    make_task(title="Write a poem", by=operator)
    assert (
        listed(requester, q="write") == listed(operator, q="ada@example.com") == ["Write to ada@example.com"]
    )
    assert listed(viewer, q="write") == ["Write a poem", "Write to [e-mail]"]
    assert listed(viewer, q="ada@example.com") == []


def test_a_search_costs_the_same_queries_for_many_threads(client, listed, operator, make_task):
    counts = []
    for more, total in ((1, 1), (29, 30)):
        for _ in range(more):
            follow(make_task(title="Where is my parcel?"), "Thanks")
        assert len(listed(operator, q="parcel")) == total
        counts.append(len(queries_of(client.get, "/admin/threads/?q=parcel")))
    assert counts[0] == counts[1]


def test_pages_hold_each_thread_once(client, listed, operator, make_task, monkeypatch):
    monkeypatch.setattr("console.admin.searches.PAGE_SIZE", 2)
    for task in [make_task(title=title) for title in "abc"]:
        follow(task, "Next")
    assert listed(operator) == ["c", "b"]
    assert listed(operator, cursor=client.get("/admin/threads/").context["found"].next) == ["a"]


@pytest.mark.parametrize("query", [{"status": "lost"}, {"cursor": "x"}, {"q": "word " * 11}])
def test_a_bad_filter_is_explained(client, operator, query):
    client.force_login(operator)
    page = client.get("/admin/threads/", query)
    assert (page.status_code, 'role="alert"' in page.text) == (400, True)


@pytest.mark.slow
def test_an_open_list_follows_a_thread_on_both_databases(either, sign_in):
    first = either.api.until(either.start("agent", "Hello.", "Again."))
    page = sign_in(either.stack, "operator")
    go_to(page, "Threads")
    row = page.locator(f"#thread-{first['thread']}")
    expect(row).to_contain_text(re.compile(rf"{either.prompt}\s+1\s+Succeeded"))
    either.api.submit("agent", "And then?", thread=first["thread"])
    expect(row).to_contain_text(re.compile(r"Latest: And then\?\s+2\s+Succeeded"))
    assert_accessible(page)
    page.get_by_label("Words in any turn").fill(either.prompt)
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**?q=*")
    expect(page.locator("#threads tbody tr")).to_have_text([re.compile(r"Latest: And then\?")])
