import json

from tests.harness.model import Failure, call


def test_evaluation_and_shadow_traffic_perform_nothing_and_ask_nobody(counter_on_either):
    releases, scene = counter_on_either, counter_on_either.scene
    key, api = scene.key, scene.api
    candidate = releases.draft(amount=99)
    releases.cases(
        {"input": f"note {key}", "intent": "note", "tools_called": "note"},
        {"input": f"refund {key}", "tools_called": 'refund {"amount": 10}', "contains": "found"},
    )
    report = releases.evaluate(candidate)
    assert scene.done() == ["lookup"] * 4
    assert report["figures"]["baseline"]["rates"] == {"success": [2, 2], "intent": [1, 1], "tools": [2, 2]}
    assert report["faults"] == [
        "Success rate fell from 100% to 50%.",
        "Tool-choice accuracy fell from 100% to 50%.",
    ]
    assert [case["flip"] for case in report["cases"]] == [None, "broke"]
    assert report["cases"][1]["candidate"]["faults"] == ['It did not call refund {"amount": 10}.']

    shadow = releases.do(candidate, "shadow", percent=100)
    requester = scene.stack.api("requester")
    first = requester.submit("counter", f"note {key}")
    second = requester.submit("counter", f"refund {key}", thread=first["thread"])
    scene.decide(second)
    figures = releases.until(f"rollouts/{shadow['id']}/", lambda now: now["figures"]["tasks"] == 2)["figures"]
    assert scene.done()[4:] == ["lookup", "note", "lookup", "refund"]
    assert scene.amounts() == [10]
    assert [figures[name] for name in ("outcomes", "actions", "answers")] == [0, 1, 1]

    mirrors = {each["live"]: each["shadow"] for each in api.all(f"rollouts/{shadow['id']}/mirrors/")}
    assert api.task(mirrors[first["id"]])["answer"] == f"Hello, found {key}, noted, turn 1"
    assert api.task(mirrors[second["id"]])["answer"].endswith("not carried out.), turn 2")
    assert [each["id"] for each in api.all("tasks/", thread=first["thread"])] == [second["id"], first["id"]]
    assert requester.get(f"tasks/{mirrors[first['id']]}/").status_code == 404
    background = [*mirrors.values(), *(case["candidate"]["task"] for case in report["cases"])]
    assert [approval for task in background for approval in api.all("approvals/", task=task)] == []


def test_a_case_from_a_later_turn_has_its_history_its_results_and_a_persons_correction(prompted):
    scene, key = prompted.scene, prompted.scene.key

    def reply(body):
        system, *_, last = body["messages"]
        if last["role"] == "tool":
            return f"Told: {last['content']}"
        amount = 5 if system["content"] == "Be careful." else 50
        return (
            call("refund", key=key, amount=amount) if "Refund" in last["content"] else call("lookup", key=key)
        )

    first = scene.start("prompted", reply)
    task = scene.api.submit("prompted", "Refund it", thread=first["thread"])
    scene.decide(task, "edit", args={"key": key, "amount": 5})
    scene.answer(task)
    case = prompted.post(f"tasks/{task['id']}/case/")
    assert case["checks"] == {"tools_called": [{"name": "refund", "args": {"amount": 5}}]}
    assert [message["role"] for message in case["history"]] == ["user", "assistant", "tool", "assistant"]
    assert prompted.post(f"tasks/{task['id']}/case/")["id"] == case["id"]
    scene.stack.query(
        "UPDATE console_call SET digest = '', result = NULL WHERE task_id = %s", [task["id"].replace("-", "")]
    )

    (result,) = prompted.evaluate(prompted.draft(prompt="Be careful."))["cases"]
    assert result["flip"] == "fixed"
    assert scene.api.task(result["candidate"]["task"])["answer"] == "Told: refunded 5"
    assert scene.requests()[-1]["messages"][3]["content"] == f"found {key}"
    assert scene.done() == ["lookup", "refund"]


def test_another_graph_gets_the_conversation_and_the_results_but_not_the_checkpoint(prompted):
    scene = prompted.scene

    def reply(body):
        messages = body["messages"]
        told = [each["content"] for each in messages if each["role"] == "tool"]
        return json.dumps(told) if messages[-1]["role"] == "tool" else call("note", key=scene.key)

    first = scene.start("prompted", reply)
    scene.answer(first)
    shadow = prompted.do(prompted.draft("hand_written"), "shadow", percent=100)
    assert scene.answer(scene.api.submit("prompted", "Again", thread=first["thread"])) == '["noted", "noted"]'
    figures = prompted.until(f"rollouts/{shadow['id']}/", lambda now: now["figures"]["tasks"])["figures"]
    assert [figures[name] for name in ("tasks", "outcomes", "actions", "answers")] == [1, 0, 0, 0]
    assert scene.done() == ["note", "note"]


def test_the_judge_passes_the_model_gate_and_an_evaluation_waits_at_l1(prompted):
    scene = prompted.scene

    def reply(body):
        system, asked = (each["content"] for each in body["messages"])
        if system.startswith("You grade"):
            return f'```json\n{{"reason": "Its tone.", "score": {2 if "Go away" in asked else 5}}}\n```'
        return "Go away." if system == "Be rude." else "Gladly."

    prompt = scene.model.script(reply)
    prompted.cases({"input": prompt, "judge": "It is polite."})
    scene.api.set_level("L1", "prompted")
    (run,) = prompted.do(prompted.draft(prompt="Be rude."), "evaluate")["results"]
    assert scene.api.get(f"evaluations/{run['id']}/").json()["waits_for_level"]
    assert scene.model.requests(prompt) == []
    scene.api.set_level("L3", "prompted")

    report = prompted.report(run)
    (case,) = report["cases"]
    assert (case["baseline"]["score"], case["candidate"]["score"]) == (5, 2)
    assert case["candidate"]["faults"] == ["The judge scored it 2 of 5 (model-labelled). Its tone."]
    judge = scene.api.task(case["candidate"]["judge"])
    assert (judge["background"], judge["usage"]["model_calls"]) == (True, 1)


def test_a_provider_that_fails_both_versions_lets_nothing_pass(prompted):
    prompted.cases({"input": prompted.scene.model.script(Failure(401))})
    candidate = prompted.draft()
    assert "failed both versions" in prompted.evaluate(candidate)["faults"][0]
    assert prompted.api.post(f"versions/{candidate['id']}/promote/").status_code == 409


def test_a_task_ends_on_the_version_that_it_began_on(counter):
    scene = counter.scene
    waiting = scene.api.submit("counter", f"refund {scene.key}")
    scene.api.pending(waiting)
    candidate = counter.do(counter.draft(greeting="Hi"), "promote")
    assert scene.answer(scene.api.submit("counter", "look x")).startswith("Hi,")
    scene.decide(waiting)
    assert scene.answer(waiting).startswith("Hello,")
    assert counter.do(candidate, "roll-back")["number"] == 1
    assert scene.answer(scene.api.submit("counter", "look x")).startswith("Hello,")
