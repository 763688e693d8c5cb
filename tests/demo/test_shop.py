from decimal import Decimal

import pytest

from console.demo.shop import actions as shop
from console.demo.shop.seed import seed_shop
from console.demo.shop.tools import SHOP_TOOLS
from console.errors import Refused
from console.models import Order, OrderNote, Refund


@pytest.fixture(autouse=True)
def orders(db):
    seed_shop()


def run(name, **args):
    tool = next(tool for tool in SHOP_TOOLS if tool.name == name)
    return tool.invoke({"type": "tool_call", "id": "1", "name": name, "args": args})


def test_seeding_again_keeps_what_happened():
    shop.cancel_order(1003, "Changed my mind")
    seed_shop()
    assert list(Order.objects.values_list("number", flat=True)) == list(range(1001, 1007))
    assert Order.objects.get(pk=1002).status == "delivered"
    assert Order.objects.get(pk=1003).status == "cancelled"


def test_refunds_add_up_to_the_total_and_no_further():
    for amount in (0.1, 0.2, 39.5):
        assert run("refund", order_id=1001, amount=amount, reason="Late").status == "success"
    refusal = run("refund", order_id=1001, amount=0.11, reason="Late")
    assert (refusal.status, refusal.text) == ("error", "Only 0.10 of order 1001 can still be refunded.")
    assert run("refund", order_id=1001, amount=0.1, reason="Late").status == "success"
    assert shop.refundable(Order.objects.get(pk=1001)) == 0


@pytest.mark.parametrize(
    ("amount", "cause"),
    [("0", "above zero"), ("-5", "above zero"), ("NaN", "above zero"), ("1.005", "cents"), ("1e99", "Only")],
)
def test_a_bad_amount_is_refused(amount, cause):
    with pytest.raises(Refused, match=cause):
        shop.refund(1002, Decimal(amount), "Broken")
    assert not Refund.objects.exists()


@pytest.mark.parametrize("number", [9999, -1, 10**30])
@pytest.mark.parametrize("tool", [tool.name for tool in SHOP_TOOLS])
def test_an_unknown_order_is_an_error_that_the_model_can_read(tool, number):
    result = run(tool, order_id=number, amount=1, reason="Broken", text="Hello")
    assert (result.status, result.text) == ("error", f"There is no order {number}.")


def test_cancelling_refunds_what_is_left_once():
    shop.refund(1003, Decimal(29), "Price match")
    assert shop.cancel_order(1003, "Too slow") == 100
    assert "already cancelled" in run("cancel_order", order_id=1003, reason="Again").text
    assert sorted(Refund.objects.values_list("amount", flat=True)) == [29, 100]


def test_a_shipped_order_cannot_be_cancelled():
    assert "already shipped" in run("cancel_order", order_id=1001, reason="Too slow").text
    assert Order.objects.get(pk=1001).status == "shipped"


def test_a_note_shows_in_the_look_up_and_an_empty_one_is_refused():
    assert run("add_note", order_id=1001, text="  ").status == "error"
    run("add_note", order_id=1001, text="放在门口\x00")
    assert OrderNote.objects.count() == 1
    assert "放在门口\ufffd" in run("lookup_order", order_id=1001).text
