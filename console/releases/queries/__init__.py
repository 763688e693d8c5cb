"""Readings of evaluations and their tasks."""
