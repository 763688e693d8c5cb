"""The class that something other than a LangChain tool starts with."""

from console.policy.levels import Risk
from console.protocol.records import SAFE_METHODS, Via

# They search, or work in the provider's own sandbox.
_PROVIDER_READS = (
    *("web_search", "web_fetch", "file_search", "tool_search", "x_search"),
    *("google_search", "enterprise_web_search", "google_maps", "url_context", "retrieval"),
    *("code_interpreter", "code_execution", "image_generation"),
)


def initial_class(name: str, via: Via) -> str:
    if via == Via.HTTP and name.partition(" ")[0] in SAFE_METHODS:
        return Risk.READ
    return Risk.READ if via == Via.PROVIDER and name.partition(" ")[2].startswith(_PROVIDER_READS) else ""
