"""Readings of a task's record, for pages and the API alike: its steps, its state, and how two tasks differ."""
