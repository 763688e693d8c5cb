"""The trusted side of running a task: leases, gates, storage, and the supervision of runners.

docs/explanation/architecture.md follows a task through it.
"""
