"""Calls of chat models: the gate, one attempt, and what providers need."""
