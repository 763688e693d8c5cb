"""Runs a graph under a lease, through the gates. docs/explanation/architecture.md follows a task through it."""
