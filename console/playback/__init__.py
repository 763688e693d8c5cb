"""Read-only views of a task's record, for pages and the API: its steps, its state, and comparisons."""
