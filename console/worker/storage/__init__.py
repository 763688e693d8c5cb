"""Checkpoints and the store, on LangGraph's stock savers. A graph's values are opaque bytes here."""
