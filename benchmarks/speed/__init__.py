"""What governance costs, beside the bare graph and other servers. Linux only: it reads /proc.

docs/reference/benchmarks.md explains each figure. Run it from the repository's root: python -m benchmarks.speed
"""
