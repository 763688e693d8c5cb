import re

from tests.agents.conftest import demo
from tests.harness import wait_for

__all__ = ["demo"]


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
