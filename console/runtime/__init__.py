"""Runs a graph under a lease, through the gates. docs/architecture.md follows a task through it."""
