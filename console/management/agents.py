"""What `up` and `serve` do about agents before they serve pages."""

from console.agents.reference import REFERENCE_AGENTS
from console.models import Order
from console.process_state import this_process
from console.runtime.loading import catalog


def register_agents(*, demo: bool) -> None:
    """Register the loaded graphs as agents. The demo's code is imported only if it is, or was, in use."""
    catalog.sync_agents(named=REFERENCE_AGENTS if demo else ())
    if demo:
        from console.demo.startup import add_data

        add_data()
    this_process.shop_in_use = Order.objects.exists()
