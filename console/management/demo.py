"""What `up` and `serve` do about the demo, once the agents are registered."""

from console.models import Order
from console.process_state import this_process


def prepare_demo(*, demo: bool) -> None:
    """The demo's code is imported only if it is, or was, in use."""
    if demo:
        from console.demo.startup import add_data

        add_data()
    this_process.shop_in_use = Order.objects.exists()
