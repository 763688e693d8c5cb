"""The support agent's tools. They are plain LangChain tools: whether a call may run is up to the gates."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Annotated, Any

from django.db import connection
from langchain_core.tools import ToolException, tool
from pydantic import Field

from console.demo.shop import actions
from console.errors import Refused

OrderId = Annotated[int, Field(description="The order's number.")]
Why = Annotated[str, Field(description="The customer's reason, in a few words.")]


@contextmanager
def _shop_call() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise ToolException(str(refusal)) from refusal
    finally:
        # Tools run in LangGraph's threads, where no request cycle releases the connection.
        connection.close()


@tool
def lookup_order(order_id: OrderId) -> dict[str, Any]:
    """Look up an order: its item, status, total, notes, and how much can still be refunded."""
    with _shop_call():
        order = actions.find_order(order_id)
        return {
            "order_id": order.number,
            "item": order.item,
            "status": order.status,
            "placed_on": order.placed_at.date().isoformat(),
            "total": float(order.total),
            "refundable": float(actions.refundable(order)),
            "notes": [note.text for note in order.notes.all()[:10]],
        }


@tool
def add_note(order_id: OrderId, text: Annotated[str, Field(description="The note.")]) -> dict[str, Any]:
    """Add a note to an order, for the shop's staff."""
    with _shop_call():
        return {"order_id": order_id, "noted": actions.add_note(order_id, text).text}


@tool
def refund(
    order_id: OrderId,
    amount: Annotated[float, Field(gt=0, description="US dollars; at most what is still refundable.")],
    reason: Why,
) -> dict[str, Any]:
    """Pay money back to the customer of an order."""
    with _shop_call():
        payment = actions.refund(order_id, Decimal(str(amount)), reason)
        return {"order_id": order_id, "refunded": float(payment.amount)}


@tool
def cancel_order(order_id: OrderId, reason: Why) -> dict[str, Any]:
    """Cancel an order that has not shipped. This also refunds it."""
    with _shop_call():
        refunded = actions.cancel_order(order_id, reason)
        return {"order_id": order_id, "status": "cancelled", "refunded": float(refunded)}


SHOP_TOOLS = [lookup_order, add_note, refund, cancel_order]
for _tool in SHOP_TOOLS:
    _tool.handle_tool_error = True  # The model reads a refusal as the call's result.
