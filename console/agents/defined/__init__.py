"""Builds the graph of an agent that was defined in the admin or by `apply`."""

from console.agents.defined.building import build, dependency_digest

__all__ = ["build", "dependency_digest"]
