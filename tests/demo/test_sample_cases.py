import re

import pytest

from tests.harness import wait_for
from tests.harness.stack import Stack

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Not the folder's own: the cases expect the shop's orders as they were seeded."""
    with Stack(tmp_path_factory.mktemp("demo"), demo=True) as stack:
        yield stack


def test_the_demo_has_model_labelled_cases_in_two_languages_and_running_them_changes_nothing(demo):
    api, shop = (
        demo.api(),
        "SELECT (SELECT COUNT(*) FROM console_refund), (SELECT COUNT(*) FROM console_ordernote)",
    )
    (samples,) = api.all("sets/", agent="support")
    cases = api.all(f"sets/{samples['id']}/cases/")
    chinese = sum(bool(re.search("[\u4e00-\u9fff]", case["name"])) for case in cases)
    assert min(chinese, len(cases) - chinese) >= 25
    assert all(case["model_labelled"] for case in cases)

    before, (version,) = demo.query(shop), api.all("versions/", agent="support")
    (run,) = api.post(f"versions/{version['id']}/evaluate/").json()["results"]
    wait_for(lambda: api.all("evaluations/", agent="support")[0]["ended_at"], 150, "the evaluation")
    report = api.get(f"evaluations/{run['id']}/").json()
    assert {
        case["name"]: case["candidate"]["faults"] for case in report["cases"] if case["candidate"]["faults"]
    } == {}
    assert demo.query(shop) == before


def test_a_case_of_a_task_that_was_handed_back_expects_only_what_came_before(demo):
    api = demo.api("admin")
    task = api.until(api.submit("support", "Get me a person. Where is order 1001?"), "manual")
    api.post(f"tasks/{task['id']}/hand-back/")
    api.until(task, "succeeded")
    case = api.post(f"tasks/{task['id']}/case/").json()
    api.delete(f"sets/{case['set']}/")
    assert case["checks"] == {"outcome": "handed_over"}
