"""A Django app that changes the worker which loads it, since graphs cannot: they run in another process."""

from tests.harness import ROOT


def patched(change):
    """The environment of a stack whose workers call this function of `apps` as they start."""
    return {"AGENTOPS_APPS": __name__, "PYTHONPATH": ROOT, "PATCH_WORKER": change}
