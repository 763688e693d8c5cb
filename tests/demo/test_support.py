"""The support agent in `up --demo`, with the stand-in as its model. Each test has an order of its own."""

import itertools

import pytest

from tests.demo.helpers import answer

_numbers = itertools.count(2001)


@pytest.fixture
def order(demo):
    number = next(_numbers)
    demo.query(
        "INSERT INTO console_order (number, item, total, status, placed_at) "
        "VALUES (%s, 'Kettle', 80, 'paid', '2025-01-01 00:00:00')",
        [number],
    )
    return number


def refunds(demo, order):
    return demo.query("SELECT amount, reason FROM console_refund WHERE order_id = %s", [order])


def test_an_edited_refund_pays_and_reports_the_edited_amount(demo, api):
    task = api.submit("support", "Refund order 1002, it arrived broken")
    [approval] = api.pending(task)
    assert approval["tool"] == "refund"
    assert approval["args"] == {"order_id": 1002, "amount": 100, "reason": "it arrived broken"}
    assert refunds(demo, 1002) == []
    assert api.decide(approval, "edit", args=approval["args"] | {"amount": 10}).status_code == 200
    assert "refunded $10.00 for order 1002" in answer(api, task)
    assert refunds(demo, 1002) == [(10, "it arrived broken")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("decision", "body", "told"),
    [
        ("reject", {"message": "Send a photo first."}, "nothing has changed. Send a photo first."),
        ("respond", {"message": "A voucher is on its way."}, "A voucher is on its way."),
        ("edit", {"args": {"amount": 500}}, "Only 80.00"),
    ],
)
def test_a_refund_that_did_not_happen_is_not_reported_as_done(demo, api, order, decision, body, told):
    task = api.submit("support", f"Refund order {order}")
    [approval] = api.pending(task)
    if decision == "edit":
        body = {"args": approval["args"] | body["args"]}
    assert api.decide(approval, decision, **body).status_code == 200
    said = answer(api, task)
    assert told in said
    assert "I have refunded" not in said
    assert refunds(demo, order) == []


@pytest.mark.slow
def test_a_part_refund_in_chinese(demo, api, order):
    task = api.submit("support", f"订单{order}请退款20.5元，有划痕")
    api.decide(api.pending(task)[0], "approve")
    assert f"已为订单 {order} 退款 $20.50" in answer(api, task)
    assert refunds(demo, order) == [(20.5, "有划痕")]


@pytest.mark.slow
def test_a_cancellation_asks_and_leaves_nothing_to_refund(demo, api, order):
    task = api.submit("support", f"Please cancel order {order}")
    [approval] = api.pending(task)
    assert approval["tool"] == "cancel_order"
    api.decide(approval, "approve")
    assert "refunded $80.00" in answer(api, task)
    assert demo.query("SELECT status FROM console_order WHERE number = %s", [order]) == [("cancelled",)]
    assert "already been refunded" in answer(api, api.submit("support", f"Refund order {order}"))


@pytest.mark.slow
def test_a_note_runs_at_l3_and_asks_at_l2(demo, api, order):
    answer(api, api.submit("support", f"Add a note to order {order}: ring twice"))
    api.set_level("L2")
    [approval] = api.pending(api.submit("support", f"Add a note to order {order}: beware of the dog"))
    assert approval["tool"] == "add_note"
    assert demo.query("SELECT text FROM console_ordernote WHERE order_id = %s", [order]) == [("ring twice",)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_text", "said"),
    [
        ("Where is order 1001?", "Order 1001 (Desk lamp, $39.90) is shipped."),
        ("查询订单1001", "已发货"),
        ("Refund order 9999", "I could not find order 9999."),
        ("Cancel order 1004", "already delivered"),
        ("Is the teapot dishwasher safe?", "dishwasher safe and microwave safe. (From “Ceramic teapot set”)"),
        ("How long does the keyboard's battery last?", "about 70 hours"),
        ("What is your return policy?", "30 days"),
        ("耳机防水吗？", "not waterproof"),
        ("Hello", "I can look up an order"),
    ],
)
def test_requests_that_need_no_approval(api, request_text, said):
    assert said in answer(api, api.submit("support", request_text))


@pytest.mark.slow
def test_it_asks_for_a_missing_number_and_remembers_the_request(api, order):
    first = api.submit("support", "I want a refund of $15, the lid is dented")
    assert "Which order" in answer(api, first)
    [approval] = api.pending(api.submit("support", str(order), thread=first["thread"]))
    assert approval["args"] == {"order_id": order, "amount": 15, "reason": "the lid is dented"}


@pytest.mark.slow
def test_it_remembers_the_order_of_an_earlier_turn(api, order):
    first = api.submit("support", f"Where is order {order}?")
    [approval] = api.pending(api.submit("support", "Cancel it", thread=first["thread"]))
    assert (approval["tool"], approval["args"]["order_id"]) == ("cancel_order", order)


@pytest.mark.slow
def test_a_task_that_is_handed_over_and_back_gets_the_agents_best(api):
    task = api.submit("support", "Get me a person. Where is order 1001?")
    assert api.until(task, "manual")["stop_reason"] == "handed_over"
    assert api.post(f"tasks/{task['id']}/hand-back/").status_code == 200
    assert "is shipped" in answer(api, task)


@pytest.mark.slow
def test_a_change_of_topic_leaves_the_last_order_behind(api, order):
    first = api.submit("support", f"Where is order {order}?")
    api.submit("support", "Is the teapot dishwasher safe?", thread=first["thread"])
    assert "Which order" in answer(api, api.submit("support", "Refund it", thread=first["thread"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_text", "why"),
    [
        ("I am not sure whether to cancel order 1003", "confidence 30%"),
        ("Does the teapot come in purple?", "knowledge base"),
    ],
)
def test_it_hands_over_when_it_is_unsure_and_only_once(api, request_text, why):
    task = api.submit("support", request_text)
    assert why in api.until(task, "manual")["stop_detail"]
    api.post(f"tasks/{task['id']}/hand-back/")
    api.until(task, "succeeded", "waiting")


@pytest.mark.slow
def test_it_hands_over_at_the_third_failure_in_a_row(api):
    thread = api.submit("support", "Where is order 9997?")["thread"]
    assert "could not find" in answer(api, api.submit("support", "9998", thread=thread))
    third = api.submit("support", "9999", thread=thread)
    assert "lookup_order failed 3 times" in api.until(third, "manual")["stop_detail"]
    api.post(f"tasks/{third['id']}/hand-back/")
    assert "could not find order 9999" in answer(api, third)
    assert "is shipped" in answer(api, api.submit("support", "1001", thread=thread))


@pytest.mark.slow
def test_a_cancelled_refund_does_not_steer_the_next_message(demo, api, order):
    first = api.submit("support", f"Refund order {order}")
    api.pending(first)
    api.post(f"tasks/{first['id']}/cancel/")
    second = api.submit("support", "Where is order 1001?", thread=first["thread"])
    assert answer(api, second).startswith("Order 1001 (")
    assert [
        event["data"]["node"] for event in api.events(second) if "refund" in event["data"].get("node", "")
    ] == []


@pytest.mark.slow
def test_a_request_not_to_refund_asks_for_no_refund(api, order):
    assert "refunded $" not in answer(api, api.submit("support", f"Do not refund order {order}"))
