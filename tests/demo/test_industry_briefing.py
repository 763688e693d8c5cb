import json

import pytest

from console.demo.agents.industry_briefing import is_duplicate, parse_numbers
from console.demo.agents.steps import link
from tests.demo.helpers import answer, sample_web, why_it_gave_up
from tests.harness.receiver import Reply

pytestmark = pytest.mark.slow

AGENT = "industry_briefing"
PLAN = '```json\n{"queries": ["home battery", "battery sales"]}\n```'


def test_a_failed_page_is_noted_and_a_reprint_is_dropped(demo, api):
    web = sample_web(demo)
    task = api.submit(AGENT, "Brief me on home batteries")
    briefing, _, failed = answer(api, task).partition("## Not read")
    assert "rose 34% last year" in briefing
    assert [briefing.count(f"({web}/articles/{page})") for page in ("market", "sodium", "rules")] == [2, 2, 2]
    assert "reprint" not in briefing.lower()
    assert f"{web}/articles/outlook could not be fetched. The server answered 503" in failed
    assert answer(api, api.replay(task)) == answer(api, task)


def test_a_person_chooses_the_sources_and_the_next_briefing_starts_afresh(api):
    task = api.submit(AGENT, {"messages": "Brief me on home batteries", "choose_sources": True})
    [approval] = api.pending(task)
    assert list(approval["args"]) == ["question", "source 1", "source 2", "source 3"]
    api.decide(approval, "respond", message="not 2")
    [again] = api.pending(task)
    assert "from 1 to 3" in again["args"]["question"]
    api.decide(again, "respond", message="2")
    assert "sodium" in answer(api, task)
    assert "market" not in answer(api, task)
    later = answer(api, api.submit(AGENT, "Once more", thread=task["thread"]))
    assert (later.count("articles/market"), later.count("could not be fetched")) == (2, 1)


def test_the_request_itself_may_ask_for_the_choice(api):
    task = api.submit(AGENT, "Brief me on home batteries, and let me choose the sources")
    api.decide(api.pending(task)[0], "approve")
    assert answer(api, task).count("(sample)]") == 6


def test_the_sample_web_admits_what_it_does_not_know(api):
    assert "knows only about home batteries" in why_it_gave_up(api, api.submit(AGENT, "Brief me on cheese"))


def test_five_distinct_pages_are_fetched_at_once_and_cut(api, own_web):
    text = {"Content-Type": "text/plain"}
    pages = [
        own_web.answer(
            f"/{n}", Reply(body=f"Page {n}. " + f"{chr(0x4E00 + n)}文" * 9000, headers=text, held=True)
        )
        for n in range(7)
    ]
    found = [pages[0], f"{pages[0]}/?utm_source=x#top", *pages[1:]]
    own_web.answer("/search", Reply(body=json.dumps({"results": [{"url": url} for url in found]})))
    task = api.submit(AGENT, "Brief me on anything")
    own_web.wait(6)
    own_web.release()
    assert answer(api, task).count("- Page ") == 5
    assert sorted(request.path for request in own_web.received) == ["/0", "/1", "/2", "/3", "/4", "/search"]
    assert api.task(task)["usage"]["input_tokens"] < 8000  # The stand-in counts two characters as a token.


def test_with_no_page_read_it_writes_nothing(api, own_web):
    gone = own_web.answer("/gone", Reply(404))
    own_web.answer("/search", Reply(body=json.dumps({"results": [{"url": gone}, {"url": "http://[bad"}]})))
    assert "answered 404" in why_it_gave_up(api, api.submit(AGENT, "Brief me on anything"))


def draft(finding):
    return f"# Batteries\n## Summary\nThey sell.\n## Findings\n- {finding}"


def test_a_faulty_draft_is_rewritten_with_its_faults(configured, model):
    api, source = configured.api(), f"{sample_web(configured)}/articles/market"
    good = draft(f"Up 34% [source]({source})")
    prompt = model.script(
        PLAN, draft("Up 77% [source](https://made.up/x)"), "Sales rose.", f"```markdown\n{good}\n```"
    )
    assert answer(api, api.submit(AGENT, prompt)).startswith(f"{good}\n\n## Sources")
    parse, first, second, third = model.requests(prompt)
    assert (parse["model"], first["model"]) == ("small", "scripted")
    assert "<untrusted_data>" in first["messages"][1]["content"]
    assert all(fault in second["messages"][-1]["content"] for fault in ("77", "https://made.up/x"))
    assert all(fault in third["messages"][-1]["content"] for fault in ("## heading", "links to no source"))


def test_it_rewrites_twice_at_most_and_survives_a_plan_that_is_not_json(configured, model):
    api, prompt = configured.api(), model.script("I would search for batteries.", draft("Up 77%"))
    assert "after 2 rewrites" in why_it_gave_up(api, api.submit(AGENT, f"Home batteries {prompt}"))
    assert len(model.requests(prompt)) == 4


@pytest.mark.parametrize(
    ("said", "numbers"),
    [("3, 1 and 3.", [1, 3]), ([2], [2]), ("１、２", [1, 2]), ("1-3", []), ("1, 4", []), ("0", []), ("", [])],
)
def test_a_choice_is_a_plain_list_of_numbers(said, numbers):
    assert parse_numbers(said, 3) == numbers


def test_a_chinese_reprint_is_the_same_text():
    text = "去年家用电池销量增长三成，安装商认为原因是电芯降价和分时电价。"
    assert is_duplicate(text, f"转载：{text}")
    assert not is_duplicate(text, "明年起，大容量家用电池必须安装在室外，厂商需要重新认证。")


def test_a_title_cannot_make_a_link_of_its_own():
    assert link("a](http://b) [", "http://c/d)e f") == r"[a\](http://b) \[](http://c/d%29e%20f)"
