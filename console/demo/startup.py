"""What `--demo` adds to the start of a process."""

import os

from console.demo.admin import add_sample_web_links
from console.demo.sample_cases import add_sample_cases
from console.demo.sample_web.defaults import use_sample_web
from console.demo.sample_web.server import start_sample_web
from console.demo.shop.seed import seed_shop
from console.demo.stand_in import start_stand_in
from console.process_state import this_process

PROVIDER_VARIABLES = (
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "OPENAI_MODEL",
    "OPENAI_SMALL_MODEL",
)


def add_data() -> None:
    """Call it once the reference agents are registered."""
    seed_shop()
    add_sample_cases()


def start_services() -> list[str]:
    """Serve the sample web and, without a provider, the stand-in model. Return what to tell the user."""
    url = start_sample_web()
    use_sample_web(url)
    add_sample_web_links(url)
    lines = [f"The demo's sample web, with the chat that digests go to: {url}/"]
    if not any(os.environ.get(name) for name in PROVIDER_VARIABLES):
        # In the environment, where users' own graphs find it too.
        os.environ.update(
            OPENAI_BASE_URL=start_stand_in(), OPENAI_API_KEY="stand-in", OPENAI_MODEL="stand-in"
        )
        this_process.stand_in_model = True
        lines.append("No OPENAI_* variable is set, so a rule-based stand-in plays the model.")
    return lines
