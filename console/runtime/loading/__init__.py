"""Finds, builds and inspects the graphs that a worker can run."""
