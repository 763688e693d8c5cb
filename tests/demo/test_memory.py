import pytest

from tests.demo.helpers import answer


def test_the_stand_in_remembers_and_recalls(demo, api):
    demo.apply({"agents": {"butler": {"prompt": {"role": "Butler."}, "memory": True}}})
    answer(api, api.submit("butler", "Hello. I am allergic to peanuts."))
    assert [memory["text"] for memory in api.all("memories/")] == ["I am allergic to peanuts."]
    assert "I am allergic to peanuts." in answer(api, api.submit("butler", "Are there peanuts in this?"))
    assert "peanuts" not in answer(api, api.submit("butler", "Where is the station?"))


@pytest.mark.slow
def test_a_task_says_that_its_memory_failed(demo, api, receiver):
    memory = {"enabled": True, "provider": "mute"}
    agents = {"forgetful": {"prompt": {"role": "Butler."}, "memory": memory}}
    demo.apply({"providers": {"mute": {"base_url": receiver.url}}, "agents": agents})
    answer(api, task := api.submit("forgetful", "Hello."))
    notes = [event["data"] for event in api.events(task) if event["kind"] == "limit.applied"]
    assert [(note["limit"], note["detail"][:30]) for note in notes] == [
        ("memory", "Memories could not be recalled")
    ]
