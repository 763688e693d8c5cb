"""Proposals on simulated histories, whose approvers follow a rule that the test knows."""

import random

import pytest

from console.autonomy.rules.proposing import MAX_MISS_RATE, MIN_TASKS, Decision, find_condition, miss_bound
from console.policy.conditions import condition_error, evaluate_condition

NAMES = ("amount", "currency", "order_id", "note")


def refund(draw):
    return {
        "amount": round(draw.lognormvariate(3.4, 0.9), 2),
        "currency": draw.choices(["USD", "EUR", "JPY"], [6, 3, 1])[0],
        "order_id": draw.randrange(10**6),
        "note": f"note {draw.random()}",
    }


def history(seed, count, approves, make=refund):
    draw = random.Random(seed)
    calls = [make(draw) for _ in range(count)]
    return [Decision(args, approves(args, draw), task) for task, args in enumerate(calls)]


def passes(found, args):
    return evaluate_condition(found.when, args)


def check(found, decisions):
    """The condition is valid, and passes exactly the calls that it counts, all of them approved."""
    assert condition_error(found.when, {}) is None
    passed = [one for one in decisions if passes(found, one.args)]
    assert len(passed) == found.passed
    assert all(one.approved for one in passed)


@pytest.mark.parametrize("seed", range(10))
def test_a_known_limit_is_found_and_not_crossed(seed):
    decisions = history(seed, 400, lambda args, draw: args["amount"] <= 40)
    found = find_condition(decisions, NAMES)
    check(found, decisions)
    usual = {"currency": "USD", "order_id": 10**7, "note": "new"}
    assert passes(found, usual | {"amount": 35})
    assert not any(passes(found, usual | {"amount": amount}) for amount in (40.01, 5000, 0, -20))
    assert found.passed >= 0.9 * sum(one.approved for one in decisions)
    assert found.ignored == ["order_id", "note"]


@pytest.mark.parametrize("seed", range(5))
def test_a_limit_that_holds_for_one_currency_is_not_extended_to_others(seed):
    decisions = history(seed, 700, lambda args, draw: args["currency"] == "USD" and args["amount"] <= 60)
    found = find_condition(decisions, NAMES)
    check(found, decisions)
    future = history(seed + 100, 2000, lambda args, draw: args["currency"] == "USD" and args["amount"] <= 60)
    assert all(one.approved for one in future if passes(found, one.args))


def test_a_lower_limit_and_a_nested_argument_are_found():
    def make(draw):
        return {"body": {"score": draw.random(), "kind": "auto"}}

    decisions = history(1, 400, lambda args, draw: args["body"]["score"] > 0.5, make)
    found = find_condition(decisions, NAMES)
    check(found, decisions)
    assert [passes(found, {"body": {"score": 0.8, "kind": kind}}) for kind in ("auto", "other")] == [
        True,
        False,
    ]
    assert not passes(found, {"body": {"score": 0.49, "kind": "auto"}})


def test_a_clean_history_gives_no_blank_cheque():
    decisions = history(2, 300, lambda args, draw: True)
    decisions.append(Decision(decisions[0].args | {"amount": 90_000, "currency": "BTC"}, True, "odd"))
    found = find_condition(decisions, NAMES)
    check(found, decisions)
    usual = decisions[0].args | {"amount": 30, "currency": "USD"}
    assert passes(found, usual)
    assert not passes(found, usual | {"amount": 10_000})
    assert not passes(found, usual | {"currency": "BTC"})


def test_optional_and_oddly_named_arguments_are_held_to_what_was_seen():
    def make(draw):
        optional = {"limit": draw.choice([None, draw.randrange(1, 20)])} if draw.random() < 0.6 else {}
        return {"len": draw.randrange(10), 'a "b"': True, **optional}

    decisions = history(3, 300, lambda args, draw: True, make)
    found = find_condition(decisions, ("limit", "len"))
    check(found, decisions)
    usual = {"len": 5, 'a "b"': True}
    assert [passes(found, usual | more) for more in ({}, {"limit": None}, {"limit": 9}, {"limit": 900})] == [
        True,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("seed", range(20))
def test_no_rule_is_proposed_when_rejections_depend_on_nothing_that_a_rule_can_see(seed):
    assert find_condition(history(seed, 1000, lambda args, draw: draw.random() > 0.15), NAMES) is None


def test_no_rule_is_proposed_from_too_few_calls_or_from_few_tasks():
    assert find_condition(history(0, MIN_TASKS - 1, lambda args, draw: True), NAMES) is None
    one_batch = [Decision(one.args, True, one.task % 5) for one in history(0, 500, lambda args, draw: True)]
    assert find_condition(one_batch, NAMES) is None


def test_no_rule_is_proposed_for_a_time_that_is_over():
    decisions = [Decision({"at": 1_700_000_000 + index}, index < 250, index) for index in range(400)]
    assert find_condition(decisions, NAMES) is None


def test_the_bound_holds_as_often_as_it_says_where_people_reject_a_few_calls_at_random():
    rate, runs = MAX_MISS_RATE * 0.9, 200
    found = [
        find_condition(history(seed, 250, lambda args, draw: draw.random() > rate), NAMES)
        for seed in range(runs)
    ]
    assert sum(one is not None and one.miss_bound < rate for one in found) <= runs * 0.05


def test_the_bound_is_the_exact_binomial_one():
    assert miss_bound(300) == pytest.approx(0.00994, abs=1e-5)  # The rule of three gives 0.01.
    assert miss_bound(MIN_TASKS) <= MAX_MISS_RATE < miss_bound(MIN_TASKS - 1)
    assert miss_bound(300, tries=10) > miss_bound(300)


def test_an_argument_or_a_key_that_nobody_has_approved_makes_it_ask():
    decisions = [Decision({"branch": "dev", "options": {"dry": True}}, True, task) for task in range(200)]
    found = find_condition(decisions, ("branch", "options", "force"))
    check(found, decisions)
    assert not passes(found, decisions[0].args | {"force": True})
    assert not passes(found, {"branch": "dev", "options": {"dry": True, "force": True}})


@pytest.mark.parametrize(
    "make",
    [
        lambda draw: {"amount": f"{draw.random() * 40:.2f}"},
        lambda draw: {"amount": f"{draw.random() * 40:.2f} USD"},
        lambda draw: {"amount": f"USD {draw.random() * 40:.2f}"},
        lambda draw: {"amount": f"$ {draw.random() * 40:.2f}"},
        lambda draw: {"args": draw.randrange(9), "len": draw.randrange(9)},
    ],
)
def test_no_rule_is_proposed_where_a_condition_could_not_say_what_was_approved(make):
    assert find_condition(history(0, 300, lambda args, draw: True, make), ("amount", "args", "len")) is None


def test_a_postcode_is_no_amount():
    decisions = history(0, 300, lambda args, draw: True, lambda draw: {"zip": f"{draw.randrange(10**5):05}"})
    assert find_condition(decisions, ("zip",)).ignored == ["zip"]
