"""Checkpoints and the store, on LangGraph's stock savers."""
