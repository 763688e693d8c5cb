from tests.harness.defined_agents import defined_stack, scene

__all__ = ["defined_stack", "scene"]
