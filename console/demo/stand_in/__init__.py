"""A rule-based stand-in for a model, so that the demo needs no provider. Only `up --demo` starts it."""

from console.demo.stand_in.server import start_stand_in

__all__ = ["start_stand_in"]
