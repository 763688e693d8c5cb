import pytest

from console.models import Agent, LevelChange
from tests.harness.caller import refusal


def test_a_new_installation_is_at_l3(api, agent):
    assert api.get("level/").json() == {"level": "L3", "reason": None, "by": None, "at": None, "agents": {}}


def test_a_change_says_who_and_why_and_is_kept_in_the_history(api, agent):
    api.put("level/", {"level": "L2", "reason": "Odd\0 refunds"})
    now = api.put("level/", {"level": "L1", "reason": "Looping", "agent": "clerk"}).json()

    assert now == api.get("level/").json()
    assert (now["level"], now["reason"], now["by"]) == ("L2", "Odd\ufffd refunds", "operator")
    assert now["agents"] == {"clerk": "L1"}
    history = [(row["agent"], row["previous"], row["level"]) for row in api.results("level/history/")]
    assert history == [("clerk", "L3", "L1"), (None, "L3", "L2")]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"level": "L4"}, "L1, L2, L3"),
        ({"reason": " "}, "Give a reason"),
        ({"agent": "nobody"}, "no agent “nobody”"),
        ({"agent": ""}, "`agent`"),
    ],
)
def test_a_bad_change_of_level_changes_nothing(api, agent, more, cause):
    assert cause in refusal(api.put("level/", {"level": "L1", "reason": "Drill", **more}))
    assert not LevelChange.objects.exists()


def test_agents_are_listed_with_their_level_and_the_last_line_of_their_error(api, agent):
    Agent.objects.create(name="broken", level="L2", load_error="Traceback:\n  import x\nImportError: x\n")

    listed = [(row["name"], row["level"], row["error"]) for row in api.results("agents/")]

    assert listed == [("broken", "L2", "ImportError: x"), ("clerk", None, None)]
